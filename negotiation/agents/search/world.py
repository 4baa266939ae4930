"""Dialogues as worlds to search, by strategies or by moves. Nothing here reads the real counterpart's hidden state."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from negotiation.agents.acts.deciders import Choosing, Decision
from negotiation.agents.acts.player import Voice
from negotiation.agents.acts.seat import legal_labels, parts_of, range_in, strategies_for, table_in, view_in
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.counterparts.league import crowd_for
from negotiation.agents.protocols import protocol_of
from negotiation.agents.search.mcts import Continuation, Node, Puct, SelectionRule, World, search
from negotiation.config import SearchSettings
from negotiation.core.dialogue import Dialogue, Message, Verdict
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Agent, ChatMessage, Models
from negotiation.core.seeds import derive_seed
from negotiation.game.game import rewards_of
from negotiation.game.planner import generalist
from negotiation.game.seats import MOVES
from negotiation.language.answers import LETTERS
from negotiation.tasks import Task


class Policy(Protocol):
    """What a search in prose needs of the agent's writer."""

    async def prior(self, dialogue: Dialogue, seed: int) -> Mapping[str, float] | None: ...

    async def write(self, dialogue: Dialogue, strategy: str, seed: int) -> str | None: ...


@dataclass(frozen=True)
class Imagined:
    """A state of the search: a dialogue, and the imagined counterpart that goes on with it."""

    dialogue: Dialogue
    counterpart: Agent


@dataclass(frozen=True)
class PlayedWorld(World[Imagined]):
    """A world in which an imagined counterpart answers each message."""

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
    """A dialogue in prose, which branches on strategies."""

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
        dialogue, verdict = await protocol_of(task).exchange(
            state.dialogue.then(message), state.counterpart, referee, seed
        )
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


_ROLLOUTS = 8


@dataclass(frozen=True)
class MoveWorld(PlayedWorld):
    """A deal under binding acts, which branches on legal moves."""

    decider: Choosing
    voice: Voice

    def legal(self, state: Imagined) -> Sequence[str]:
        return legal_labels(self.task, view_in(self.task, state.dialogue), argued=self.voice.writer is not None)

    async def prior(self, state: Imagined, seed: int) -> Mapping[str, float] | None:
        known = self.task.view(state.dialogue, self.task.agent)
        moves = await self.decider.prior(known, view_in(self.task, known), seed, self.arena.votes.prior_samples)
        of = {label: parts_of(label)[0] for label in self.legal(state)}
        return moves and {label: moves[move] / list(of.values()).count(move) for label, move in of.items()}

    async def write(self, state: Imagined, strategy: str, seed: int) -> str:
        known, (move, argued) = self.task.view(state.dialogue, self.task.agent), parts_of(strategy)
        view = view_in(self.task, known)
        return (await self.voice.say(known, view, Decision(view.act_of(move), argued), seed)).text

    async def answer(self, state: Imagined, strategy: str, utterance: str, seed: int) -> Continuation[Imagined]:
        task, (move, argued) = self.task, parts_of(strategy)
        message = Message(task.agent, utterance, argued, view_in(task, state.dialogue).act_of(move))
        referee = self.arena.referee(self.models)
        dialogue, _ = await protocol_of(task).exchange(state.dialogue.then(message), state.counterpart, referee, seed)
        table, answer = table_in(task, dialogue), dialogue.messages[-1]
        if terminal := table.status != "open":
            value = range_in(task, dialogue.scenario).efficiency(table.terms) or 0.0
        else:
            value = self._prospect(dialogue, seed)
        said = "" if answer is message else answer.text
        return Continuation(Imagined(dialogue, state.counterpart), utterance, said, value, terminal)

    async def root_value(self, seed: int) -> float:
        if table_in(self.task, self.root).status != "open":
            raise ItemStopped("already_over")
        return self._prospect(self.root, seed)

    def as_a_choice(self, labels: Sequence[str]) -> tuple[list[ChatMessage], list[str]]:
        """The question on which the root's labels differ, and the letter of each: the move, or else the strategy."""
        known = self.task.view(self.root, self.task.agent)
        view, (moves, strategies) = view_in(self.task, known), zip(*map(parts_of, labels), strict=True)
        if len(set(moves)) > 1:
            return self.decider.prompt(known, view), [LETTERS[MOVES.index(move)] for move in moves]
        act = view.menu()[moves[0]]
        fitting = strategies_for(self.task, act, view)
        return self.decider.strategy_prompt(known, view, act), [LETTERS[fitting.index(each)] for each in strategies]

    def _prospect(self, dialogue: Dialogue, seed: int) -> float:
        """An estimate of an open table's value: what the planner would make of it, against opponents that fit the
        dialogue. Rollouts against a model would cost more calls than the whole search, so there the crowd is the
        yardstick, as docs/league.md says."""
        population = self.arena.population
        opponents = population if population.plays_games else crowd_for(self.task)
        cases = opponents.imagined_cases(self.task, self.task.view(dialogue, self.task.agent), seed, _ROLLOUTS)
        return float(rewards_of(cases, generalist()).mean())
