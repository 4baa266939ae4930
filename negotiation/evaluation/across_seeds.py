"""Means and differences over both cases and training seeds, with intervals and p-values.

Resampling three seeds says little, so these are Student's. The variance has a part from the listings and one from the
seeds, and each is widened by its own t (Banerjee, 1961). The noise of single episodes shows in both estimates, and is
counted once: with the listings where they differ much, and with the seeds where they do not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from negotiation.evaluation import intervals
from negotiation.evaluation.intervals import NO_GAP, Estimate

_LEVEL, _LEAST_P = 0.05, 1e-12


class Observed(NamedTuple):
    value: float
    listing: str
    seed: int


@dataclass(frozen=True)
class _Spread:
    """A mean, and the `parts` of its variance, each with its degrees of freedom."""

    mean: float
    parts: Sequence[tuple[float, int]]

    def reach(self, level: float) -> float:
        return float(np.sqrt(sum(special.stdtrit(free, level / 2) ** 2 * part for part, free in self.parts)))

    def estimate(self, n: int, least: float, most: float) -> Estimate:
        reach = self.reach(_LEVEL)
        return Estimate(mean=self.mean, low=max(least, self.mean - reach), high=min(most, self.mean + reach), n=n)

    @property
    def p(self) -> float:
        """The level at which the interval just reaches 0."""
        if self.reach(_LEAST_P) <= abs(self.mean):
            return _LEAST_P
        if abs(self.mean) <= NO_GAP:
            return 1.0
        return float(np.exp(optimize.brentq(lambda x: self.reach(np.exp(x)) - abs(self.mean), np.log(_LEAST_P), 0)))


def _spread(*signed: tuple[int, Sequence[Observed]]) -> _Spread | None:
    """The spread of a signed sum of agents' means, whose seeds are independent. None with one listing, or no spread."""
    listings = {name: place for place, name in enumerate(sorted({each.listing for _, own in signed for each in own}))}
    if (count := len(listings)) < 2:
        return None
    mean, pull, by_seed, scale = 0.0, np.zeros(count), [], count / (count - 1)
    for sign, own in signed:
        _, seed = np.unique([each.seed for each in own], return_inverse=True)
        values, sizes = np.array([each.value for each in own]), np.bincount(seed)
        means = np.bincount(seed, values) / sizes
        # How far each listing moves each seed's mean.
        pulls = np.zeros((len(means), count))
        listing = np.array([listings[each.listing] for each in own])
        np.add.at(pulls, (seed, listing), (values - means[seed]) / sizes[seed])
        mean, pull = mean + sign * means.mean(), pull + sign * pulls.mean(axis=0)
        if (seeds := len(means)) > 1:
            by_seed.append((means.var(ddof=1) / seeds, scale * pulls.var(axis=0, ddof=1).sum() / seeds, seeds - 1))
    cases, noise = scale * float(pull @ pull), sum(each for _, each, _ in by_seed)
    with_seeds = min(1.0, noise / cases) if cases else 1.0
    parts = [(max(0.0, total - (1 - with_seeds) * own), free) for total, own, free in by_seed]
    spread = _Spread(float(mean), [(max(0.0, cases - with_seeds * noise), count - 1), *parts])
    return spread if spread.reach(_LEVEL) > NO_GAP else None


def estimate(observed: Sequence[Observed], proportion: bool = False) -> Estimate:
    if spread := _spread((1, observed)):
        return spread.estimate(len(observed), *((0.0, 1.0) if proportion else (-np.inf, np.inf)))
    return intervals.estimate([each.value for each in observed], [each.listing for each in observed], proportion)


def difference(first: Sequence[Observed], second: Sequence[Observed] = (), proportion: bool = False) -> Estimate:
    """Estimates `first` less `second`. Alone, the `first` are gaps between episodes of the same seed and case."""
    if not first:
        return Estimate(mean=None, low=None, high=None, n=0)
    if spread := _spread((1, first), *([(-1, second)] if second else [])):
        most = 1.0 if proportion else np.inf
        return spread.estimate(max(len(first), len(second)), -most, most) | {"p": spread.p}
    gap = float(np.mean([each.value for each in first]) - np.mean([each.value for each in second] or [0.0]))
    found = intervals.difference([gap] * len(first), [each.listing for each in first], proportion)
    count = len({each.listing for each in first})
    # Every listing shows the same gap, so this is the sign test's.
    found["p"] = 1.0 if abs(gap) <= NO_GAP else max(_LEAST_P, 0.5 ** (count - 1))
    return found
