"""Search and its pairs against the solved game. docs/results.md has the full study."""

import pytest

from benchmarks.search_quality import gap_closed, study
from negotiation import load_settings

STATES = ["eval.split=valid", "data.generated=1000", "limit=30"]


@pytest.fixture(scope="module")
def figures():
    return study(load_settings(None, STATES), simulations=(5, 20))


def test_more_simulations_close_more_of_the_gap_from_random_to_the_optimum(figures):
    assert gap_closed(figures, "K = 20") > max(0.9, gap_closed(figures, "K = 5"))


def test_search_finds_good_moves_without_the_scripts_prior_which_is_good_by_itself():
    assert gap_closed(study(load_settings(None, [*STATES, "search.use_prior=false"]), (20,)), "K = 20") > 0.9


def test_the_chosen_reply_is_truly_the_better_one(figures):
    assert figures["pairs right"]["n"] > 50
    assert figures["pairs right"]["mean"] > 0.85
