"""The episodes of each update, played on one pool of actors that lasts for the whole of training."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

from negotiation.core.dialogue import Dialogue
from negotiation.core.errors import UserError
from negotiation.core.protocols import Step
from negotiation.game.personas import Persona, assigned_persona, hard_persona
from negotiation.llm.client.endpoint import Endpoint
from negotiation.methods.prodsp.rollout_job import Rollout, RolloutJob, Start
from negotiation.runtime.items import Failed
from negotiation.stages.fan_out import pool_for, require_few_failures
from negotiation.stages.workspace import Pace

if TYPE_CHECKING:
    from negotiation.methods.prodsp.training.jobs import Play
    from negotiation.runtime.pool import ActorPool

History = Sequence[Mapping[str, float]]

_BY_PERSONA = "success_rate/"


@dataclass(frozen=True)
class PoolRollouts:
    """`starts` are dialogues to start from, each with the human's next reply if it has one. Updates go round them."""

    job: RolloutJob
    endpoints: Mapping[str, Endpoint]
    pace: Pace
    starts: Sequence[tuple[Dialogue, str | None]]
    episodes: int
    seeks_hard_personas: bool = False

    @contextmanager
    def __call__(self) -> Iterator["Play"]:
        with pool_for(self.job, self.endpoints, self.pace) as pool:
            yield partial(self._play, pool)

    def _play(
        self, pool: "ActorPool[Any, Rollout]", weights: Any, history: History
    ) -> tuple[list[Sequence[Step]], dict[str, float]]:
        import ray

        version, count, shared = len(history), self.episodes, ray.put(weights)
        starts = {index: self.start(index, history) for index in range(version * count, (version + 1) * count)}
        played, reasons = [], []
        for outcomes in pool.map((start, version, shared) for start in starts.values()):
            played += [each for each in outcomes if not isinstance(each, Failed)]
            reasons += [each.reason for each in outcomes if isinstance(each, Failed)]
            require_few_failures(reasons, self.pace)
        scored = sorted((each for each in played if each.outcome is not None), key=lambda each: each.index)
        if not any(each.turns for each in scored):
            unreadable = "The writer was silent, or no verdict or rating could be read. Try `negotiate audit`."
            cause = reasons[0] if reasons else unreadable
            raise UserError(f"None of the {count} episodes of update {version + 1} could be rewarded. {cause}")
        figures = {
            "turns": fmean(each.turns for each in scored),
            "missing_episodes": float(count - len(scored)),
            "agent_failures": float(sum(each.agent_failed for each in scored)),
            "model_calls": float(sum(used["calls"] for each in played for used in each.usage.values())),
            "nodes": float(len({each.node for each in played})),
        }
        if self.job.reward.simulator:
            figures["success_rate"] = fmean(bool(each.success) for each in scored)
            figures["outcome"] = fmean(each.outcome or 0.0 for each in scored)
        if self.seeks_hard_personas:
            for kind in {starts[each.index].persona.type for each in scored}:
                own = [bool(each.success) for each in scored if starts[each.index].persona.type == kind]
                figures[_BY_PERSONA + kind] = fmean(own)
        return [each.steps for each in scored if each.steps], figures

    def start(self, index: int, history: History) -> Start:
        dialogue, human_reply = self.starts[index % len(self.starts)]
        return Start(index, dialogue, self._persona(index, history), human_reply)

    def _persona(self, index: int, history: History) -> Persona:
        seed = self.job.seed
        if not self.seeks_hard_personas:
            return assigned_persona(index, len(self.starts), seed, held_out=False)
        rates: dict[str, list[float]] = {}
        for update in history:
            for name, rate in update.items():
                if name.startswith(_BY_PERSONA):
                    rates.setdefault(name.removeprefix(_BY_PERSONA), []).append(rate)
        return hard_persona(rates, seed, index)
