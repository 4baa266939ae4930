"""A side that is to move, at one table or at each of a batch: what it observes, and the acts that it can make.

Nothing here rests on the other side's private facts, and no act that is made here passes a limit.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from math import nan
from typing import Any, NamedTuple

import numpy as np

from negotiation.core.dialogue import LEAVE, TALK, Act, Terms
from negotiation.game.columns import Column, at, least, negated, rounded, where
from negotiation.game.interests import SLACK
from negotiation.game.issues import BadTerms, valid_terms
from negotiation.game.position import Demands, Package, Position
from negotiation.game.table import Acts, Table

SHARES = {f"offer-{percent}": percent / 100 for percent in (0, 5, 10, 20, 35, 50, 75, 100)}
"""Each offer closes this share of the gap."""
MOVES = (*SHARES, "talk", "leave", "accept")
"""The menu. The one move that is not always legal comes last, so that each keeps its letter."""
_SHARE_OF_A_MOVE = np.array([SHARES.get(move, 0.0) for move in MOVES])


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


def are_the_same(one: Package, other: Package) -> Column:
    same: Column = True
    for name, value in one.items():
        same = same & (value == other[name])
    return same


class Seats:
    """The side that is to move, at each table.

    `last` and `theirs` are the two standing offers, at the tables where one `stands` and one was `heard`.
    `memory` is what an opponent has kept of the game so far.
    """

    stands: Column
    heard: Column
    last: Package
    theirs: Package

    def __init__(self, table: Table, role: str, position: Position, memory: Any = None) -> None:
        self.position, self.memory, self.max_turns = position, memory, table.max_turns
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
    def may_accept(self) -> Column:
        return self.heard & (self.margin >= 0)

    @property
    def legal(self) -> tuple[Column, ...]:
        """Whether each of `MOVES` is legal."""
        return *[True] * (len(MOVES) - 1), self.may_accept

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

    @property
    def talk(self) -> Acts:
        return Acts(self.last)

    @property
    def leave(self) -> Acts:
        return Acts(self.last, leaves=True)

    def accepting(self, wants_to: Column, otherwise: Acts) -> Acts:
        """Takes their offer where it wants to and may. One that was only read is offered back, for them to confirm."""
        read = self.other.standing.read if self.other.standing else False
        return where(wants_to & self.may_accept, Acts(self.theirs, read, negated(read)), otherwise)

    def offering(self, terms: Package) -> Acts:
        """Offers these terms, which must be within its limits. The last word can make no offer, so there it only talks.
        A side that can agree to nothing hears the other out, and leaves."""
        can_agree = self.position.can_agree
        leaves = negated(can_agree) & (self.heard | bool(self.other.turns))
        return Acts(terms, can_agree & (not self.has_the_last_word), leaves=leaves)

    def offer_at(self, gain: Column) -> Acts:
        """An offer of about this gain, which never takes back a concession."""
        return self.offering(self._terms_at(gain))

    def closing(self, share: Column) -> Acts:
        """The offer that closes this share of the gap to the nearer of their offer and the limit."""
        floor = where(self.heard, self.position.floor(self.theirs), 0.0)
        terms = self._terms_at(self.asking - share * (self.asking - floor))
        return self.offering(where(self.stands & (share == 0), self.last, terms))

    def move(self, place: Column) -> Acts:
        """The move at this place of `MOVES`. Where it may not accept, that move holds its last offer, or talks."""
        offer = self.closing(_SHARE_OF_A_MOVE[place] if isinstance(place, np.ndarray) else SHARES.get(MOVES[place], 0))
        talks = (place == MOVES.index("talk")) | ((place == MOVES.index("accept")) & negated(self.stands))
        act = where(talks, self.talk, where(place == MOVES.index("leave"), self.leave, offer))
        return self.accepting(place == MOVES.index("accept"), act)

    def _terms_at(self, gain: Column) -> Package:
        terms = self.position.package(gain, self._demands)
        retreats = self.stands & (self.position.gain(terms) > self.asking)
        return where(retreats & negated(self.heard & are_the_same(terms, self.theirs)), self.last, terms)

    @cached_property
    def _demands(self) -> Demands:
        first = self.theirs
        for each in reversed(self.other.stood):
            first = where(each.offers, each.terms, first)
        return Demands(self.heard, first, self.theirs)


Rule = Callable[[Seats], Acts]
"""A player that needs no model. It makes its acts with the methods of `Seats`, so they are legal."""


class View:
    """The `seats` of a single table, in `Act`s."""

    def __init__(self, table: Table, role: str, position: Position) -> None:
        self.seats = seats = Seats(table, role, position)
        self.position, self.own, self.other, self.turn = position, seats.own, seats.other, seats.turn

    @property
    def theirs(self) -> Terms | None:
        return self.other.offer

    @property
    def figures(self) -> Figures:
        return self.seats.figures

    @property
    def acceptance(self) -> Act | None:
        """How it takes their offer, if it may."""
        return self.seats.accepting(True, self.seats.talk).act if self.seats.may_accept else None

    def act_of(self, move: str) -> Act | None:
        """None where the move is not legal."""
        is_legal = move in MOVES and self.seats.legal[MOVES.index(move)]
        return self.seats.move(MOVES.index(move)).act if is_legal else None

    def menu(self) -> dict[str, Act]:
        return {move: act for move in MOVES if (act := self.act_of(move))}

    def legal(self, act: object) -> Act | None:
        """The act as it may go out, whoever made it up. None if it may not."""
        if not isinstance(act, Act) or not isinstance(act.kind, str):
            return None
        if act.kind in ("talk", "leave"):
            return TALK if act.kind == "talk" else LEAVE
        with suppress(BadTerms):
            if act.kind == "accept":
                named = valid_terms(self.position.issues, act.terms) if act.terms else self.theirs
                return self.acceptance if named == self.theirs else None
            if act.kind == "offer" and self._may_offer(terms := valid_terms(self.position.issues, act.terms)):
                return self.seats.offering(terms).act
        return None

    def _may_offer(self, terms: Terms) -> bool:
        position = self.position
        retreats = self.own.standing and terms != self.theirs and position.gain(terms) > self.seats.asking + SLACK
        return bool(position.allows(terms) and not (position.firm_concessions and retreats))

    @property
    def fallback(self) -> Act:
        """What goes out in place of an illegal act."""
        return self.legal(self.own.standing) or TALK
