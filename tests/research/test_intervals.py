"""`compare`'s intervals and p-values, on simulated results with a known truth."""

import numpy as np
import pytest

from negotiation.evaluation.across_seeds import Observed, difference, estimate

TRIALS, SEEDS, LISTINGS = 1000, 3, 30


def results(random, shared, by_seed, by_listing):
    """One agent's, about a true mean of 0."""
    values = shared + random.normal(0, by_listing, LISTINGS) + random.normal(0, by_seed, (SEEDS, 1))
    return values + random.normal(0, 0.2, (SEEDS, LISTINGS))


def observed(values):
    return [Observed(value, str(listing), seed) for (seed, listing), value in np.ndenumerate(values)]


@pytest.mark.parametrize(("by_seed", "by_listing"), [(0, 0.1), (0.03, 0.1), (0.1, 0.1), (0.2, 0)])
def test_they_hold_the_truth_and_seldom_tell_equal_agents_apart(by_seed, by_listing):
    random, means, gaps, alarms = np.random.default_rng(0), [], [], []
    for _ in range(TRIALS):
        shared = random.normal(0, 0.2, LISTINGS)
        first, second = (results(random, shared, by_seed, by_listing) for _ in range(2))
        mean, gap = estimate(observed(first)), difference(observed(first - second))
        means.append(mean["low"] <= 0 <= mean["high"])
        gaps.append(gap["low"] <= 0 <= gap["high"])
        alarms.append(gap["p"] < 0.05)
    assert 0.93 <= np.mean(means) <= 0.97 and 0.93 <= np.mean(gaps) <= 0.97
    assert np.mean(alarms) <= 0.06


def test_a_real_difference_is_found():
    random = np.random.default_rng(0)
    found = difference(observed(results(random, 0.3, 0.02, 0.05)), observed(results(random, 0, 0.02, 0.05)))
    assert found["low"] < 0.3 < found["high"] and found["p"] < 0.01
