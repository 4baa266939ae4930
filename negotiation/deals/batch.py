"""Many tables on one number, as arrays. `Seats` does for all of them what a `View` does for one, to the last bit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from negotiation.core.dialogue import Act
from negotiation.deals.interests import Linear
from negotiation.deals.menu import View
from negotiation.deals.position import SLACK, Position

Array = np.ndarray[Any, Any]
"""Its last axis runs over the tables, and any before it over ways to play them. NaN stands for no offer."""

# Within these, a whole count of grains divided by the denominator is the float that `issues.multiple` gives.
_MOST_DIGITS, _FINEST = 1e14, 10**6


class Acts(NamedTuple):
    """A side that does none of the three talks."""

    offer: Array
    accepts: Array | bool = False
    leaves: Array | bool = False

    @classmethod
    def of(cls, acts: Sequence[Act]) -> "Acts":
        """A row for each act, which is made at every table."""
        offers = [number_in(act.terms if act.kind == "offer" else None) for act in acts]
        kinds = np.array([act.kind for act in acts])[:, None]
        return cls(np.array(offers)[:, None], kinds == "accept", kinds == "leave")


def number_in(terms: Any) -> float:
    return float(next(iter(terms.values()))) if terms else np.nan


@cache
def _grain(grain: float) -> tuple[int, int]:
    return Fraction(f"{grain:.15g}").as_integer_ratio()


def is_on_one_number(position: Position) -> bool:
    if len(position.parts) > 1 or position.no_deal or not isinstance(interest := position.parts[0][1], Linear):
        return False
    denominator = _grain(interest.issue.grain)[1]
    digits = denominator * max(abs(interest.best), abs(interest.limit))
    return position.can_agree and denominator <= _FINEST and digits < _MOST_DIGITS


class Scales(NamedTuple):
    """The positions."""

    best: Array
    limit: Array
    opening: Array
    worst: Array
    grain: Array
    numerator: Array
    denominator: Array
    top: Array
    span: Array

    @classmethod
    def of(cls, positions: Sequence[Position]) -> "Scales":
        def row(position: Position) -> tuple[float, ...]:
            each = position.parts[0][1]
            assert isinstance(each, Linear)
            ends, grain = (each.best, each.limit, each.opening, each.worst), each.issue.grain
            return *ends, grain, *_grain(grain), position.top, position.span

        return cls(*np.array(list(map(row, positions)), dtype=float).T.copy())

    def gain(self, value: Array) -> Array:
        return np.asarray((value - self.limit) / (self.best - self.limit))

    def margin(self, value: Array) -> Array:
        return np.where((gain := self.gain(value)) < 0, gain - SLACK, gain)

    def near(self, gain: Array) -> Array:
        count = np.rint((self.limit + gain * (self.best - self.limit)) / self.grain)
        low, high = np.minimum(self.worst, self.opening), np.maximum(self.worst, self.opening)
        value = np.minimum(high, np.maximum(low, count * self.numerator / self.denominator))
        return np.where(gain <= SLACK, self.worst, value)


@dataclass(frozen=True)
class Seats:
    """One side of each table, at its `turn`. `before` is where the other side stood before it last spoke."""

    scales: Scales
    own: Array
    theirs: Array
    before: Array
    turn: int
    max_turns: int

    @classmethod
    def of(cls, views: Sequence[View]) -> Self:
        """They are all at the same turn."""
        stood = [(view.own.offer, view.theirs, *(view.other.stood[-2:-1] or [None])) for view in views]
        own, theirs, before = np.array([list(map(number_in, each)) for each in stood]).T.copy()
        return cls(Scales.of([view.position for view in views]), own, theirs, before, views[0].turn, views[0].max_turns)

    def hearing(self, offer: Array, turn: int) -> Self:
        return replace(self, theirs=np.where(np.isnan(offer), self.theirs, offer), before=self.theirs, turn=turn)

    def saying(self, offer: Array) -> Self:
        return replace(self, own=np.where(np.isnan(offer), self.own, offer))

    @cached_property
    def stands(self) -> Array:
        return np.asarray(~np.isnan(self.own))

    @cached_property
    def asking(self) -> Array:
        return np.where(self.stands, self.scales.gain(self.own), self.scales.top)

    @cached_property
    def offered(self) -> Array:
        """The gain of their offer."""
        return self.scales.gain(self.theirs)

    def offer_at(self, gain: Array) -> Array:
        value = self.scales.near(gain)
        is_theirs = (self.offered >= np.maximum(0.0, gain - SLACK)) | (
            self.offered >= (worth := self.scales.gain(value))
        )
        return np.where(is_theirs, self.theirs, np.where(self.stands & (worth > self.asking), self.own, value))

    def closing(self, share: Array | float) -> Array:
        offer = self.offer_at(self.asking - share * (self.asking - np.fmax(0.0, self.offered)))
        return np.where(self.stands & (share == 0), self.own, offer)


@runtime_checkable
class BatchRule(Protocol):
    """A rule that can also move at many tables at once."""

    def __call__(self, view: View) -> Act: ...

    def at_once(self, seats: Seats) -> Acts: ...
