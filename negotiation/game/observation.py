"""What a side observes, at one table or at each of a batch. Nothing here rests on the other side's private facts."""

from functools import cached_property
from itertools import pairwise
from math import nan
from typing import NamedTuple

from negotiation.game.columns import Column, at, least, rounded, where
from negotiation.game.position import Package, Position
from negotiation.game.table import Table


class Figures(NamedTuple):
    """The observation: all that a player is told of the table. Prompts and networks' inputs are made from it.

    Distances are shares of the whole range, from the player's own limit, and above 0 within it. `moves` are the other
    side's concessions, the latest first. A figure that a table does not have yet is None, or in a batch NaN.
    `last_word` says that this move is the last word, and `gets_last_word` that the task gives it to this side.
    """

    turn: int
    max_turns: int
    room: Column
    own: Column
    conceded: Column
    theirs: Column
    moves: tuple[Column, ...]
    last_word: bool = False
    gets_last_word: bool = False

    def of_table(self, place: tuple[int, ...]) -> "Figures":
        """The figures of one table of a batch."""
        room, own, conceded, theirs, *moves = (at(each, place) for each in (*self[2:6], *self.moves))
        own, theirs = (each if is_known(each) else None for each in (own, theirs))
        known = tuple(filter(is_known, moves))
        return self._replace(room=room, own=own, conceded=conceded, theirs=theirs, moves=known)


def is_known(figure: Column) -> Column:
    return figure is not None and figure == figure


def known_or(figure: Column, default: Column) -> Column:
    return where(is_known(figure), figure, default)


def in_points(share: Column) -> Column:
    """A distance in whole points, of which the range has 100. An offer beyond the limit is never at 0."""
    points = rounded(100 * share)
    return where(share < 0, least(-1, points), points)


class Observation:
    """What the side that is to move knows, at each table.

    `last` and `theirs` are the two standing offers, at the tables where one `stands` and one was `heard`.
    """

    stands: Column
    heard: Column
    last: Package
    theirs: Package

    def __init__(self, table: Table, role: str, position: Position) -> None:
        self.position, self.max_turns = position, table.max_turns
        self.own, self.other = table.sides[role], table.sides[table.other(role)]
        self.turn = min(len(self.own.turns) + 1, table.max_turns)
        self.gets_last_word = role == table.last_word
        self.has_the_last_word = self.gets_last_word and table.is_last_word(role)
        self.is_open, self._last_word = table.is_open, table.last_word
        own, theirs = self.own.standing, self.other.standing
        self.stands, self.last = (own.offers, own.terms) if own else (False, position.opening)
        self.heard, self.theirs = (theirs.offers, theirs.terms) if theirs else (False, position.opening)

    @property
    def answers_last(self) -> bool:
        """Whether the game's last move is this side's, by the task's rule or because the other side went first."""
        return self.gets_last_word or (self._last_word is None and len(self.other.turns) > len(self.own.turns))

    @property
    def moves_left(self) -> int:
        """How many moves it can have after this one."""
        return max(0, self.max_turns - (len(self.other.turns) if self.answers_last else len(self.own.turns) + 1))

    @cached_property
    def asking(self) -> Column:
        """The gain of its last offer, or of the furthest sensible opening."""
        return where(self.stands, self.position.gain(self.last), self.position.top)

    @cached_property
    def offered(self) -> Column:
        """The gain of their offer."""
        return self.position.gain(self.theirs)

    @cached_property
    def margin(self) -> Column:
        """How far their offer is within the limits."""
        return self.position.margin(self.theirs)

    @property
    def figures(self) -> Figures:
        position, span = self.position, self.position.span
        own, theirs = (
            [where(each.offers, position.gain(each.terms) / span, nan) for each in stood]
            for stood in (self.own.stood[-2:], self.other.stood)
        )
        return Figures(
            self.turn,
            self.max_turns,
            position.top / span,
            own[-1] if own else None,
            known_or(own[-2] - own[-1], 0.0) if len(own) > 1 else 0.0,
            where(self.heard, self.margin / span, nan) if theirs else None,
            tuple(later - earlier for earlier, later in pairwise(theirs))[::-1],
            self.has_the_last_word,
            self.gets_last_word,
        )
