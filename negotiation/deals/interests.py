"""What one side makes of one issue."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from negotiation.core.dialogue import Fact
from negotiation.deals.issues import LARGEST, Issue, multiple

_SLACK = 1e-9


class Interest(Protocol):
    """A value is within the limit if its worth is at least 0. `opening` and `worst` are the valid values at the two
    ends of what this side would offer, and `span` is the worth of the issue's whole range. Where no valid value is
    within the limit, both are the one that comes nearest."""

    @property
    def issue(self) -> Issue: ...
    @property
    def opening(self) -> Fact: ...
    @property
    def worst(self) -> Fact: ...
    @property
    def span(self) -> float: ...
    @property
    def direction(self) -> int:
        """+1 if more is better, -1 if less is, and 0 for a table of values or a firm requirement."""

    def worth(self, value: Fact) -> float: ...

    def near(self, worth: float) -> Fact:
        """A value to offer, within the limit. Of options, it is the next that is worth no less."""

    def below(self, value: Fact) -> Fact | None:
        """The next option down, where the issue has options and one is left within the limit."""


@dataclass(frozen=True, slots=True)
class Linear:
    """From 0 at the `limit` to 1 at the `best`, and on beyond both."""

    issue: Issue
    best: float
    limit: float
    opening: float
    worst: float
    span: float

    @property
    def direction(self) -> int:
        return 1 if self.best > self.limit else -1

    def worth(self, value: Fact) -> float:
        return (value - self.limit) / (self.best - self.limit)  # type: ignore[operator]

    def near(self, worth: float) -> float:
        if worth <= _SLACK:
            return self.worst
        grain = self.issue.grain
        value = multiple(round((self.limit + worth * (self.best - self.limit)) / grain), grain)
        if self.best > self.limit:
            return max(self.worst, min(self.opening, value))
        return min(self.worst, max(self.opening, value))

    def below(self, value: Fact) -> None:
        return None


@dataclass(frozen=True, slots=True)
class Listed:
    """`ranked` are the options that it would offer, the best first."""

    issue: Issue
    values: Mapping[Fact, float]
    ranked: tuple[Fact, ...]
    direction: int = 0

    @property
    def opening(self) -> Fact:
        return self.ranked[0]

    @property
    def worst(self) -> Fact:
        return self.ranked[-1]

    @property
    def span(self) -> float:
        return max(self.values.values()) - min(self.values.values())

    def worth(self, value: Fact) -> float:
        return self.values[value]

    def near(self, worth: float) -> Fact:
        return next((each for each in reversed(self.ranked) if self.values[each] >= worth - _SLACK), self.opening)

    def below(self, value: Fact) -> Fact | None:
        return next((each for each in self.ranked if self.values[each] < self.values[value]), None)


@dataclass(frozen=True, slots=True)
class Firm:
    """A requirement of exactly one value, which is worth 0. Any other falls short by its distance, as a share of the
    `scale`."""

    issue: Issue
    value: float
    opening: float
    scale: float

    span = 0.0
    direction = 0

    @property
    def worst(self) -> float:
        return self.opening

    def worth(self, value: Fact) -> float:
        return -abs(float(value) - self.value) / self.scale

    def near(self, worth: float) -> float:
        return self.opening

    def below(self, value: Fact) -> None:
        return None


def firm(issue: Issue, value: float) -> Firm:
    options = [float(each) for each in issue.options]
    nearest = min(options, key=lambda each: abs(each - value)) if options else issue.nearest_valid(value, 1)
    low, high = issue.ends
    return Firm(issue, value, nearest, (high - low if max(high, -low) < LARGEST else abs(value)) or 1.0)


def listed(issue: Issue, values: Mapping[Fact, float], direction: int = 0) -> Listed:
    ranked = sorted((each for each in issue.options if values[each] >= 0), key=lambda each: -values[each])
    return Listed(issue, values, tuple(ranked or [max(issue.options, key=values.__getitem__)]), direction)


def linear(issue: Issue, best: float, limit: float, span: float | None = None) -> Interest:
    """`span` is the width of the range that both sides know of. By default it is the issue's own or, where that has
    no ends, twice the way from best to limit."""
    if best == limit:
        return firm(issue, limit)
    upwards, width = 1 if best > limit else -1, abs(best - limit)
    if issue.options:
        return listed(issue, {each: (float(each) - limit) / (best - limit) for each in issue.options}, upwards)
    worst, opening = issue.nearest_valid(limit, upwards), issue.nearest_valid(best, -upwards)
    if span is None:
        span = issue.high - issue.low if max(issue.high, -issue.low) < LARGEST else 2 * width
    return Linear(issue, best, limit, opening if upwards * (opening - worst) > 0 else worst, worst, span / width)
