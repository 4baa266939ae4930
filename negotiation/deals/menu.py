"""What a side sees of the table when it is to move: its legal moves, and the check that every act passes."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from negotiation.core.dialogue import LEAVE, TALK, Act, Terms
from negotiation.deals.issues import BadTerms, valid_terms
from negotiation.deals.position import SLACK, Position
from negotiation.deals.table import Side, Table

SHARES = {f"offer-{percent}": percent / 100 for percent in (0, 5, 10, 20, 35, 50, 75, 100)}
"""Each offer closes this share of the gap."""
MOVES = (*SHARES, "talk", "leave", "accept")
"""The one move that is not always legal comes last, so that each keeps its letter."""


class Figures(NamedTuple):
    """What a decider cannot work out. Distances are shares of the whole range, from the decider's own limit, and above
    0 within it. `moves` are the other side's concessions, the latest first."""

    turn: int
    max_turns: int
    room: float
    own: float | None
    conceded: float
    theirs: float | None
    moves: tuple[float, ...]


class View(NamedTuple):
    position: Position
    own: Side
    other: Side
    max_turns: int

    @property
    def turn(self) -> int:
        return min(len(self.own.turns) + 1, self.max_turns)

    @property
    def theirs(self) -> Terms | None:
        return self.other.offer

    @property
    def asking(self) -> float:
        """The gain of its last offer, or of the furthest sensible opening."""
        return self.position.gain(self.own.standing.terms) if self.own.standing else self.position.top

    @property
    def acceptance(self) -> Act | None:
        """How it takes their offer, if it may. One that was only read is offered back, for them to confirm."""
        standing = self.other.standing
        if standing is None or not self.position.allows(standing.terms):
            return None
        return Act("offer" if standing.read else "accept", standing.terms)

    def offer_at(self, gain: float) -> Act:
        """An offer of about this gain, which never takes back a concession. A side that can agree to nothing hears the
        other out, and leaves."""
        position, last = self.position, self.own.standing
        if not position.can_agree:
            return LEAVE if self.theirs or self.other.turns else TALK
        terms = position.package(gain, self.other.stood)
        if last and terms != self.theirs and position.gain(terms) > position.gain(last.terms):
            return last
        return Act("offer", terms)

    def closing(self, share: float) -> Act:
        """The offer that closes this share of the gap to the nearer of their offer and the limit."""
        asking, floor = self.asking, self.position.floor(self.theirs)
        if self.own.standing and not share:
            return self.own.standing
        return self.offer_at(asking - share * (asking - floor))

    def act_of(self, move: str) -> Act | None:
        """None where the move is not legal."""
        if move in SHARES:
            return self.closing(SHARES[move])
        return self.acceptance if move == "accept" else {"talk": TALK, "leave": LEAVE}.get(move)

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
                return Act("offer", terms)
        return None

    def _may_offer(self, terms: Terms) -> bool:
        position = self.position
        retreats = self.own.standing and terms != self.theirs and position.gain(terms) > self.asking + SLACK
        return position.allows(terms) and not (position.firm_concessions and retreats)

    @property
    def fallback(self) -> Act:
        """What goes out in place of an illegal act."""
        return self.legal(self.own.standing) or TALK

    @property
    def figures(self) -> Figures:
        position, span = self.position, self.position.span
        own, theirs = ([position.gain(each) / span for each in side.stood] for side in (self.own, self.other))
        return Figures(
            self.turn,
            self.max_turns,
            position.top / span,
            own[-1] if own else None,
            own[-2] - own[-1] if len(own) > 1 else 0.0,
            position.margin(self.other.stood[-1]) / span if theirs else None,
            tuple(theirs[place] - theirs[place - 1] for place in range(len(theirs) - 1, 0, -1)),
        )


Rule = Callable[[View], Act]
"""A player that needs no model. Its acts are legal."""


def view_of(table: Table, role: str, position: Position) -> View:
    return View(position, table.sides[role], table.sides[table.other(role)], table.max_turns)
