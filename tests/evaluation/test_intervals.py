import numpy as np
import pytest

from negotiation.evaluation.intervals import estimate


def coverage(listings, binary, clustered=True, trials=400):
    """Listings of unequal size whose episodes are much alike, as in PPDPP's 188 cases of 66 listings."""
    random, covered = np.random.default_rng(0), 0
    for _ in range(trials):
        clusters = np.repeat(np.arange(listings), random.integers(1, 6, listings))
        chances = random.beta(1.2, 0.8, listings)[clusters]
        values = random.random(len(clusters)) < chances if binary else chances + random.normal(0, 0.1, len(clusters))
        names = clusters if clustered else np.arange(len(clusters))
        found = estimate(values.astype(float).tolist(), names.astype(str).tolist(), proportion=binary)
        covered += found["low"] <= 0.6 <= found["high"]
    return covered / trials


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("listings", [20, 66])
def test_intervals_cover_the_true_mean_about_95_percent_of_the_time(listings, binary):
    # Three standard errors of a share measured on 400 trials.
    assert coverage(listings, binary) == pytest.approx(0.95, abs=0.033)


def test_the_same_simulation_catches_intervals_that_ignore_the_clusters():
    assert coverage(20, binary=False, clustered=False, trials=150) < 0.85


def test_little_data_claims_no_certainty():
    assert estimate([], []) == {"mean": None, "low": None, "high": None, "n": 0}
    assert estimate([1, 0], ["a", "a"]) == {"mean": 0.5, "low": None, "high": None, "n": 2}
    all_won = estimate([1] * 8, list("abcdefgh"), proportion=True)
    assert (all_won["low"], all_won["high"]) == (pytest.approx(0.63, abs=0.01), 1)
