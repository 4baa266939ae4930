"""The acts that a side can make, at one table or at each of a batch. None passes a limit or breaks a manner."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from negotiation.core.dialogue import Act, Terms
from negotiation.game.belief import Belief
from negotiation.game.candidates import Candidates, best_liked, candidates
from negotiation.game.columns import Column, anywhere, negated, where
from negotiation.game.interests import SLACK
from negotiation.game.issues import BadTerms, valid_terms
from negotiation.game.manners import Bounds, bounds_of
from negotiation.game.observation import Figures, Observation
from negotiation.game.position import Demands, Package, Position
from negotiation.game.rows import Rows
from negotiation.game.table import Acts, Table, are_the_same

SHARES = {f"offer-{percent}": percent / 100 for percent in (0, 5, 10, 20, 35, 50, 75, 100)}
"""Each offer closes this share of the gap."""
MOVES = (*SHARES, "talk", "leave", "accept")
"""The menu. The one move that is not always legal comes last, so that each keeps its letter."""
MENU_VERSION = 2
_SHARE_OF_A_MOVE = np.array([SHARES.get(move, 0.0) for move in MOVES])


class Seats(Observation):
    """The side that is to move, with its acts. `memory` is what an opponent has kept of the game so far."""

    def __init__(self, table: Table, role: str, position: Position, memory: Any = None) -> None:
        super().__init__(table, role, position)
        self.memory = memory

    @cached_property
    def bounds(self) -> Bounds:
        """What its manners allow at this turn."""
        return bounds_of(self, self.position.manners) if self.position.manners else Bounds()

    @property
    def may_accept(self) -> Column:
        may = self.heard & (self.margin >= 0)
        return may & (self.offered >= self.bounds.accept - SLACK) if self.position.manners else may

    @cached_property
    def rows(self) -> Rows:
        return Rows(self)

    @cached_property
    def belief(self) -> Belief:
        return Belief(self.rows)

    @cached_property
    def candidates(self) -> Candidates:
        return candidates(self.rows, self.belief.liking, self.bounds)

    @property
    def legal(self) -> tuple[Column, ...]:
        """Whether each of `MOVES` is legal."""
        return *[True] * (len(MOVES) - 1), self.may_accept

    @property
    def talk(self) -> Acts:
        return self._unless_it_must_accept(Acts(self.last))

    @property
    def leave(self) -> Acts:
        return self._unless_it_must_accept(Acts(self.last, leaves=True))

    def accepting(self, wants_to: Column, otherwise: Acts) -> Acts:
        """Takes their offer where it wants to and may. One that was only read is offered back, for them to confirm."""
        read = self.other.standing.read if self.other.standing else False
        return where(wants_to & self.may_accept, Acts(self.theirs, read, negated(read)), otherwise)

    def offering(self, terms: Package) -> Acts:
        """Offers these terms, which must be within its limits. The last word can make no offer, so there it only talks.
        A side that can agree to nothing hears the other out, and leaves. Manners may hold it to another act."""
        can_agree = self.position.can_agree
        terms = self._within_manners(terms) if self.position.manners else terms
        leaves = negated(can_agree) & (self.heard | bool(self.other.turns))
        return self._unless_it_must_accept(Acts(terms, can_agree & (not self.has_the_last_word), leaves=leaves))

    def offering_one_of(self, packages: Package, chosen: Column) -> Acts:
        """Offers the chosen one of each row's packages, which have shape [package, row]."""
        each_row = np.arange(len(chosen))
        return self.offering(self.rows.to_terms({name: each[chosen, each_row] for name, each in packages.items()}))

    def offer_at(self, gain: Column) -> Acts:
        """An offer of about this gain, which never takes back a concession."""
        return self.offering(self._terms_at(gain))

    def closing(self, share: Column, by_belief: bool = False) -> Acts:
        """The offer that closes this share of the gap to the nearer of their offer and the limit. `by_belief`, it is
        the package that the other side is believed to like best, and otherwise that of a plain rule."""
        floor = where(self.heard, self.position.floor(self.theirs), 0.0)
        terms = self._terms_at(self.asking - share * (self.asking - floor), by_belief)
        return self.offering(where(self.stands & (share == 0), self.last, terms))

    def move(self, place: Column, by_belief: bool = True) -> Acts:
        """The move at this place of `MOVES`. Where it may not accept, that move holds its last offer, or talks."""
        share = _SHARE_OF_A_MOVE[place] if isinstance(place, np.ndarray) else SHARES.get(MOVES[place], 0)
        offer = self.closing(share, by_belief and len(self.position.parts) > 1)
        talks = (place == MOVES.index("talk")) | ((place == MOVES.index("accept")) & negated(self.stands))
        act = where(talks, self.talk, where(place == MOVES.index("leave"), self.leave, offer))
        return self.accepting(place == MOVES.index("accept"), act)

    def _unless_it_must_accept(self, act: Acts) -> Acts:
        return self.accepting(self.bounds.must_accept, act) if self.position.manners else act

    def _within_manners(self, terms: Package) -> Package:
        gain, least = self.position.gain, self.bounds.offer - SLACK
        is_theirs = self.may_accept & are_the_same(terms, self.theirs)
        if anywhere(gives_too_much := (gain(terms) < least) & negated(is_theirs)):
            nearest = self._terms_at(where(gives_too_much, self.bounds.offer, self.asking))
            terms = where(
                gives_too_much,
                where((gain(nearest) >= least) & (self.bounds.offer < self.asking), nearest, self.last),
                terms,
            )
        return where(self.bounds.must_open & negated(is_theirs), self.position.opening, terms)

    def _terms_at(self, gain: Column, by_belief: bool = False) -> Package:
        position = self.position
        terms = position.package(gain, self._demands)
        if by_belief and anywhere(self.is_open):
            rows, gains = self.rows, self.rows.of(gain) / self.rows.top
            best = best_liked(rows, self.belief.liking, gains.reshape(-1, len(rows.top)))
            believed = rows.to_terms({name: values.reshape(gains.shape) for name, values in best.items()})
            is_theirs = self.heard & are_the_same(terms, self.theirs)
            # At its limits there is nothing left to choose.
            terms = where(position.allows(believed) & negated(is_theirs) & (gain > SLACK), believed, terms)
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
            return (self.seats.talk if act.kind == "talk" else self.seats.leave).act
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
        return self.legal(self.own.standing) or self.seats.talk.act
