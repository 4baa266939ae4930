"""One side's limits, what terms are worth to it, and which terms of a given worth it offers."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from negotiation.core.errors import UserError
from negotiation.game.columns import Column, anywhere, least, most, negated, picked, stacked, where
from negotiation.game.interests import SLACK, Interest, Linear, stacked_interests

Package = Mapping[str, Column]
"""Terms, as a column for each issue."""

# How much less an issue is taken to matter to the other side once it has given way on it wholly.
_LESS_ONCE_CONCEDED = 0.8
_FEW_PACKAGES = 36


class Demands(NamedTuple):
    """The other side's `first` and `latest` offers, at the tables where it `has` one."""

    has: Column
    first: Package
    latest: Package


@dataclass(frozen=True)
class Manners:
    """One side's manners. A manner that is switched off has a `reach` of 1, or no end to its count."""

    reach: Column = 2.0
    """The first offer is at most so many times as far from the present terms as the target is."""
    counters: Column = 1
    """How often it may counter an offer that is as good as its target."""
    concessions: Column = 2
    """How many concessions it may make with none in return."""
    takes_the_last_offer: Column = True
    target: Column = 0.0
    """The gain of its targets."""
    opens: Column = False
    """Whether its first offer must be its position's opening."""


class _Way(NamedTuple):
    """An issue on which a side can give way, at the tables where it `can`, as far as `furthest`."""

    name: str
    interest: Interest
    weight: Column
    can: Column
    furthest: Column
    cost: Column


