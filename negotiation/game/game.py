"""A game against a coded opponent, without its words: one at a time, or thousands at once for training and search."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, is_dataclass
from functools import cached_property
from random import Random
from typing import Any, NamedTuple, Self

import numpy as np

from negotiation.core.dialogue import Act, Dialogue
from negotiation.game.columns import Column, anywhere, at, stacked
from negotiation.game.frontier import BargainingRange, efficiency
from negotiation.game.personas import Persona
from negotiation.game.position import Position
from negotiation.game.seats import Rule, Seats, View
from negotiation.game.table import Acts, Said, Table

# To talk where an offer was made, or the reverse, is as surprising as an offer that is this share of the range away.
_SILENCE = 0.2


class Opponent(ABC):
    """A coded player in the other seat. Write it as a frozen dataclass, on columns: in a batch, each of its fields is
    an array with a value for each table."""

    @classmethod
    def drawn(cls, persona: Persona, random: Random) -> Self:
        """One of its kind, with its hidden numbers drawn. By default they are its fields' defaults."""
        return cls()

    @property
    def kind(self) -> str:
        """The name under which reports list it."""
        return type(self).__name__

    @property
    def form(self) -> object:
        """What opponents must share to be in one batch. Only a dataclass's fields can become columns."""
        return type(self) if is_dataclass(self) else id(self)

    @abstractmethod
    def __call__(self, seats: Seats) -> Acts: ...

    def remember(self, seats: Seats) -> Any:
        """Its next `seats.memory`, after each message of the agent's. That is None at first. It is a function of the
        acts, so that an opponent can take over any dialogue."""
        return None

    def cues(self, seats: Seats, act: Act) -> list[str]:
        """The task's cues that it says before an act, at a single table. They never change the act."""
        return []


@dataclass(frozen=True)
class Case:
    """A game before it is played on, by the agent in `role`. `said` are the acts of its `opening`, on an empty `table`.
    If the opponent is to move first, `their_first` says whether that move is a turn."""

    table: Table
    role: str
    position: Position
    their_position: Position
    opponent: Opponent
    opening: Dialogue
    said: tuple[Said, ...]
    their_first: bool | None = None

    @cached_property
    def bargaining_range(self) -> BargainingRange:
        return BargainingRange(self.position, self.their_position)

    @property
    def form(self) -> tuple[object, ...]:
        """What cases must share to be in one batch."""
        said = tuple((role, act.withdraws, is_turn) for role, act, is_turn in self.said)
        forms = self.position.form, self.their_position.form, self.opponent.form
        return self.table[1:], self.role, forms, said, self.their_first


class Game(NamedTuple):
    """The state of some `cases` under way. It is the agent's turn at every table that is open.

    The game of one case holds plain values and `Act`s. A batch holds arrays and `Acts`, in which an option is its place
    among the issue's options.
    """

    cases: Sequence[Case]
    is_a_batch: bool
    table: Table
    position: Position
    their_position: Position
    opponent: Opponent
    most: Column
    memory: Any = None
    said: tuple[Said, ...] = ()

    @classmethod
    def reset(cls, case: Case) -> "Game":
        """The game of one case, at the agent's turn."""
        game = cls(
            [case],
            False,
            case.table,
            case.position,
            case.their_position,
            case.opponent,
            case.bargaining_range.most or 0.0,
        )
        return game._opened(case.said)

    @classmethod
    def batch(cls, cases: Sequence[Case]) -> "Game":
        """The game of cases that are all of one `form`, at the agent's turn."""
        own, theirs, opponent, said = _stacked(cases)
        most = np.array([each.bargaining_range.most or 0.0 for each in cases])
        return cls(cases, True, cases[0].table, own, theirs, opponent, most)._opened(said)

    @property
    def role(self) -> str:
        return self.cases[0].role

    @property
    def seats(self) -> Seats:
        """The agent's seats: its observation in `figures`, its `legal` moves, and the acts that they come to."""
        return Seats(self.table, self.role, self.position)

    @property
    def their_seats(self) -> Seats:
        return Seats(self.table, self.table.other(self.role), self.their_position, self.memory)

    @property
    def view(self) -> View:
        """The agent's view, in the game of one case."""
        return View(self.table, self.role, self.position)

    @property
    def is_under_way(self) -> bool:
        return anywhere(self.table.is_open)

    @property
    def reward(self) -> Column:
        """`se`, and 0 where no deal exists."""
        return efficiency(self.position, self.most, self.table.terms or self.position.opening) * self.table.agreed

    def step(self, act: Act | Acts) -> "Game":
        """Plays the agent's act and the opponent's reply, and returns the new state."""
        game = self.after(self.role, act)
        return game._answered() if game.is_under_way else game

    def played_out(self, rule: Rule) -> "Game":
        game = self
        while game.is_under_way:
            game = game.step(rule(game.seats))
        return game

    def after(self, role: str, act: Act | Acts, is_turn: bool = True) -> "Game":
        """The state after one side's act."""
        act = act.act if isinstance(act, Acts) and not self.is_a_batch else act
        table, memory = self.table.after(role, act, is_turn), self.memory
        if role == self.role:
            memory = self.opponent.remember(Seats(table, table.other(role), self.their_position, memory))
        return Game(self.cases, self.is_a_batch, table, *self[3:7], memory, (*self.said, (role, act, is_turn)))

    def of_table(self, place: tuple[int, ...]) -> "Game":
        """The game at one place of a batch, as that of its case alone."""
        case = self.cases[place[-1]]
        game, issues = Game.reset(case), case.position.issues
        for role, acts, is_turn in self.said[len(game.said) :]:
            if game.is_under_way:
                values = (at(acts.terms[issue.name], place) for issue in issues)
                terms = {
                    issue.name: issue.options[value] if issue.options else value
                    for issue, value in zip(issues, values, strict=True)
                }
                game = game.after(role, Acts(terms, *(at(each, place) for each in acts[1:4])), is_turn)
        return game

    def _opened(self, said: Sequence[Said]) -> "Game":
        game, their_first = self, self.cases[0].their_first
        for each in said:
            game = game.after(*each)
        return game if their_first is None else game._answered(their_first)

    def _answered(self, is_turn: bool = True) -> "Game":
        return self.after(self.table.other(self.role), self.opponent(self.their_seats), is_turn)


