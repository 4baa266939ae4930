"""What an evaluation actor does with one case: play it and rate it."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from negotiation.agents.builder import Builder
from negotiation.agents.coach import lessons_after
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.episodes.play import play
from negotiation.agents.episodes.protocol import Judging
from negotiation.agents.judges.choice import Chooser
from negotiation.agents.judges.quality import rate
from negotiation.core.dialogue import Dialogue, Message, Scenario
from negotiation.core.episode import Episode, Turn
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Agent, Models, Move
from negotiation.core.seeds import derive_seed
from negotiation.evaluation.stage.agent_errors import ErrorCatcher
from negotiation.game.personas import Persona
from negotiation.llm.client.chat import Meter
from negotiation.runtime.cluster import node_id
from negotiation.stages.participants import Participant


@dataclass(frozen=True)
class EpisodeSpec:
    """One episode to play. `lessons` are what a coach has said after the earlier episodes of its chain."""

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
    """That of the evaluation: it fixes the cases and the opponents."""
    agents_seed: int

    async def __call__(self, case: EpisodeSpec, models: Models) -> tuple[Episode, str | None]:
        """The episode, and the error that a user's agent raised in it."""
        arena, participant, lessons = self.arena.seated(case.scenario), self.participants[case.agent], case.lessons
        # The agent's name is not in the seed: all agents meet the same counterpart, with the same random draws.
        seed, own, others = episode_seed(self.seed, case), Meter(models), Meter(models)
        task = arena.task
        agent = ErrorCatcher(participant.agent(own.models, lessons, task.agent, seed=seed), participant.design)
        sampling = agent if self.agents_seed == self.seed else _Reseeded(agent, self.agents_seed)
        episode = await play_case(arena, case, sampling, self.judging, others.models, seed)
        turns = list(episode.turns)
        if self.rated and participant.design.has_own_words:
            stood = zip(turns, episode.dialogues(task.agent, task.counterpart), strict=False)
            turns = await asyncio.gather(*(rated(arena, turn, before, others.models, seed) for turn, before in stood))
        if participant.design.chains:
            with suppress(ItemStopped):
                coach = Builder(participant.design, arena, own.models).adviser()
                lessons = tuple(await lessons_after(episode, lessons, coach, derive_seed(seed, "coach")))
        kind, persona = arena.population.described(case.persona, seed)
        episode = replace(episode, turns=tuple(turns), agent=case.agent, index=case.index, lessons=lessons)
        episode = replace(episode, persona_type=kind, persona=persona)
        return replace(episode, agent_usage=own.usage, usage=others.usage, node=node_id()), agent.error


@dataclass(frozen=True)
class _Reseeded:
    agent: Agent
    seed: int

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        return await self.agent.act(dialogue, derive_seed(seed, self.seed))


def episode_seed(eval_seed: int, case: EpisodeSpec) -> int:
    return derive_seed(eval_seed, "episode", case.index)


async def play_case(
    arena: Arena, case: EpisodeSpec, agent: Agent, judging: Judging, models: Models, seed: int
) -> Episode:
    task = arena.task
    opening = task.opening(task.completed(case.scenario, seed))
    referee = arena.referee(models) if arena.is_exact else judging.judge(task, models["judge"])
    try:
        counterpart = await arena.meet(opening.scenario, case.persona, seed, models)
    except ItemStopped as stopped:
        return Episode(opening, (), stopped.reason, task.max_turns)
    return await play(task, opening, agent, counterpart, referee, seed)


async def rated(arena: Arena, turn: Turn, before: Dialogue, models: Models, seed: int) -> Turn:
    task = arena.task
    said, judge = (
        task.view(before.then(Message(task.agent, turn.text)), None),
        Chooser(task, models["judge"], arena.votes),
    )
    try:
        return replace(turn, quality=await rate(judge, said, derive_seed(seed, task.turns(said)), task.spec.quality))
    except ItemStopped:
        return replace(turn, quality=dict.fromkeys(task.spec.quality))
