import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from negotiation.evaluation.intervals import auc, spearman


def names(count):
    return [str(index) for index in range(count)]


def test_the_statistics_equal_the_libraries_on_data_with_ties():
    random = np.random.default_rng(1)
    people = random.integers(1, 6, 60)
    judge = people + random.integers(-2, 3, 60)
    assert spearman(people, judge, names(60))["mean"] == pytest.approx(spearmanr(people, judge).statistic)
    assert auc(judge, people > 3, names(60))["mean"] == pytest.approx(roc_auc_score(people > 3, judge))


def test_copies_within_a_cluster_do_not_narrow_the_interval():
    random = np.random.default_rng(2)
    people = list(random.normal(size=30))
    judge = list(people + random.normal(size=30))
    once, copied = spearman(people, judge, names(30)), spearman(people * 4, judge * 4, names(30) * 4)
    assert once["low"] < once["mean"] < once["high"]
    assert copied == pytest.approx(once | {"n": 120})


@pytest.mark.parametrize(
    "undefined",
    [spearman([3, 3, 3], [1, 2, 3], names(3)), spearman([], [], []), auc([0.1, 0.9], [True, True], names(2))],
)
def test_an_undefined_statistic_is_missing_and_not_zero(undefined):
    assert (undefined["mean"], undefined["low"], undefined["high"]) == (None, None, None)


def test_a_perfect_ordering_or_one_cluster_claims_no_interval():
    assert auc([0.1, 0.2, 0.8, 0.9], [False, False, True, True], names(4)) == {
        "mean": 1,
        "low": None,
        "high": None,
        "n": 4,
    }
    assert spearman([1, 2, 3], [1, 3, 2], ["one"] * 3) == {"mean": 0.5, "low": None, "high": None, "n": 3}
