"""A table as a world to search: it branches on legal moves, against imagined opponents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from negotiation.agents.acts.deciders import Choosing, Decision
from negotiation.agents.acts.player import Voice
from negotiation.agents.acts.seat import legal_labels, parts_of, room_in, strategies_for, table_in, view_in
from negotiation.agents.counterparts.arena import exchange
from negotiation.agents.counterparts.league import League
from negotiation.agents.search.tree import Continuation
from negotiation.agents.search.world import Imagined, PlayedWorld
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import ChatMessage
from negotiation.game.game import Game
from negotiation.game.schedules import Script
from negotiation.game.seats import MOVES
from negotiation.language.answers import LETTERS

_ROLLOUTS = 8


@dataclass(frozen=True)
class MoveWorld(PlayedWorld):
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
        dialogue, _ = await exchange(task, state.dialogue, message, state.counterpart, referee, seed)
        table, answer = table_in(task, dialogue), dialogue.messages[-1]
        if terminal := table.status != "open":
            value = room_in(task, dialogue.scenario).efficiency(table.terms) or 0.0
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
        """An estimate of an open table's value: what an untuned script would make of it, against opponents that fit the
        dialogue. Rollouts against a model would cost more calls than the whole search, so there the league is the
        yardstick, as docs/league.md says."""
        population = self.arena.population
        opponents = population if population.plays_games else League("league")
        cases = opponents.imagined_cases(self.task, self.task.view(dialogue, self.task.agent), seed, _ROLLOUTS)
        return fmean(Game.reset(case).played_out(Script()).reward for case in cases)
