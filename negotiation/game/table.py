"""The table: each side's standing offer, and whether there is a deal. It is a pure function of the acts."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from negotiation.core.dialogue import LEAVE, TALK, Act, Dialogue
from negotiation.game.columns import Column, anywhere, negated, where
from negotiation.game.position import Package

Status = Literal["open", "agreed", "left", "expired"]


class Acts(NamedTuple):
    """An act at each table, as columns. Where it neither offers, accepts nor leaves, it talks. Its `terms` are valid
    everywhere, and mean something only where it offers or accepts."""

    terms: Package
    offers: Column = False
    accepts: Column = False
    leaves: Column = False
    read: Column = False
    withdraws: bool = False

    @property
    def act(self) -> Act:
        """The act at a single table."""
        if self.offers or self.accepts:
            return Act("offer" if self.offers else "accept", self.terms)
        return LEAVE if self.leaves else TALK


def are_the_same(one: Package, other: Package) -> Column:
    same: Column = True
    for name, value in one.items():
        same = same & (value == other[name])
    return same


Said = tuple[str, Any, bool]
"""A message as the rules see it: its speaker, its `Act` or a batch's `Acts`, and whether it is a turn."""


class Side(NamedTuple):
    """One side's part of the table. `turns` are its acts after the opening. `stood` holds its standing offer after each
    of its messages, from its first offer on, so a message that only talks repeats it. In a batch, an offer stands at
    the tables where it `offers`."""

    turns: tuple[Any, ...] = ()
    stood: tuple[Any, ...] = ()

    @property
    def standing(self) -> Any:
        return self.stood[-1] if self.stood else None

    @property
    def offer(self) -> Package | None:
        return self.stood[-1].terms if self.stood else None


class Table(NamedTuple):
    """One table, or a batch whose tables have all had the same speakers in the same order.

    Each side has `max_turns`. The reply to the last of them is the last word, after which nothing stands. Where a
    role is named for the `last_word`, it is that role's, even if that is one move more. Where that move offers
    back terms that were only read, the other side may still confirm them. `last` took the latest turn.
    These are tuples and not dataclasses, since a search makes millions.
    """

    sides: Mapping[str, Side]
    max_turns: int
    last_word: str | None = None
    is_open: Column = True
    agreed: Column = False
    left: Column = False
    terms: Package | None = None
    last: str | None = None

    @classmethod
    def empty(cls, roles: Iterable[str], max_turns: int, last_word: str | None = None) -> "Table":
        return cls(dict.fromkeys(roles, Side()), max_turns, last_word)

    @property
    def status(self) -> Status:
        """That of a single table."""
        return "open" if self.is_open else "agreed" if self.agreed else "left" if self.left else "expired"

    def other(self, role: str) -> str:
        first, second = self.sides
        return second if role == first else first

    def is_last_word(self, role: str) -> bool:
        """Whether this role's next move ends the game."""
        if self.last_word in (None, role):
            return len(self.sides[self.other(role)].turns) >= self.max_turns
        return self.last == self.last_word and len(self.sides[role].turns) >= self.max_turns

    def after(self, role: str, act: Act | Acts, is_turn: bool = True) -> "Table":
        """The table after an act. One of the opening binds like any other, and is no turn. Nor is a second message
        running. In a batch, a table that has closed keeps its ending while the others play on."""
        if not anywhere(self.is_open):
            return self
        own, theirs = self.sides[role], self.sides[self.other(role)].standing
        standing = None if act.withdraws else own.standing
        if anywhere(act.offers):
            standing = where(act.offers, act, standing) if standing else act
        turns = (*(own.turns[:-1] if role == self.last else own.turns), act) if is_turn else own.turns
        sides = {**self.sides, role: Side(turns, (*own.stood, standing) if standing else ())}
        # A reading can be wrong, so no deal closes on one.
        closes = self.is_open & act.accepts & theirs.offers & negated(theirs.read) if theirs else False
        terms = where(closes, theirs.terms, self.terms or theirs.terms) if anywhere(closes) else self.terms
        leaves, ends = self.is_open & act.leaves, self.is_last_word(role)
        if ends and role == self.last_word and theirs and anywhere(act.offers):
            ends = negated(act.offers & theirs.read & are_the_same(act.terms, theirs.terms))
        is_open = self.is_open & negated(closes | leaves | ends)
        agreed, left = self.agreed | closes, self.left | leaves
        return Table(sides, self.max_turns, self.last_word, is_open, agreed, left, terms, role if is_turn else None)

    def after_all(self, said: Iterable[Said]) -> "Table":
        """An empty table after a dialogue's acts. A turn asks for this several times, so the latest dialogue's tables
        are kept, one after each act, for another that starts with it or is the start of it."""
        acts, rules = list(said), (*self.sides, self.max_turns, self.last_word)
        earlier, tables = _LATEST.get(rules, ([], [self]))
        shared = min(len(acts), len(earlier))
        tables = tables[: shared + 1] if acts[:shared] == earlier[:shared] else [self]
        for each in acts[len(tables) - 1 :]:
            tables.append(tables[-1].after(*each))
        _LATEST[rules] = acts, tables
        return tables[-1]


_LATEST: dict[object, tuple[list[Said], list[Table]]] = {}


def said_in(dialogue: Dialogue, free: int) -> Iterator[Said]:
    """A dialogue's messages, of which the first `free` are no turns. One without an act only talks."""
    return ((each.speaker, each.act or TALK, place >= free) for place, each in enumerate(dialogue.messages))
