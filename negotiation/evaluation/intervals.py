"""Means with 95% intervals that respect clusters."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy import special

_TAIL = 0.025
_RESAMPLES, _BATCHES = 2000, 20
FEWEST_TO_AGREE = 6
"""Fewer clusters than this all fall on one side by chance more than once in twenty."""
NO_GAP = 1e-12
"""Floats that differ by less are equal."""
Weights = NDArray[np.float64]
"""A row for each resample, holding how often each observation was drawn."""


class Estimate(TypedDict):
    """A mean of `n` values, with its interval.

    `low` and `high` are None with fewer than two clusters or no spread between them, and `mean` too with no values.
    `of` is there if the `n` values are only part of those that it should have. `alike` is there if a difference has no
    spread, and counts the clusters that all show it. Between runs, a difference has a p-value, and that after Holm's
    correction.
    """

    mean: float | None
    low: float | None
    high: float | None
    n: int
    of: NotRequired[int]
    alike: NotRequired[int]
    p: NotRequired[float]
    p_holm: NotRequired[float]


def estimate(values: Sequence[float], clusters: Sequence[str], proportion: bool = False) -> Estimate:
    """Estimates a mean, by a percentile bootstrap over whole clusters."""
    return _estimate(values, clusters, (0.0, 1.0) if proportion else None)


def difference(gaps: Sequence[float], clusters: Sequence[str], proportion: bool = False) -> Estimate:
    """Estimates the mean of paired gaps. `proportion` says that they lie between two shares."""
    found = _estimate(gaps, clusters, (-1.0, 1.0) if proportion else None)
    mean, low, high, count = found["mean"], found["low"], found["high"], len(set(clusters))
    if mean is None or count < 2:
        return found
    if low is None or high is None:
        found["alike"] = count
    elif count < FEWEST_TO_AGREE:
        # A resample never leaves the range of its clusters, so two gains would always exclude 0. Student's t can.
        sums, sizes = _by_cluster(gaps, clusters)
        error = np.sqrt(count / (count - 1) * np.sum((sums - mean * sizes) ** 2)) / len(gaps)
        reach, most = float(-special.stdtrit(count - 1, _TAIL) * error), 1.0 if proportion else np.inf
        found["low"], found["high"] = max(-most, min(low, mean - reach)), min(most, max(high, mean + reach))
    return found


def _estimate(values: Sequence[float], clusters: Sequence[str], limits: tuple[float, float] | None) -> Estimate:
    if not values:
        return Estimate(mean=None, low=None, high=None, n=0)
    mean, n = float(np.mean(values)), len(values)
    sums, sizes = _by_cluster(values, clusters)
    count, alike = len(sums), np.allclose(sums / sizes, mean, rtol=1e-9, atol=NO_GAP)
    if count < 2 or (alike and not limits):
        return Estimate(mean=mean, low=None, high=None, n=n)
    if alike and limits:
        # Resampling would claim certainty. By the exact binomial bound, this share of all clusters may be otherwise.
        unseen = 1 - _TAIL ** (1 / count)
        low, high = (mean + unseen * (limit - mean) for limit in limits)
        return Estimate(mean=mean, low=low, high=high, n=n)
    totals = np.column_stack([sums, sizes])
    low, high = _bounds(lambda drawn: _ratio(*(drawn @ totals).T), count)
    return Estimate(mean=mean, low=min(mean, low), high=max(mean, high), n=n)


def _by_cluster(values: Sequence[float], clusters: Sequence[str]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each cluster's sum and size."""
    _, membership = np.unique(clusters, return_inverse=True)
    return np.bincount(membership, weights=values), np.bincount(membership)


@lru_cache(maxsize=8)
def _times_drawn(clusters: int) -> NDArray[Any]:
    """How often each resample draws each cluster. A table's figures mostly have as many clusters, and so share this."""
    random = np.random.default_rng(0)
    resamples = (random.integers(clusters, size=clusters) for _ in range(_RESAMPLES))
    return np.stack([np.bincount(drawn, minlength=clusters).astype(np.uint8) for drawn in resamples])


def _bounds(statistic: Callable[[Weights], Weights], clusters: int) -> tuple[float, float]:
    """The bootstrap interval of a `statistic` of weighted clusters, which gives NaN where it is undefined."""
    # In batches, so that memory stays small with thousands of clusters.
    resampled = [statistic(batch.astype(float)) for batch in np.array_split(_times_drawn(clusters), _BATCHES)]
    # With few clusters the plain percentiles are too narrow, so they are widened as Student's t widens the normal.
    tail = special.ndtr(np.sqrt(clusters / (clusters - 1)) * special.stdtrit(clusters - 1, _TAIL))
    low, high = np.nanquantile(np.concatenate(resampled), [tail, 1 - tail])
    return float(low), float(high)


def auc(scores: Sequence[float], truths: Sequence[bool], clusters: Sequence[str]) -> Estimate:
    """The chance that a true case scores above a false one, a tie counting half. None unless both kinds occur."""

    def statistic(weights: Weights) -> Weights:
        true = weights * np.array(truths)
        positives, negatives = true.sum(axis=1), (weights - true).sum(axis=1)
        return _ratio((true * _ranks(scores, weights)).sum(axis=1) - positives**2 / 2, positives * negatives)

    return _bootstrapped(statistic, clusters)


def spearman(first: Sequence[float], second: Sequence[float], clusters: Sequence[str]) -> Estimate:
    """Spearman's correlation, in which tied values share their mean rank. None if either side never varies."""

    def statistic(weights: Weights) -> Weights:
        middle = weights.sum(axis=1, keepdims=True) / 2
        x, y = _ranks(first, weights) - middle, _ranks(second, weights) - middle
        spread = np.sqrt((weights * x * x).sum(axis=1) * (weights * y * y).sum(axis=1))
        return _ratio((weights * x * y).sum(axis=1), spread)

    return _bootstrapped(statistic, clusters)


def _ranks(values: Sequence[float], weights: Weights) -> Weights:
    """For each observation, the weight below it plus half of the weight tied with it."""
    # Rounded, so that two means of the same ratings tie whatever order they were added in.
    _, level = np.unique(np.round(values, 12), return_inverse=True)
    tied = np.array([np.bincount(level, weights=row) for row in weights])
    ranks: Weights = (tied.cumsum(axis=1) - tied / 2)[:, level]
    return ranks


def _ratio(above: Weights, below: Weights) -> Weights:
    ratio: Weights = above / np.where(below > 0, below, np.nan)
    return ratio


def _bootstrapped(statistic: Callable[[Weights], Weights], clusters: Sequence[str]) -> Estimate:
    n = len(clusters)
    if not n or np.isnan(value := float(statistic(np.ones((1, n)))[0])):
        return Estimate(mean=None, low=None, high=None, n=n)
    names, membership = np.unique(clusters, return_inverse=True)
    count = len(names)
    low, high = _bounds(lambda drawn: statistic(drawn[:, membership]), count) if count > 1 else (value, value)
    if np.isclose(low, high):
        # Every resample of a perfect ordering is perfect too, and an interval of no width would claim certainty.
        return Estimate(mean=value, low=None, high=None, n=n)
    return Estimate(mean=value, low=min(value, low), high=max(value, high), n=n)
