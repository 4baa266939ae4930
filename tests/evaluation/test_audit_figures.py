import pytest

from negotiation.core.dialogue import Dialogue, Message, Scenario, Verdict
from negotiation.evaluation.audit.outcome_figures import Judged, estimator_agreement, last_number, score_verdicts
from negotiation.evaluation.audit.people import SheetPair, tally_choices
from negotiation.tasks.corpora import TrueOutcome
from negotiation.tasks.corpora.sheets import Filled

PRICE = "list_price"


def judged(name, text, true_price, verdict):
    said = (Message("buyer", text),)
    dialogue = Dialogue(Scenario(name, name, {"list_price": 100.0}), said)
    return Judged(dialogue, said, TrueOutcome(true_price is not None, true_price, "invented"), verdict)


def deal(price, probability=0.9, estimator="logprobs"):
    return Verdict("success", estimator, price=price, probability=probability)


def no_deal(probability=0.1, estimator="logprobs"):
    return Verdict("open", estimator, probability=probability)


def test_every_figure_on_cases_that_can_be_counted_by_eye():
    cases = [
        judged("right", "$80", 80, deal(80)),
        judged("wrong price", "$70, or $75", 75, deal(70)),
        judged("missed", "$60", 65, no_deal(0.3)),
        judged("false", "$50", None, deal(50, 0.6, "votes")),
        judged("rightly open", "$40", None, no_deal()),
        judged("unreadable", "$90", 90, None),
    ]
    scores = score_verdicts(cases, PRICE)
    means = {
        (name, column): (each["mean"], each["n"])
        for name, columns in scores["figures"].items()
        for column, each in columns.items()
    }
    assert {key: (round(mean, 3), n) for key, (mean, n) in means.items()} == {
        ("accuracy", "judge"): (0.6, 5),
        ("accuracy", "floor"): (0.6, 5),
        ("accuracy", "difference"): (0, 5),
        ("auc", "judge"): (0.833, 5),
        ("auc", "floor"): (0.5, 5),
        ("false_success", "judge"): (0.5, 2),
        ("false_success", "floor"): (1, 2),
        ("missed_success", "judge"): (0.333, 3),
        ("missed_success", "floor"): (0, 3),
        ("price", "judge"): (0.333, 3),
        ("price", "floor"): (0.667, 3),
        ("price", "difference"): (-0.333, 3),
        ("price_given_deal", "judge"): (0.5, 2),
        ("price_given_deal", "floor"): (1, 2),
        ("price_given_deal", "difference"): (-0.5, 2),
        ("price_among_options", "judge"): (0.667, 3),
    }
    assert scores["unreadable"]["mean"] == pytest.approx(1 / 6)
    assert scores["estimators"] == {"logprobs": 4, "votes": 1}


def test_a_judge_that_is_never_readable_has_no_figures():
    scores = score_verdicts([judged("a", "$80", 80, None), judged("b", "$80", None, None)], PRICE)
    assert {each["mean"] for columns in scores["figures"].values() for each in columns.values()} == {None}
    assert scores["unreadable"]["mean"] == 1


@pytest.mark.parametrize(
    ("text", "number"),
    [("900, then 1,100. It is a 2015 model, at 5", 1100), ("300 or 299.99", 300), ("1200.00", 1200), ("1201", None)],
)
def test_the_floor_is_the_last_number_near_the_list_price(text, number):
    assert last_number([Message("seller", text)], 1000) == number


def test_agreement_leaves_out_verdicts_that_fell_back_on_the_same_estimator():
    first = [deal(80), deal(80), no_deal(), deal(80, estimator="votes"), None]
    second = [deal(70, 1, "votes"), no_deal(0.5, "votes"), no_deal(0, "votes"), *[deal(80, estimator="votes")] * 2]
    both = [[judged(str(n), "$80", 80, each) for n, each in enumerate(verdicts)] for verdicts in (first, second)]
    agreement = estimator_agreement(*both)
    assert {name: (round(each["mean"], 2), each["n"]) for name, each in agreement.items()} == {
        "same_outcome": (0.67, 3),
        "same_price": (0, 1),
        "probability_gap": (0.2, 3),
    }


def choices(*answers):
    return [Filled(SheetPair("new", "old", index, str(index), side), {"tact": said}) for index, side, said in answers]


def test_raters_share_their_pair_and_a_blank_is_only_counted():
    tally = tally_choices(choices((0, "a", "a"), (0, "a", "tie"), (1, "b", "a"), (2, "b", None)), "tact")
    assert [tally[share]["mean"] for share in ("win", "tie", "loss", "margin")] == [0.25, 0.25, 0.5, -0.25]
    assert (tally["win"]["n"], tally["answers"], tally["blank"]) == (2, 3, 1)


def test_three_wins_out_of_three_are_not_beyond_noise():
    margin = tally_choices(choices((0, "a", "a"), (1, "b", "b"), (2, "a", "a")), "tact")["margin"]
    assert margin["low"] < 0 < margin["mean"] == margin["high"] == 1
