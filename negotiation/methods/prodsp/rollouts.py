"""The episodes of each update, played on one pool of actors that lasts for the whole of training."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

from negotiation.agents.builder import build_agent
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.design import AgentDesign
from negotiation.agents.judges.choice import Chooser, rate
from negotiation.agents.play import play
from negotiation.agents.protocols import protocol_of
from negotiation.config import RewardSettings
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Agent, Models, Plan, Planner, PlannerInput, Step
from negotiation.core.seeds import derive_seed
from negotiation.evaluation.corpus_metrics import rouge_l
from negotiation.evaluation.reward import OwnReward, Pay, Played, by_plan, turn_quality
from negotiation.game.personas import Persona, assigned_persona, hard_persona
from negotiation.llm.client.chat import Meter
from negotiation.llm.client.endpoint import Endpoint
from negotiation.methods.prodsp.experience import Experience
from negotiation.methods.prodsp.networks import load_planner
from negotiation.runtime.cluster import node_id
from negotiation.runtime.items import Failed
from negotiation.runtime.store.storage import Place
from negotiation.stages.participants import planner_in
from negotiation.stages.workspace import Pace, pool_for, require_few_failures

if TYPE_CHECKING:
    from negotiation.runtime.pool import ActorPool

History = Sequence[Mapping[str, float]]
"""The figures of the updates so far, whose number is the version of the planner's weights."""
Play = Callable[[Any, History], tuple[Experience | Sequence[Sequence[Step]], Mapping[str, float]]]
"""Plays an update's episodes with some weights. Returns their turns, or each dialogue's steps, and figures to log."""

_BY_PERSONA = "success_rate/"


@dataclass(frozen=True)
class Start:
    """Where an episode starts: an opening, or a state of a corpus with what the human said next. Under binding acts
    it is a scenario alone, whose hidden facts are yet to be drawn."""

    index: int
    dialogue: Dialogue
    persona: Persona
    human_reply: str | None = None


@dataclass(frozen=True)
class Rollout:
    """One episode's result. Without an outcome or any rating it has no `steps`, and is counted but not learned from.
    `turns` are those in which the agent spoke."""

    index: int
    steps: tuple[Step, ...]
    usage: dict[str, dict[str, int]]
    success: bool | None = None
    outcome: float | None = None
    turns: int = 0
    agent_failed: bool = False
    node: str | None = field(default_factory=node_id)


@dataclass
class _Exploring:
    """Samples where the agent would take the likeliest plan, and notes what was chosen."""

    planner: Planner
    chosen: list[tuple[PlannerInput, Plan]] = field(default_factory=list)

    def input_of(self, seats: Any) -> PlannerInput:
        return self.planner.input_of(seats)

    async def plan(self, history: Any, seed: int, greedy: bool = False) -> Plan:
        plan = await self.planner.plan(history, seed)
        self.chosen.append((history, plan))
        return plan


