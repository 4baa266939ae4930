"""What an evaluation actor does with one case: play it and rate it."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from negotiation.agents.assembly import adviser_of
from negotiation.agents.coach import lessons_after
from negotiation.client.meter import Meter
from negotiation.core.dialogue import Dialogue, Message, Scenario
from negotiation.core.episode import Episode, Turn
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Agent, Models
from negotiation.core.seeds import derive_seed
from negotiation.counterparts.arena import Arena
from negotiation.counterparts.personas import Persona
from negotiation.evaluation.play import play
from negotiation.evaluation.protocol import Judging
from negotiation.judges.choice import Chooser
from negotiation.judges.quality import rate
from negotiation.pipeline.evaluation.accountable import Accountable
from negotiation.runtime.cluster import node_id
from negotiation.stage.participants import Participant


@dataclass(frozen=True)
class Case:
    """`lessons` are what a coach has said after the earlier episodes of its chain."""

    agent: str
    index: int
    scenario: Scenario
    persona: Persona
    lessons: tuple[str, ...] = ()


@dataclass(frozen=True)
class EpisodeJob:
    arena: Arena
    participants: Mapping[str, Participant]
    judging: Judging
    rated: bool
    seed: int

    async def __call__(self, case: Case, models: Models) -> tuple[Episode, str | None]:
        """The episode, and the error that a user's agent raised in it."""
        task, participant, lessons = self.arena.task, self.participants[case.agent], case.lessons
        # The agent's name is not in the seed: all agents meet the same counterpart, with the same luck.
        seed, own, others = derive_seed(self.seed, "episode", case.index), Meter(models), Meter(models)
        agent = Accountable(participant.agent(own.models, lessons), participant.design)
        episode = await self._play(case, agent, others.models, seed)
        stood = zip(episode.turns, episode.dialogues(task.agent, task.counterpart), strict=False)
        turns = await asyncio.gather(*(self._rated(turn, before, others.models, seed) for turn, before in stood))
        if participant.design.chains:
            with suppress(ItemStopped):
                coach = adviser_of(participant.design, self.arena, own.models)
                lessons = tuple(await lessons_after(episode, lessons, coach, derive_seed(seed, "coach")))
        episode = replace(episode, turns=tuple(turns), agent=case.agent, index=case.index, lessons=lessons)
        episode = replace(episode, persona_type=case.persona.type, persona=case.persona.description)
        return replace(episode, agent_usage=own.usage, usage=others.usage, node=node_id()), agent.error

    async def _play(self, case: Case, agent: Agent, models: Models, seed: int) -> Episode:
        arena, task, opening = self.arena, self.arena.task, self.arena.task.opening(case.scenario)
        referee = arena.referee(models) if arena.population.sends_acts else self.judging.judge(task, models["judge"])
        try:
            counterpart = await arena.meet(case.scenario, case.persona, seed, models)
        except ItemStopped as stopped:
            return Episode(opening, (), stopped.reason, task.max_turns)
        return await play(task, opening, agent, counterpart, referee, seed)

    async def _rated(self, turn: Turn, before: Dialogue, models: Models, seed: int) -> Turn:
        if not self.rated:
            return turn
        task = self.arena.task
        said, judge = (
            task.view(before.then(Message(task.agent, turn.text)), None),
            Chooser(task, models["judge"], self.arena.votes),
        )
        try:
            return replace(
                turn, quality=await rate(judge, said, derive_seed(seed, task.turns(said)), task.spec.quality)
            )
        except ItemStopped:
            return replace(turn, quality=dict.fromkeys(task.spec.quality))