class Position:
    """One side's interests in all the issues.

    A *gain* is the weighted mean of the issues' worths, less `no_deal`. `top` is the gain of the furthest sensible
    `opening`, and `span` the distance in gain across the issues' whole ranges. With `firm_concessions`, no offer may
    ask for more than the one before. A side that has no terms within its limits has `can_agree` false.
    `sizes` holds each issue's number of options.
    """

    manners: Manners | None = None
    prior: Callable[[], Any]
    """Gives a player's `Prior`, its guesses at the other side. They are slow to draw, and most rules never ask."""

    def __init__(
        self, weighted: Sequence[tuple[Interest, float]], no_deal: float = 0.0, firm_concessions: bool = False
    ) -> None:
        """Takes each interest with its weight. `no_deal` is on the scale of the weights as they are given."""
        if not (total := sum(weight for _, weight in weighted)):
            raise UserError("its weights are all 0")
        self.issues, self.firm_concessions = [interest.issue for interest, _ in weighted], firm_concessions
        self.is_on_one_number = len(weighted) == 1 and not no_deal and not self.issues[0].options
        self.has_a_fine_scale = any(isinstance(interest, Linear) for interest, _ in weighted)
        self.sizes: Sequence[Column] = tuple(len(issue.options) for issue in self.issues)
        self.has_few_packages = 0 < prod(self.sizes) <= _FEW_PACKAGES
        self._hold([(interest.issue.name, interest, weight / total) for interest, weight in weighted], no_deal / total)

    def _hold(self, parts: Sequence[tuple[str, Interest, Column]], no_deal: Column) -> None:
        self.parts, self.no_deal = parts, no_deal
        self.opening: Package = {name: interest.opening for name, interest, _ in parts}
        self.top, self.can_agree = self.gain(self.opening), self.allows(self.opening)
        span = sum(weight * interest.span for _, interest, weight in parts)
        self.span: Column = where(span == 0, 1.0, span)

    def having(self, parts: Sequence[tuple[str, Interest, Column]], manners: Manners) -> "Position":
        """The same position with other openings, and with manners."""
        changed = copy(self)
        changed.manners = manners
        changed._hold(parts, self.no_deal)
        return changed

    def guessing(self, prior: Callable[[], Any]) -> "Position":
        """The same position, for a player with these guesses at the other side."""
        changed = copy(self)
        changed.prior = prior
        return changed

    @classmethod
    def stacked(cls, positions: Sequence["Position"]) -> "Position":
        """The positions of a batch, which are all of one `form`."""
        batch, parts = copy(positions[0]), []
        for own in zip(*(each.parts for each in positions), strict=True):
            names, interests, weights = zip(*own, strict=True)
            parts.append((names[0], stacked_interests(interests), np.array(weights)))
        batch.sizes = tuple(np.array([each.sizes for each in positions]).T)
        batch._hold(parts, np.array([each.no_deal for each in positions]))
        batch.manners = stacked([each.manners for each in positions])
        batch.prior = cache(lambda: stacked([each.prior() for each in positions]))
        return batch

    def of_tables(self, tables: Column) -> "Position":
        """The positions at some tables of a batch. This is far cheaper than stacking them anew."""
        batch = copy(self)
        batch.sizes, batch.manners = picked((self.sizes, self.manners), tables)
        batch.prior = lambda: self.prior().take(tables)
        batch._hold(picked(tuple(self.parts), tables), self.no_deal[tables])
        return batch

    @property
    def form(self) -> tuple[object, ...]:
        """What positions must share to be in one batch."""
        kinds = (bool(each.issue.options) or type(each) for _, each, _ in self.parts)
        return self.is_on_one_number, self.has_few_packages, self.manners is None, *kinds

    @property
    def directions(self) -> dict[str, int]:
        """For each issue whose interest is linear: +1 if more is better, and -1 if less is."""
        return {name: interest.direction for name, interest, _ in self.parts if interest.direction}

    def gain(self, terms: Package) -> Column:
        gain = -self.no_deal
        for name, interest, weight in self.parts:
            gain = gain + weight * interest.worth(terms[name])
        return gain

    def margin(self, terms: Package) -> Column:
        """How far the terms are within the limits: their gain, or below 0 by as much as they fall short."""
        gain, short = -self.no_deal, 0.0
        for name, interest, weight in self.parts:
            worth = interest.worth(terms[name])
            gain = gain + weight * worth
            # A limit is hard even on an issue of no weight.
            short = short + (worth < 0) * (weight * worth - SLACK)
        return where(short < 0, least(gain, short), where((gain < 0) & (gain >= -SLACK), 0.0, gain))

    def allows(self, terms: Package) -> Column:
        return self.margin(terms) >= 0

    def floor(self, theirs: Package) -> Column:
        """The gain at the nearer of their offer and the limits."""
        worths = (weight * most(0.0, interest.worth(theirs[name])) for name, interest, weight in self.parts)
        return most(0.0, sum(worths) - self.no_deal)

    def package(self, gain: Column, theirs: Demands | None = None) -> Package:
        """Terms within the limits and of about this gain, which the other side seems to like best, going by its offers.
        It is never given more on an issue than it now asks for."""
        has, first, latest = theirs or (False, self.opening, self.opening)
        if self.is_on_one_number:
            name, interest, _ = self.parts[0]
            value, asked = interest.near(gain), latest[name]
            terms: Package = {name: where(has & (interest.worth(asked) > interest.worth(value)), asked, value)}
        else:
            terms = self._traded(most(0.0, gain), Demands(has, first, latest))
        return where(has & (self.margin(latest) >= most(0.0, gain - SLACK)), latest, terms)

    def _traded(self, gain: Column, theirs: Demands) -> Package:
        """From the opening, it gives way on the issues in turn, those first that please them at the least cost."""
        terms, ways = dict(self.opening), []
        for name, interest, weight in self.parts:
            asked, at_first = (where(theirs.has, each[name], interest.worst) for each in (theirs.latest, theirs.first))
            top, now = interest.worth(interest.opening), interest.worth(asked)
            furthest = where(now >= 0, asked, interest.worst)
            can = (weight != 0) & (interest.worth(furthest) < top)
            terms[name] = where(can, terms[name], furthest)
            if anywhere(can):
                # They are taken to care alike for each issue at first.
                start = least(interest.worth(at_first), now)
                conceded = where(can, _LESS_ONCE_CONCEDED * (now - start), 0.0) / where(can, top - start, 1.0)
                cost = weight * ((top - start) / (1 - conceded))
                ways.append(_Way(name, interest, where(can, weight, 1.0), can, furthest, cost))
        ways, spare = _cheapest_first(ways), self.gain(terms) - gain
        for name, interest, weight, can, furthest, _ in ways:
            before = interest.worth(terms[name])
            value = interest.near(before - spare / weight)
            value = where(interest.worth(furthest) > interest.worth(value), furthest, value)
            loss = weight * (before - interest.worth(value))
            # Rounding must not take it below no_deal.
            gives = can & (loss > 0) & (loss <= spare + gain + SLACK)
            terms[name], spare = where(gives, value, terms[name]), spare - gives * loss
        # Where only whole options are left, one more may come nearer.
        for name, interest, weight, can, furthest, _ in (each for each in ways if each.interest.issue.options):
            worth = interest.worth(lower := interest.below(terms[name]))
            loss = weight * (interest.worth(terms[name]) - worth)
            gives = can & (worth >= interest.worth(furthest)) & (loss < 2 * spare) & (loss <= spare + gain)
            terms[name], spare = where(gives, lower, terms[name]), spare - gives * loss
        return where(self.allows(terms), terms, dict(self.opening))


def _cheapest_first(ways: Sequence[_Way]) -> list[_Way]:
    """The issues in the order of their cost. That differs by table, so an issue comes once for each of its ranks."""
    ranks: list[Column] = [0] * len(ways)
    for later, way in enumerate(ways):
        for earlier in range(later):
            overtakes = way.cost < ways[earlier].cost
            ranks[earlier], ranks[later] = ranks[earlier] + overtakes, ranks[later] + negated(overtakes)
    return [
        way._replace(can=can)
        for rank in range(len(ways))
        for way, own in zip(ways, ranks, strict=True)
        if anywhere(can := way.can & (own == rank))
    ]
