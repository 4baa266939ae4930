"""The open tables of some seats as rows of arrays, for players that weigh many packages at each.

A single table becomes one row, so such a player is written for arrays alone.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from negotiation.game.columns import Column, where
from negotiation.game.observation import Observation
from negotiation.game.position import Package, Position
from negotiation.game.table import Acts

Array = np.ndarray[Any, Any]

# So many of each side's latest offers are read, besides its first. A late turn then costs no more than an early one.
_REMEMBERED = 10
# No sum of small whole multiples of these equals another, so a package's code is its own.
_IRRATIONALS = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19])


def code_of(terms: Package) -> Array:
    """A number that is equal for equal packages."""
    return np.asarray(sum(value * factor for value, factor in zip(terms.values(), _IRRATIONALS, strict=False)))


class Offers(NamedTuple):
    """One side's offers, with shape [offer, row]: its first, and then its standing offer after each latest message.

    The two sides' are aligned, so that their offer at a place is the answer to ours. Where none `stands`, the first
    is repeated. `gains` are those of the side that is to move, as shares of its `top`.
    """

    terms: Package
    stands: Array
    gains: Array
    codes: Array


class Rows:
    """The open tables of some `seats`. Its `position` has a column for each row."""

    def __init__(self, seats: Observation) -> None:
        self.seats, self._is_single = seats, type(seats.position.top) is not np.ndarray
        batch = Position.stacked([seats.position]) if self._is_single else seats.position
        sides = [side.stood[-_REMEMBERED:] for side in (seats.own, seats.other)]
        columns = (value for stood in sides for each in stood for value in (each.offers, *each.terms.values()))
        shape = np.broadcast_shapes(*{np.shape(each) for each in (batch.top, seats.is_open, *columns)})
        self._is_open = np.broadcast_to(seats.is_open, shape)
        self.position = batch if self._is_single else batch.of_tables(np.nonzero(self._is_open)[-1])
        # A side that has nothing to gain still needs a scale.
        self.top = np.where(self.position.top > 0, self.position.top, 1.0)
        length = max(1, *map(len, sides))
        self.own, self.theirs = (self._offers(side.stood, length) for side in (seats.own, seats.other))

    def of(self, column: Column) -> Array:
        """A column of the seats, at each row. Any further axes of its own stay in front."""
        spread = np.broadcast_to(column, np.broadcast_shapes(np.shape(column), self._is_open.shape))
        return np.asarray(spread[..., self._is_open])

    def gains(self, terms: Package) -> Array:
        """The gain of some terms as a share of `top`. It is below 0 by as much as they fall short of the limits."""
        return np.asarray(self.position.margin(terms) / self.top)

    def to_columns(self, rows: Array, elsewhere: Column) -> Column:
        """A column of the seats, which has these values at the open tables."""
        if self._is_single:
            return rows.item()
        column = np.broadcast_to(elsewhere, rows.shape[:-1] + self._is_open.shape).astype(rows.dtype)
        column[..., self._is_open] = rows
        return column

    def to_terms(self, packages: Package) -> Package:
        """Terms for the seats, from a package at each row."""
        terms = {}
        for issue in self.seats.position.issues:
            value = self.to_columns(packages[issue.name], self.seats.last[issue.name])
            terms[issue.name] = issue.options[value] if self._is_single and issue.options else value
        return terms

    def _offers(self, stood: Sequence[Any], length: int) -> Offers:
        first = nothing = Acts(self.seats.position.opening)
        # In a batch, each table's first offer may have come at another turn.
        for each in stood[:1] if self._is_single else reversed(stood):
            first = where(each.offers, each, first)
        acts = [first, *[nothing] * (length - len(stood)), *stood[-length:]]
        terms = {}
        for issue in self.seats.position.issues:
            values = [each.terms[issue.name] for each in acts]
            places = list(map(issue.options.index, values)) if self._is_single and issue.options else values
            terms[issue.name] = self._stacked(places, int if issue.options else float)
        stands = self._stacked([each.offers for each in acts], bool)
        terms = {name: np.where(stands, values, values[0]) for name, values in terms.items()}
        return Offers(terms, stands, self.gains(terms), code_of(terms))

    def _stacked(self, columns: Sequence[Column], kind: type) -> Array:
        found: Array = np.empty((len(columns), *self._is_open.shape), kind)
        for place, column in enumerate(columns):
            found[place] = column
        return found[:, self._is_open]
