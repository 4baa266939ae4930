"""An evaluation's episodes: which are left to play, and how an actor plays and rates one."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import openai

from negotiation.agents.builder import Builder
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.design import AgentDesign
from negotiation.agents.guidance import lessons_after
from negotiation.agents.judges.choice import Chooser, rate
from negotiation.agents.judges.outcome import Judging
from negotiation.agents.play import play
from negotiation.core.dialogue import Dialogue, Message, Scenario
from negotiation.core.episode import Episode, Turn
from negotiation.core.errors import ItemStopped, ServerFault, UserError, with_its_place
from negotiation.core.protocols import Agent, Models, Move
from negotiation.core.seeds import derive_seed
from negotiation.evaluation.stage.agent import done_in, table_of
from negotiation.game.personas import Persona, assigned_persona
from negotiation.llm.client.chat import Meter
from negotiation.runtime.cluster import node_id
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.participants import Participant


@dataclass
class ErrorCatcher:
    """An agent whose errors end the episode, and are kept in `error`. Those of a built-in agent are bugs, and pass."""

    agent: Agent
    design: AgentDesign
    error: str | None = None

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        try:
            return await self.agent.act(dialogue, seed)
        except ServerFault as fault:
            if not (self.design.parts.server and _is_the_agents_answer(fault.__cause__)):
                raise
            self.error = str(fault)
        except (ItemStopped, UserError):
            raise
        except Exception as error:
            if not self.design.plugins:
                raise
            self.error = with_its_place(error)
        raise ItemStopped("agent_error")


def _is_the_agents_answer(cause: BaseException | None) -> bool:
    """Whether a fault is the agent's. A 500 says that the code behind the address raised, and `negotiate serve` names
    its agent's failures. Any other fault, such as a gateway's or a lost connection, may be the network's."""
    return isinstance(cause, openai.APIStatusError) and (
        cause.status_code == 500 or str(cause.code).startswith("agent_")
    )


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
    """The evaluation's seed, which fixes the cases and the opponents."""
    agents_seed: int

    async def __call__(self, case: EpisodeSpec, models: Models) -> tuple[Episode, str | None]:
        """The episode, and the error that a user's agent raised in it."""
        arena, participant, lessons = self.arena.seated(case.scenario), self.participants[case.agent], case.lessons
        # The agent's name is not in the seed: all agents meet the same counterpart, with the same random draws.
        seed, own, others = episode_seed(self.seed, case), Meter(models), Meter(models)
        agent = ErrorCatcher(participant.agent(own.models, lessons, arena.task.agent, seed=seed), participant.design)
        sampling = agent if self.agents_seed == self.seed else _Reseeded(agent, self.agents_seed)
        episode = played = await play_case(arena, case, sampling, self.judging, others.models, seed)
        if self.rated and participant.design.has_own_words:
            episode = await rated(arena, played, others.models, seed)
        if participant.design.chains:
            with suppress(ItemStopped):
                coach = Builder(participant.design, arena, own.models).adviser()
                lessons = tuple(await lessons_after(played, lessons, coach, derive_seed(seed, "coach")))
        kind, persona = arena.population.described(case.persona, seed)
        episode = replace(episode, agent=case.agent, index=case.index, lessons=lessons)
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


async def rated(arena: Arena, episode: Episode, models: Models, seed: int) -> Episode:
    """The episode with the judge's ratings of each of the agent's messages."""
    task, judge = arena.task, Chooser(arena.task, models["judge"], arena.votes)

    async def with_ratings(turn: Turn, before: Dialogue) -> Turn:
        said, aspects = task.view(before.then(Message(task.agent, turn.text)), None), task.spec.quality
        try:
            return replace(turn, quality=await rate(judge, said, derive_seed(seed, task.turns(said)), aspects))
        except ItemStopped:
            return replace(turn, quality=dict.fromkeys(aspects))

    turns = await asyncio.gather(*map(with_ratings, episode.turns, episode.dialogues(task.agent, task.counterpart)))
    return replace(episode, turns=tuple(turns))


class EpisodeQueue:
    """The episodes that are left to play. A coached agent plays in `chains`, in which each waits for the one before."""

    def __init__(
        self, folder: RunFolder, chains: Mapping[str, int | None], count: int, case: Callable[[str, int], EpisodeSpec]
    ) -> None:
        self._chains, self._case = chains, case
        self._done = {name: done_in(folder.shards(table_of(name)), "index", "lessons") for name in chains}
        every = ((name, index) for index in range(count) for name in chains)
        self.todo = dict.fromkeys((name, index) for name, index in every if index not in self._done[name])

    def ready(self) -> Iterator[EpisodeSpec]:
        for name, index in self.todo:
            if (chains := self._chains[name]) is None or index < chains:
                yield self._case(name, index)
            elif before := self._done[name].get(index - chains):
                yield replace(self._case(name, index), lessons=tuple(before["lessons"]))

    def after(self, played: tuple[Episode, str | None]) -> EpisodeSpec | None:
        episode, chains = played[0], self._chains[played[0].agent]
        if chains and (episode.agent, episode.index + chains) in self.todo:
            return replace(self._case(episode.agent, episode.index + chains), lessons=episode.lessons)
        return None


def case_at(agent: str, index: int, scenarios: Sequence[Scenario], seed: int, held_out: bool) -> EpisodeSpec:
    persona = assigned_persona(index, len(scenarios), seed, held_out)
    return EpisodeSpec(agent, index, scenarios[index % len(scenarios)], persona)
