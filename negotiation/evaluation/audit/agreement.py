"""Rank statistics with 95% intervals that resample whole clusters, as `intervals.estimate` does for means."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from negotiation.evaluation.intervals import Estimate, bounds

Weights = NDArray[np.float64]
"""A row for each resample, holding how often each observation was drawn."""


def auc(scores: Sequence[float], truths: Sequence[bool], clusters: Sequence[str]) -> Estimate:
    """The chance that a true case scores above a false one, a tie counting half. None unless both kinds occur."""

    def statistic(weights: Weights) -> Weights:
        true = weights * np.array(truths)
        positives, negatives = true.sum(axis=1), (weights - true).sum(axis=1)
        return _ratio((true * _ranks(scores, weights)).sum(axis=1) - positives**2 / 2, positives * negatives)

    return _bootstrapped(statistic, clusters)


def spearman(first: Sequence[float], second: Sequence[float], clusters: Sequence[str]) -> Estimate:
    """Tied values share their mean rank. None if either side never varies."""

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


def _tallies(drawn: NDArray[np.intp], clusters: int) -> Weights:
    return np.array([np.bincount(row, minlength=clusters) for row in drawn], dtype=float)


def _ratio(above: Weights, below: Weights) -> Weights:
    ratio: Weights = above / np.where(below > 0, below, np.nan)
    return ratio


def _bootstrapped(statistic: Callable[[Weights], Weights], clusters: Sequence[str]) -> Estimate:
    n = len(clusters)
    if not n or np.isnan(value := float(statistic(np.ones((1, n)))[0])):
        return Estimate(mean=None, low=None, high=None, n=n)
    names, membership = np.unique(clusters, return_inverse=True)
    count = len(names)
    if count < 2:
        return Estimate(mean=value, low=None, high=None, n=n)
    low, high = bounds(lambda drawn: statistic(_tallies(drawn, count)[:, membership]), count)
    if np.isclose(low, high):
        # Every resample of a perfect ordering is perfect too, and an interval of no width would claim certainty.
        return Estimate(mean=value, low=None, high=None, n=n)
    return Estimate(mean=value, low=min(value, low), high=max(value, high), n=n)
