"""One side's limits, what terms are worth to it, and which terms of a given worth it offers."""

from collections.abc import Sequence

from negotiation.core.dialogue import Fact, Terms
from negotiation.core.errors import UserError
from negotiation.deals.interests import Interest

SLACK = 1e-9
"""Gains that differ by less are equal. The limit on each issue is held exactly."""
# How much less an issue is taken to matter to the other side once it has given way on it wholly.
_LESS_ONCE_CONCEDED = 0.8


class Position:
    """A *gain* is the weighted mean of the issues' worths, less `no_deal`. `top` is the gain of the furthest sensible
    `opening`, and `span` the distance in gain across the issues' whole ranges. With `firm_concessions`, no offer may
    ask for more than the one before. A side that has no terms within its limits has `can_agree` false."""

    def __init__(
        self, weighted: Sequence[tuple[Interest, float]], no_deal: float = 0.0, firm_concessions: bool = False
    ) -> None:
        """`no_deal` is on the scale of the weights as they are given."""
        if not (total := sum(weight for _, weight in weighted)):
            raise UserError("its weights are all 0")
        self.parts = [(interest.issue.name, interest, weight / total) for interest, weight in weighted]
        self.issues = [interest.issue for interest, _ in weighted]
        self.no_deal, self.firm_concessions = no_deal / total, firm_concessions
        self.opening: Terms = {name: interest.opening for name, interest, _ in self.parts}
        self.top = self.gain(self.opening)
        self.span = sum(weight * interest.span for _, interest, weight in self.parts) or 1.0
        self.can_agree = self.allows(self.opening)

    @property
    def directions(self) -> dict[str, int]:
        """For each issue whose interest is linear: +1 if more is better, and -1 if less is."""
        return {name: interest.direction for name, interest, _ in self.parts if interest.direction}

    def gain(self, terms: Terms) -> float:
        gain = -self.no_deal
        for name, interest, weight in self.parts:
            gain += weight * interest.worth(terms[name])
        return gain

    def margin(self, terms: Terms) -> float:
        """How far the terms are within the limits: their gain, or below 0 by as much as they fall short."""
        gain, short = -self.no_deal, 0.0
        for name, interest, weight in self.parts:
            worth = interest.worth(terms[name])
            gain += weight * worth
            if worth < 0:
                # A limit is hard even on an issue of no weight.
                short += weight * worth - SLACK
        if short:
            return min(gain, short)
        return 0.0 if -SLACK <= gain < 0 else gain

    def allows(self, terms: Terms) -> bool:
        return self.margin(terms) >= 0

    def floor(self, theirs: Terms | None) -> float:
        """The gain at the nearer of their offer and the limits."""
        if theirs is None:
            return 0.0
        worths = (weight * max(0.0, interest.worth(theirs[name])) for name, interest, weight in self.parts)
        return max(0.0, sum(worths) - self.no_deal)

    def package(self, gain: float, theirs: Sequence[Terms] = ()) -> Terms:
        """Terms within the limits and of about this gain, which the other side seems to like best, going by its offers.
        It is never given more on an issue than it now asks for."""
        if theirs and self.margin(theirs[-1]) >= max(0.0, gain - SLACK):
            return theirs[-1]
        if len(self.parts) == 1 and not self.no_deal:
            name, interest, _ = self.parts[0]
            if not interest.issue.options:
                value, asked = interest.near(gain), theirs[-1][name] if theirs else None
                return {name: value if asked is None else max(value, asked, key=interest.worth)}
        return self._traded(max(0.0, gain), theirs)

    def _traded(self, gain: float, theirs: Sequence[Terms]) -> Terms:
        terms, ways = dict(self.opening), []
        for name, interest, weight in self.parts:
            asked = theirs[-1][name] if theirs else interest.worst
            furthest = asked if interest.worth(asked) >= 0 else interest.worst
            if not weight or interest.worth(furthest) >= interest.worth(interest.opening):
                terms[name] = furthest
            else:
                cost = weight * self._cost(interest, theirs[0][name] if theirs else asked, asked)
                ways.append((cost, name, interest, weight, furthest))
        ways.sort(key=lambda way: way[0])
        spare = self.gain(terms) - gain
        for _, name, interest, weight, furthest in ways:
            before = interest.worth(terms[name])
            value = max(interest.near(before - spare / weight), furthest, key=interest.worth)
            loss = weight * (before - interest.worth(value))
            # Rounding must not take it below no_deal.
            if 0 < loss <= spare + gain + SLACK:
                terms[name], spare = value, spare - loss
        # Where only whole options are left, one more may come nearer.
        for _, name, interest, weight, furthest in ways:
            if (lower := interest.below(terms[name])) is not None and interest.worth(lower) >= interest.worth(furthest):
                loss = weight * (interest.worth(terms[name]) - interest.worth(lower))
                if loss < 2 * spare and loss <= spare + gain:
                    terms[name], spare = lower, spare - loss
        return terms if self.allows(terms) else self.opening

    @staticmethod
    def _cost(interest: Interest, first: Fact, latest: Fact) -> float:
        """The worth that it takes to please them by one unit. They are taken to care alike for each issue at first."""
        top, now = interest.worth(interest.opening), interest.worth(latest)
        start = min(interest.worth(first), now)
        return (top - start) / (1 - _LESS_ONCE_CONCEDED * (now - start) / (top - start))
