"""The bargaining range of two positions: whether a deal exists, how much it can gain, and the Pareto frontier."""

from collections.abc import Iterable
from itertools import product

from negotiation.core.dialogue import Fact, Terms
from negotiation.game.columns import Column, least, most, where
from negotiation.game.interests import SLACK, Interest
from negotiation.game.issues import multiple
from negotiation.game.position import Package, Position

Gains = tuple[float, float]
"""The first side's and the second's."""

# An issue counts as continuous if it has more steps than this, or if adding them to the frontier so far would take more
# sums. The frontier is then right to within one step of it.
_MOST_STEPS, _MOST_SUMS = 200, 20_000
_MOST_POINTS = 1000
_OUTLINE_POINTS = 24


def efficiency(position: Position, most_gain: Column, terms: Package) -> Column:
    """`se`: the gain from a deal, as a share of the most that the other side could have granted."""
    share = least(1.0, most(0.0, position.gain(terms)) / most(most_gain, SLACK))
    return where(position.allows(terms), where(most_gain > SLACK, share, 1.0), 0.0)


class BargainingRange:
    """The bargaining range of two positions, with its Pareto frontier.

    `most` is the largest gain that the other side could grant the first, and None where no deal exists. Gains add up
    over the issues, so the frontier is built an issue at a time: points for those with few values, as in a knapsack,
    and a slope for each of the others, which are given up in the order of what they cost.
    """

    def __init__(self, own: Position, other: Position) -> None:
        self._own, self._other = own, other
        self._points: list[Gains] = [(-own.no_deal, -other.no_deal)]
        self._slopes: list[Gains] = []
        self._own_step = self._other_step = 10 * SLACK
        for (_, mine, my_weight), (_, theirs, their_weight) in zip(own.parts, other.parts, strict=True):
            most_steps = min(_MOST_STEPS, _MOST_SUMS // max(1, len(self._points))) if len(own.parts) > 1 else -1
            values, continuous = _open_to_both(mine, theirs, most_steps)
            gains = _undominated((my_weight * mine.worth(each), their_weight * theirs.worth(each)) for each in values)
            if continuous and len(gains) > 1:
                loss, gain = gains[0][0] - gains[-1][0], gains[-1][1] - gains[0][1]
                steps = max(1.0, abs(float(values[-1]) - float(values[0])) / (mine.issue.step or mine.issue.grain))
                self._slopes.append((loss, gain))
                self._own_step, self._other_step = self._own_step + loss / steps, self._other_step + gain / steps
                gains = gains[:1]
            self._points = _thinned(_undominated((a + c, b + d) for (a, b), (c, d) in product(self._points, gains)))
        self._slopes.sort(key=lambda slope: slope[0] / slope[1])
        best = self._best_leaving(0.0)
        self.most = None if best is None or best < -SLACK else max(0.0, best)

    def efficiency(self, terms: Terms | None) -> float | None:
        """`se`: the first side's gain as a share of the most. None where no deal exists."""
        if self.most is None:
            return None
        return 0.0 if terms is None else float(efficiency(self._own, self.most, terms))

    def gains(self, terms: Terms) -> Gains:
        return self._own.gain(terms), self._other.gain(terms)

    def is_efficient(self, terms: Terms) -> bool:
        """Whether no other terms are better for one side and no worse for the other."""
        own, other = self.gains(terms)
        same, more = self._best_leaving(other), self._best_leaving(other + self._other_step)
        return (same is None or same <= own + self._own_step) and (more is None or more < own - SLACK)

    def outline(self) -> list[Gains]:
        """Points of the frontier that both sides could accept."""
        if self.most is None:
            return []
        if not self._slopes:
            points = [each for each in self._points if min(each) >= -SLACK]
            return points[:: -(-len(points) // (4 * _OUTLINE_POINTS))]
        first, last = max(0.0, self._points[0][1]), self._points[-1][1] + sum(gain for _, gain in self._slopes)
        levels = (first + (last - first) * place / _OUTLINE_POINTS for place in range(_OUTLINE_POINTS + 1))
        return [(own, level) for level in levels if (own := self._best_leaving(level)) is not None and own >= -SLACK]

    def _best_leaving(self, level: float) -> float | None:
        """The first side's largest gain among the terms that leave the other at least this."""
        best = None
        for own, other in self._points:
            owed = level - other
            for loss, gain in self._slopes:
                if owed <= 0:
                    break
                own, owed = own - loss * min(1.0, owed / gain), owed - gain
            if owed <= SLACK and (best is None or own > best):
                best = own
        return best


def _open_to_both(one: Interest, other: Interest, most_steps: int) -> tuple[list[Fact], bool]:
    """The values within both limits, and whether they are only the two ends of a continuous range."""
    issue = one.issue
    candidates = issue.options or sorted({one.worst, one.opening, other.worst, other.opening})
    values = [each for each in candidates if one.worth(each) >= 0 and other.worth(each) >= 0]
    if issue.options or not values:
        return values, False
    low, high = float(values[0]), float(values[-1])
    if issue.step and (high - low) / issue.step <= most_steps:
        counts = range(round(low / issue.step), round(high / issue.step) + 1)
        return [multiple(count, issue.step) for count in counts], False
    return [low, high], True


def _thinned(frontier: list[Gains]) -> list[Gains]:
    """A long frontier without the points that give the second side hardly more than the one before. Its ends stay."""
    if len(frontier) <= _MOST_POINTS:
        return frontier
    return [*_undominated(frontier[:-1], (frontier[-1][1] - frontier[0][1]) / _MOST_POINTS), frontier[-1]]


def _undominated(points: Iterable[Gains], slack: float = SLACK) -> list[Gains]:
    """The Pareto frontier of some points, from the first side's best to the second's."""
    kept: list[Gains] = []
    for point in sorted(points, key=lambda point: (-round(point[0], 12), -point[1])):
        if not kept or point[1] > kept[-1][1] + slack:
            kept.append(point)
    return kept
