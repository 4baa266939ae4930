"""One table as a decider sees it: the menu of moves, and the check that every act passes before it goes out."""

from contextlib import suppress

from negotiation.core.dialogue import LEAVE, TALK, Act, Terms
from negotiation.game.interests import SLACK
from negotiation.game.issues import BadTerms, valid_terms
from negotiation.game.position import Position
from negotiation.game.seats import MOVES, Figures, Seats
from negotiation.game.table import Table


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
