"""The episodes of each PPO update, played on one pool of actors that lasts for the whole of training."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

from negotiation.client.chat import Endpoint
from negotiation.counterparts.personas import assigned_persona
from negotiation.dialogue import Dialogue
from negotiation.errors import UserError
from negotiation.protocols import Step
from negotiation.stages.prodsp.rollout_job import Rollout, RolloutJob, Start
from negotiation.stages.spread import pool_for

if TYPE_CHECKING:
    from negotiation.runtime.pool import ActorPool
    from negotiation.training.planner.jobs import Play


@dataclass(frozen=True)
class PoolRollouts:
    """`starts` are dialogues to start from, each with the human's next reply if it has one. Updates go round them."""

    job: RolloutJob
    endpoints: Mapping[str, Endpoint]
    starts: Sequence[tuple[Dialogue, str | None]]

    @contextmanager
    def __call__(self) -> Iterator["Play"]:
        with pool_for(self.job, self.endpoints, self.job.settings) as pool:
            yield partial(self._play, pool)

    def _play(
        self, pool: "ActorPool[Any, Rollout]", weights: Any, version: int
    ) -> tuple[list[Sequence[Step]], dict[str, float]]:
        import ray

        count, shared = self.job.settings.ppo.episodes, ray.put(weights)
        items = ((self._start(index), version, shared) for index in range(version * count, (version + 1) * count))
        played = sorted((each for results in pool.map(items) for each in results), key=lambda each: each.index)
        usable = [each for each in played if each.steps]
        if not usable:
            raise UserError(
                f"None of the {count} episodes of update {version + 1} could be rewarded: the writer was silent, or "
                "the answers of the judge or the feedback model could not be read. Try `negotiate audit`."
            )
        figures = {
            "turns": fmean(len(each.steps) for each in usable),
            "missing_episodes": float(len(played) - len(usable)),
            "model_calls": float(sum(used["calls"] for each in played for used in each.usage.values())),
        }
        if self.job.settings.reward.simulator:
            figures["success_rate"] = fmean(bool(each.success) for each in usable)
            figures["outcome"] = fmean(each.outcome or 0.0 for each in usable)
        return [each.steps for each in usable], figures

    def _start(self, index: int) -> Start:
        dialogue, human_reply = self.starts[index % len(self.starts)]
        persona = assigned_persona(index, len(self.starts), self.job.settings.seed, held_out=False)
        return Start(index, dialogue, persona, human_reply)
