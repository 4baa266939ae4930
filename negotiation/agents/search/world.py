"""A dialogue as a world to search. Nothing here reads the real counterpart's hidden state."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from negotiation.agents.counterparts.arena import Arena, exchange
from negotiation.agents.search.mcts import search
from negotiation.agents.search.selection import Puct, SelectionRule
from negotiation.agents.search.tree import Continuation, Node, World
from negotiation.config import SearchSettings
from negotiation.core.dialogue import Dialogue, Message, Verdict
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Agent, Models
from negotiation.core.seeds import derive_seed
from negotiation.tasks import Task


class Policy(Protocol):
    async def prior(self, dialogue: Dialogue, seed: int) -> Mapping[str, float] | None: ...

    async def write(self, dialogue: Dialogue, strategy: str, seed: int) -> str | None: ...


@dataclass(frozen=True)
class Imagined:
    dialogue: Dialogue
    counterpart: Agent


@dataclass(frozen=True)
class PlayedWorld(World[Imagined]):
    """One in which an imagined counterpart answers each message."""

    arena: Arena
    models: Models
    root: Dialogue
    settings: SearchSettings
    selection: SelectionRule | None = field(default=None, kw_only=True)

    @property
    def task(self) -> Task:
        return self.arena.task

    @abstractmethod
    def legal(self, state: Imagined) -> Sequence[str]: ...

    @abstractmethod
    async def root_value(self, seed: int) -> float:
        """What the root's unvisited moves start at."""

    async def searched(self, root_value: float, seed: int) -> Node[Imagined]:
        select = self.selection or Puct(self.settings.c_p, self.settings.initial_q)
        return await search(self, root_value, self.settings, seed, select=select, legal=self.legal)

    def draw(self, seed: int) -> Imagined:
        return Imagined(*self.arena.imagine(self.root, seed, self.models))


@dataclass(frozen=True)
class DialogueWorld(PlayedWorld):
    writer: Policy

    def legal(self, state: Imagined) -> Sequence[str]:
        return self.task.strategies

    async def prior(self, state: Imagined, seed: int) -> Mapping[str, float] | None:
        return await self.writer.prior(self.task.view(state.dialogue, self.task.agent), seed)

    async def write(self, state: Imagined, strategy: str, seed: int) -> str | None:
        try:
            return await self.writer.write(self.task.view(state.dialogue, self.task.agent), strategy, seed)
        except ItemStopped:
            return None

    async def answer(self, state: Imagined, strategy: str, utterance: str, seed: int) -> Continuation[Imagined] | None:
        task = self.task
        if not utterance:
            return Continuation(state, "", "", min(self.settings.failure_value, task.outcome.least_worth), True)
        message = Message(task.agent, utterance, strategy)
        if not task.outcome.is_legal(message, state.dialogue):
            return Continuation(state, utterance, "", self.settings.failure_value, terminal=True)
        referee = self.arena.referee(self.models)
        dialogue, verdict = await exchange(task, state.dialogue, message, state.counterpart, referee, seed)
        if verdict is None:
            return None
        terminal = verdict.status != "open" or task.turns(dialogue) >= task.max_turns
        value = self._value(dialogue, verdict, terminal)
        after = Imagined(dialogue, state.counterpart)
        return Continuation(after, utterance, dialogue.messages[-1].text, value, terminal, verdict.estimator)

    async def root_value(self, seed: int) -> float:
        dialogue = self.draw(derive_seed(seed, "draw", 0)).dialogue
        verdict: Verdict | None = Verdict("open", "exact", score=0.0)
        if self.task.turns(dialogue):
            seen = self.task.view(dialogue, None)
            verdict = await self.arena.referee(self.models).verdict(seen, derive_seed(seed, "root"))
        if verdict is None:
            raise ItemStopped("verdict_unreadable")
        if verdict.status != "open":
            raise ItemStopped("already_over")
        return self._value(dialogue, verdict, terminal=False)

    def _value(self, dialogue: Dialogue, verdict: Verdict, terminal: bool) -> float:
        outcome, role = self.task.outcome, self.task.agent
        if verdict.status == "violation":
            return self.settings.failure_value
        if (worth := outcome.worth(dialogue.scenario, role, verdict)) is not None:
            return worth
        return self.settings.failure_value if terminal else outcome.prospect(dialogue, role, self.settings)