def seats_after(table: Table, said: Iterable[Said], role: str, position: Position, opponent: Opponent) -> Seats:
    """The seats of an opponent in `role` after some acts, with its memory of them."""
    memory = None
    for speaker, act, is_turn in said:
        table = table.after(speaker, act, is_turn)
        memory = memory if speaker == role else opponent.remember(Seats(table, role, position, memory))
    return Seats(table, role, position, memory)


def _stacked(cases: Sequence[Case]) -> tuple[Position, Position, Opponent, list[Said]]:
    """The two positions of a batch, its opponent, and the acts of its opening."""
    said = [
        (each[0][0], stacked_acts([act for _, act, _ in each], cases), each[0][2])
        for each in zip(*(case.said for case in cases), strict=True)
    ]
    own, theirs = ([each.position for each in cases], [each.their_position for each in cases])
    return Position.stacked(own), Position.stacked(theirs), stacked([each.opponent for each in cases]), said


def stacked_acts(acts: Sequence[Act], cases: Sequence[Case]) -> Acts:
    """The act at each table of a batch."""
    terms = {}
    for place, name in enumerate(cases[0].position.opening):
        values = [(act.terms or case.position.opening)[name] for act, case in zip(acts, cases, strict=True)]
        if cases[0].position.issues[place].options:
            values = [case.position.issues[place].options.index(each) for case, each in zip(cases, values, strict=True)]
        terms[name] = np.array(values)
    offers, accepts, leaves, read = np.array([(act.offers, act.accepts, act.leaves, act.read) for act in acts]).T
    return Acts(terms, offers, accepts, leaves, read, acts[0].withdraws)


def _by_form(cases: Sequence[Case]) -> Iterable[list[int]]:
    alike = defaultdict[object, list[int]](list)
    for place, case in enumerate(cases):
        alike[case.form].append(place)
    return alike.values()


def batches(cases: Sequence[Case]) -> Iterator[tuple[list[int], Game]]:
    """The games of any cases, in as few batches as their forms allow, each with its cases' places."""
    return ((places, Game.batch([cases[place] for place in places])) for places in _by_form(cases))


def likeliest(cases: Sequence[Case], scripted: int) -> list[Case]:
    """Cases of one dialogue, those first whose opponent would have answered most as was done. The first `scripted`
    messages were nobody's choice."""
    surprise = np.zeros(len(cases))
    for places in _by_form(cases):
        own, theirs, opponent, said = _stacked(alike := [cases[place] for place in places])
        game = Game(alike, True, alike[0].table, own, theirs, opponent, 0.0)
        for number, (role, given, is_turn) in enumerate(said):
            if role != game.role and number >= scripted:
                act = opponent(game.their_seats)
                distance = abs(theirs.gain(act.terms) - theirs.gain(given.terms)) / theirs.span
                is_impossible = (given.offers | given.accepts) & ~theirs.allows(given.terms)
                surprise[places] += (act.offers & given.offers) * distance + _SILENCE * (act.offers ^ given.offers)
                surprise[places] += (act.accepts | act.leaves) + 10 * is_impossible
            game = game.after(role, given, is_turn)
    return [cases[place] for place in np.argsort(surprise, kind="stable")]


def rewards_of(cases: Sequence[Case], rule: Rule, ways: int = 1, first: Rule | None = None) -> Any:
    """The reward of each case when the rule plays it out, with a row for each of its `ways` to play. Another rule may
    make the `first` move."""
    rewards = np.empty((ways, len(cases)))
    for places, game in batches(cases):
        rewards[:, places] = (game.step(first(game.seats)) if first else game).played_out(rule).reward
    return rewards
