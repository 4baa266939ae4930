import math
import subprocess
import sys

import numpy as np
import pytest

from negotiation.evaluation.corpus_metrics import intervals_of, reply_metrics, rouge_l, strategy_metrics


def test_strategy_metrics_match_values_worked_out_by_hand():
    rows = [[0.1, 0.8, 0.1], [0.3, 0.6, 0.1], [0.7, 0.2, 0.1], [0.6, 0.3, 0.1]]
    # Predicted a, a, b, b. F1 is 4/5 for a and 2/3 for b; each AUC has two of its three pairs in order.
    assert strategy_metrics(["a", "a", "a", "b"], rows, ["b", "a", "unused"]) == pytest.approx(
        {"accuracy": 3 / 4, "weighted_f1": (3 * 4 / 5 + 2 / 3) / 4, "macro_f1": (4 / 5 + 2 / 3) / 2, "macro_auc": 2 / 3}
    )


def test_what_is_undefined_is_left_out():
    assert strategy_metrics(["a"], [[0.9, 0.1]], ["a", "b"]) == {"accuracy": 1, "weighted_f1": 1, "macro_f1": 1}
    assert strategy_metrics([], [], ["a", "b"]) == reply_metrics([], []) == {}


def test_reply_metrics_match_values_worked_out_by_hand():
    precisions = [4 / 5, 3 / 4, 2 / 3, 1 / 2]
    bleus = {f"bleu_{order}": math.prod(precisions[:order]) ** (1 / order) for order in range(1, 5)}
    assert reply_metrics(["I can pay ten now"], ["i can pay ten today"]) == pytest.approx({**bleus, "rouge_l": 4 / 5})


def test_rouge_l_runs_from_nothing_shared_to_the_same_words():
    assert [rouge_l(reply, "It is a deal.") for reply in ("", "No.", "a deal", "it is a DEAL")] == pytest.approx(
        [0, 0, 2 / 3, 1]
    )


def test_replies_and_references_must_pair_up():
    with pytest.raises(ValueError):
        reply_metrics(["one", "two"], ["one"])


def test_importing_the_metrics_loads_no_library():
    script = (
        "import sys, negotiation.evaluation.corpus_metrics;"
        "print({'torch', 'sklearn', 'sacrebleu', 'rouge_score'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_sets_are_scored_label_by_label():
    found = strategy_metrics([("a", "b"), (), ("a",)], [[0.9, 0.8], [0.1, 0.6], [0.7, 0.2]], "ab", sets=True)
    assert (found["accuracy"], found["macro_f1"], found["macro_auc"]) == pytest.approx((2 / 3, (1 + 2 / 3) / 2, 1))


def test_intervals_hold_the_truth_where_examples_of_a_listing_are_alike():
    random, held = np.random.default_rng(0), 0
    for _ in range(300):
        right = (random.random((60, 5)) < random.random((60, 1))).ravel()
        low, high = intervals_of(
            lambda places, right=right: {"x": right[list(places)].mean()}, [str(n // 5) for n in range(300)]
        )["x"]
        held += low <= 0.5 <= high
    assert 0.92 < held / 300 < 0.98
