"""The table: each side's standing offer, and whether there is a deal. It is a pure function of the acts."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from negotiation.core.dialogue import TALK, Act, Dialogue, Terms

Status = Literal["open", "agreed", "left", "expired"]


class Side(NamedTuple):
    """`turns` are its acts after the opening. `stood` holds its standing terms after each of its messages, from its
    first offer on, so a message that only talks repeats them."""

    standing: Act | None = None
    turns: tuple[Act, ...] = ()
    stood: tuple[Terms, ...] = ()

    @property
    def offer(self) -> Terms | None:
        return self.standing.terms if self.standing else None


class Table(NamedTuple):
    """Tuples and not dataclasses, since a search makes millions. `last` is the role that took the latest turn."""

    sides: Mapping[str, Side]
    max_turns: int
    status: Status = "open"
    terms: Terms | None = None
    last: str | None = None

    def other(self, role: str) -> str:
        first, second = self.sides
        return second if role == first else first

    def after(self, role: str, act: Act, opening: bool = False) -> "Table":
        """An act of the `opening` binds like any other, and counts as no turn. So does a second message running."""
        if self.status != "open":
            return self
        other_role = self.other(role)
        own, other = self.sides[role], self.sides[other_role]
        standing = act if act.kind == "offer" else None if act.withdraws else own.standing
        turns = own.turns if opening else (*(own.turns[:-1] if role == self.last else own.turns), act)
        stood = (*own.stood, standing.terms) if standing else ()
        sides = {**self.sides, role: Side(standing, turns, stood)}
        # A reading can be wrong, so no deal closes on one.
        if act.kind == "accept" and other.standing and not other.standing.read:
            return Table(sides, self.max_turns, "agreed", other.standing.terms, role)
        status: Status = "left" if act.kind == "leave" else "expired" if len(other.turns) >= self.max_turns else "open"
        return Table(sides, self.max_turns, status, None, None if opening else role)


def empty_table(roles: Iterable[str], max_turns: int) -> Table:
    return Table(dict.fromkeys(roles, Side()), max_turns)


def table_of(dialogue: Dialogue, roles: Iterable[str], max_turns: int) -> Table:
    """A message without an act changes nothing."""
    table = empty_table(roles, max_turns)
    for place, message in enumerate(dialogue.messages):
        table = table.after(message.speaker, message.act or TALK, place < dialogue.opening)
    return table
