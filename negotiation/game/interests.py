"""What one side makes of one issue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any, Protocol

import numpy as np

from negotiation.core.dialogue import Fact
from negotiation.game.columns import Column, least, most, rounded, stacked, where
from negotiation.game.issues import LARGEST, Issue

SLACK = 1e-9
"""Gains that differ by less are equal. The limit on each issue is held exactly."""


class Interest(Protocol):
    """What each value of an issue is worth to one side. A value is within the limit if its worth is at least 0.

    `opening` and `worst` are the valid values at the two ends of what this side would offer, and `span` is the worth
    of the issue's whole range. Where no valid value is within the limit, both are the one that comes nearest.
    """

    @property
    def issue(self) -> Issue: ...
    @property
    def opening(self) -> Column: ...
    @property
    def worst(self) -> Column: ...
    @property
    def span(self) -> Column: ...
    @property
    def direction(self) -> int:
        """+1 if more is better, -1 if less is, and 0 for a table of values or an exact requirement."""

    def worth(self, value: Column) -> Column: ...

    def near(self, worth: Column) -> Column:
        """A value to offer, within the limit. Of options, it is the next that is worth no less."""

    def below(self, value: Column) -> Column:
        """The next option down within the limit, or else the same value."""


@dataclass(frozen=True, slots=True)
class Linear:
    """A worth from 0 at the `limit` to 1 at the `best`, and on beyond both. The issue's grain is also kept as a
    fraction, so that three grains of 0.1 are the 0.3 that someone would have typed."""

    issue: Issue
    best: Column
    limit: Column
    opening: Column
    worst: Column
    span: Column
    grain: Column
    numerator: Column
    denominator: Column

    @property
    def direction(self) -> int:
        return 1 if self.best > self.limit else -1

    def worth(self, value: Column) -> Column:
        return (value - self.limit) / (self.best - self.limit)

    def near(self, worth: Column) -> Column:
        count = rounded((self.limit + worth * (self.best - self.limit)) / self.grain)
        low, high = least(self.worst, self.opening), most(self.worst, self.opening)
        return where(worth <= SLACK, self.worst, least(high, most(low, count * self.numerator / self.denominator)))

    def below(self, value: Column) -> Column:
        return value


@dataclass(frozen=True, slots=True)
class Listed:
    """A worth for each option. `ladder` holds the options that it would offer with their worths, the best first."""

    issue: Issue
    values: "Mapping[Fact, float] | _ByPlace"
    ladder: tuple[tuple[Column, Column], ...]
    span: Column
    direction: int = 0

    @property
    def opening(self) -> Column:
        return self.ladder[0][0]

    @property
    def worst(self) -> Column:
        return self.ladder[-1][0]

    def worth(self, value: Column) -> Column:
        return self.values[value]

    def near(self, worth: Column) -> Column:
        value, enough = self.opening, worth - SLACK
        for option, its_worth in self.ladder[1:]:
            value = where(its_worth >= enough, option, value)
        return value

    def below(self, value: Column) -> Column:
        worth = self.values[value]
        for option, its_worth in reversed(self.ladder):
            value = where(its_worth < worth, option, value)
        return value


@dataclass(frozen=True, slots=True)
class Firm:
    """A requirement with no range to concede in. Its `value` is worth 0, and so is any beyond it in the `direction`.
    Any other falls short by its distance, as a share of the `scale`. A direction of 0 requires exactly the value."""

    issue: Issue
    value: Column
    opening: Column
    scale: Column
    direction: Column

    span = 0.0

    @property
    def worst(self) -> Column:
        return self.opening

    def worth(self, value: Column) -> Column:
        gap = value - self.value
        return -abs(gap) / self.scale * (self.direction * gap <= 0)

    def near(self, worth: Column) -> Column:
        return self.opening

    def below(self, value: Column) -> Column:
        return value


def firm(issue: Issue, value: float, direction: int = 0) -> Firm:
    """A firm requirement, which opens at the nearest valid value that meets it, if there is one."""
    options = [float(each) for each in issue.options] or [issue.nearest_valid(value, direction or 1)]
    nearest = min(options, key=lambda each: (direction * (each - value) < 0, abs(each - value)))
    low, high = issue.ends
    return Firm(issue, value, nearest, (high - low if max(high, -low) < LARGEST else abs(value)) or 1.0, direction)


def listed(issue: Issue, values: Mapping[Fact, float], direction: int = 0) -> Listed:
    ranked = sorted((each for each in issue.options if values[each] >= 0), key=lambda each: -values[each])
    ladder = tuple((each, values[each]) for each in ranked or [max(issue.options, key=values.__getitem__)])
    return Listed(issue, values, ladder, max(values.values()) - min(values.values()), direction)


def linear(issue: Issue, best: float, limit: float, span: float | None = None) -> Interest:
    """An interest that rises evenly from the limit to the best value.

    `span` is the width of the range that both sides know of. By default it is the issue's own or, where that has
    no ends, twice the way from best to limit.
    """
    if best == limit:
        return firm(issue, limit)
    upwards, width = 1 if best > limit else -1, abs(best - limit)
    if issue.options:
        return listed(issue, {each: (float(each) - limit) / (best - limit) for each in issue.options}, upwards)
    worst, opening = issue.nearest_valid(limit, upwards), issue.nearest_valid(best, -upwards)
    if span is None:
        span = issue.high - issue.low if max(issue.high, -issue.low) < LARGEST else 2 * width
    opening = opening if upwards * (opening - worst) > 0 else worst
    return Linear(issue, best, limit, opening, worst, span / width, issue.grain, *_as_a_fraction(issue.grain))


@cache
def _as_a_fraction(grain: float) -> tuple[float, float]:
    numerator, denominator = Fraction(f"{grain:.15g}").as_integer_ratio()
    return float(numerator), float(denominator)


class _ByPlace:
    """The worths of a batch's options. There an option's value is its place among the issue's options.
    Each table's worths begin at its place of `starts`."""

    def __init__(self, worths: Column, starts: Column) -> None:
        self._worths, self._starts = worths, starts

    @classmethod
    def of(cls, rows: Sequence[Sequence[float]]) -> "_ByPlace":
        width = max(map(len, rows))
        worths = np.array([[*row, *[-np.inf] * (width - len(row))] for row in rows]).ravel()
        return cls(worths, width * np.arange(len(rows)))

    def __getitem__(self, places: Column) -> Any:
        return self._worths.take(self._starts + places)

    def take(self, tables: Column) -> "_ByPlace":
        return _ByPlace(self._worths, self._starts.take(tables))


def stacked_interests(interests: Sequence[Interest]) -> Interest:
    """One issue at each table of a batch. The interests are of one class, unless the issue has options."""
    issue = interests[0].issue
    if not issue.options:
        return stacked([replace(each, issue=issue) for each in interests])  # type: ignore[type-var]
    ladders = [
        each.ladder if isinstance(each, Listed) else [(each.opening, each.worth(each.opening))] for each in interests
    ]
    rungs = []
    for rank in range(max(map(len, ladders))):
        # A shorter ladder repeats its last rung.
        options, worths = zip(*(ladder[min(rank, len(ladder) - 1)] for ladder in ladders), strict=True)
        places = [each.issue.options.index(option) for each, option in zip(interests, options, strict=True)]
        rungs.append((np.array(places), np.array(worths)))
    values = _ByPlace.of([list(map(each.worth, each.issue.options)) for each in interests])
    return Listed(issue, values, tuple(rungs), np.array([each.span for each in interests]))
