"""Means with 95% intervals that respect clusters."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy import special

RESAMPLES, BLOCK = 2000, 100
_TAIL = 0.025


class Estimate(TypedDict):
    """`low` and `high` are None with fewer than two clusters, and `mean` too with no values."""

    mean: float | None
    low: float | None
    high: float | None
    n: int


def estimate(values: Sequence[float], clusters: Sequence[str], proportion: bool = False) -> Estimate:
    """A percentile bootstrap over whole clusters."""
    if not values:
        return Estimate(mean=None, low=None, high=None, n=0)
    mean = float(np.mean(values))
    names, membership = np.unique(clusters, return_inverse=True)
    count = len(names)
    if count < 2:
        return Estimate(mean=mean, low=None, high=None, n=len(values))
    if proportion and mean in (0, 1):
        # Resampling all-or-nothing data would claim certainty. This is the exact binomial bound, a trial a cluster.
        bound = _TAIL ** (1 / count)
        return Estimate(mean=mean, low=bound if mean else 0.0, high=1.0 if mean else 1 - bound, n=len(values))
    sums, sizes = np.bincount(membership, weights=values), np.bincount(membership)
    random = np.random.default_rng(0)
    # In blocks, so that memory stays small with thousands of clusters.
    blocks = (random.integers(count, size=(BLOCK, count)) for _ in range(RESAMPLES // BLOCK))
    means = np.concatenate([sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1) for drawn in blocks])
    low, high = bounds(means, count)
    return Estimate(mean=mean, low=min(mean, low), high=max(mean, high), n=len(values))


def bounds(resampled: NDArray[np.float64], clusters: int) -> tuple[float, float]:
    # With few clusters the plain percentiles are too narrow, so they are widened as Student's t widens the normal.
    tail = special.ndtr(np.sqrt(clusters / (clusters - 1)) * special.stdtrit(clusters - 1, _TAIL))
    low, high = np.nanquantile(resampled, [tail, 1 - tail])
    return float(low), float(high)
