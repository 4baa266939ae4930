"""A dialogue against a coded opponent, without its words: thousands a second, for tuning and for search."""

from typing import NamedTuple

from negotiation.core.dialogue import Act, Dialogue
from negotiation.deals.menu import Rule, View, view_of
from negotiation.deals.position import Position
from negotiation.deals.room import Room
from negotiation.deals.table import Table


class Bout(NamedTuple):
    """It is always the turn of `role`, unless the table is closed."""

    table: Table
    role: str
    position: Position
    opponent: Rule
    their_position: Position
    room: Room
    opening: Dialogue | None = None

    @property
    def view(self) -> View:
        return view_of(self.table, self.role, self.position)

    @property
    def reward(self) -> float:
        """`se`, and 0 where no deal exists."""
        return self.room.efficiency(self.table.terms) or 0.0

    def after(self, act: Act) -> "Bout":
        """With the opponent's answer."""
        table = self.table.after(self.role, act)
        if table.status == "open":
            other = table.other(self.role)
            table = table.after(other, self.opponent(view_of(table, other, self.their_position)))
        return Bout(table, *self[1:])

    def played_out(self, rule: Rule) -> "Bout":
        bout = self
        while bout.table.status == "open":
            bout = bout.after(rule(bout.view))
        return bout