@dataclass(frozen=True)
class RolloutJob:
    """What a rollout actor does with one start: it plays with the current planner, and rewards each turn."""

    arena: Arena
    design: AgentDesign
    reward: RewardSettings
    pay: Pay
    seed: int
    planner_folder: Place
    own_reward: OwnReward | None
    draws_facts: bool

    async def __call__(self, item: tuple[Start, int, Awaitable[Any]], models: Models) -> Rollout:
        """Plays a start, which comes with the version of the weights to play with and a reference to them."""
        start, version, weights = item
        planner = planner_in(load_planner, self.planner_folder, True)
        # Version 0 is what the folder holds.
        if planner.version != version:
            fetched = await weights
            if planner.version != version:
                planner.load_weights(fetched, version)
        return await self.play(start, planner, models)

    async def play(self, start: Start, planner: Planner, models: Models) -> Rollout:
        meter, exploring, seed = Meter(models), _Exploring(planner), derive_seed(self.seed, "rollout", start.index)
        job = replace(self, arena=self.arena.seated(start.dialogue.scenario).ready())
        if self.draws_facts:
            task = job.arena.task
            start = replace(start, dialogue=task.opening(task.completed(start.dialogue.scenario, seed)))
        agent = build_agent(self.design, job.arena, meter.models, exploring)
        try:
            played = await job._played(start, agent, meter.models, seed)
        except ItemStopped:
            played = None
        unrated = played and self.reward.feedback and all(quality is None for quality in played.qualities)
        if played is None or (unrated and not played.forfeited):
            return Rollout(start.index, (), meter.usage)
        earned = by_plan(self._paid(played), len(exploring.chosen))
        steps = tuple(Step(*chosen, each) for chosen, each in zip(exploring.chosen, earned, strict=True))
        turns, failed = len(played.qualities), bool(played.forfeited)
        return Rollout(start.index, steps, meter.usage, played.success, played.outcome, turns, failed)

    def _paid(self, played: Played) -> list[float]:
        if not (self.own_reward and played.episode):
            return self.pay(played, self.reward)
        # A plan whose message could not be written has no turn of its own.
        return [*self.own_reward.by_turn(played.episode), *[0.0] * played.forfeited]

    async def _played(self, start: Start, agent: Agent, models: Models, seed: int) -> Played | None:
        arena, task = self.arena, self.arena.task
        if not self.reward.simulator:
            try:
                move = await agent.act(task.view(start.dialogue, task.agent), seed)
            except ItemStopped:
                return Played([], 0.0, forfeited=1)
            said = start.dialogue.then(Message(task.agent, move.text))
            return Played([self._quality(start, 0, said, await self._ratings(0, said, models, seed))], 0.0)
        counterpart = await arena.meet(start.dialogue.scenario, start.persona, seed, models)
        episode = await play(task, start.dialogue, agent, counterpart, arena.referee(models), seed)
        if (outcome := protocol_of(task).worth(episode, self.reward.failure)) is None:
            return None
        after = list(enumerate(episode.dialogues(task.agent, task.counterpart)[1:]))
        ratings = await asyncio.gather(*(self._ratings(number, each, models, seed) for number, each in after))
        qualities = [self._quality(start, number, each, ratings[number]) for number, each in after]
        left = task.max_turns - task.turns(episode.opening) - len(episode.turns)
        rated = tuple(replace(turn, quality=own) for turn, own in zip(episode.turns, ratings, strict=True))
        return Played(qualities, outcome, episode.success, left * episode.agent_failed, replace(episode, turns=rated))

    async def _ratings(self, number: int, said: Dialogue, models: Models, seed: int) -> Mapping[str, float | None]:
        task = self.arena.task
        if self.reward.feedback:
            feedback = Chooser(task, models["feedback"], self.arena.votes)
            with suppress(ItemStopped):
                return await rate(feedback, task.view(said, None), derive_seed(seed, number), task.feedback)
        return {}

    def _quality(self, start: Start, number: int, said: Dialogue, ratings: Mapping[str, float | None]) -> float | None:
        task, reward = self.arena.task, self.reward
        human = start.human_reply if number == 0 and reward.rouge_weight else None
        return turn_quality(ratings, rouge_l(said.said_by(task.agent)[-1].text, human) if human else None, reward)


@dataclass(frozen=True)
class PoolRollouts:
    """Plays each update on the pool. Updates go round the `starts`, each with the human's next reply if it has one."""

    job: RolloutJob
    endpoints: Mapping[str, Endpoint]
    pace: Pace
    starts: Sequence[tuple[Dialogue, str | None]]
    episodes: int
    seeks_hard_personas: bool = False

    @contextmanager
    def __call__(self) -> Iterator[Play]:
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
        names = {name for update in history for name in update if name.startswith(_BY_PERSONA)}
        rates = {name.removeprefix(_BY_PERSONA): [each[name] for each in history if name in each] for name in names}
        return hard_persona(rates, seed, index)
