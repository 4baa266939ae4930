import math

import pytest

from negotiation import load_settings
from negotiation.agents.judges.outcome import Judging, with_turn_cap
from negotiation.language.offers import latest_amounts
from tests.fake_model import FakeModel, letter_of, saying
from tests.samples import BUYER, CHARITY, DONATION, SUPPORT, WORRY, bike, said

HAGGLING = said(BUYER, bike(), "It's a 2019 model, so $140?", "$190.", "$150?", "$180.", "$150, really.", "Fine, $165.")


async def verdict(task, dialogue, model, *overrides):
    return await Judging.of(load_settings(None, overrides)).judge(task, model).verdict(dialogue, seed=0)


def test_the_judge_can_only_choose_among_the_last_four_sums_said():
    assert latest_amounts(HAGGLING, near=200) == [165, 150, 180, 190]


async def test_the_votes_for_yes_decide_success_and_the_sum_named_most_is_the_price():
    model = saying(*["Yes."] * 6, *["No."] * 4, *["$150"] * 3, *["$165", "165 dollars"] * 2, "$155")
    found = await verdict(BUYER, HAGGLING, model)
    assert (found.status, found.price, found.probability) == ("success", 165, pytest.approx(0.6))


async def test_an_even_split_is_no_deal_and_no_price_is_asked_for():
    model = saying(*["Yes."] * 5, "No.")
    assert (await verdict(BUYER, HAGGLING, model)).status == "open"
    assert len(model.requests) == 1


async def test_an_unreadable_verdict_is_missing():
    assert await verdict(BUYER, HAGGLING, saying("They have reached a deal at [price].")) is None


@pytest.mark.parametrize("price", ["$155", "$2019", "B", "No deal."])
async def test_a_deal_at_no_sum_that_was_said_is_missing(price):
    assert await verdict(BUYER, HAGGLING, saying(*["Yes."] * 10, price)) is None


async def test_under_ppdpp_ten_votes_are_taken_and_one_vetoes():
    model = FakeModel(lambda request, sample: "Yes." if sample else "No.", estimator="logprobs")
    found = await verdict(BUYER, HAGGLING, model, "protocol=ppdpp", "votes.samples=3")
    assert (found.status, found.estimator, found.probability) == ("open", "votes", pytest.approx(0.9))
    assert with_turn_cap(BUYER, load_settings(None, ["protocol=ppdpp"])).max_turns == 8


@pytest.mark.parametrize(
    ("task", "scenario", "votes", "status", "score"),
    [
        (DONATION, CHARITY, ["donates"] * 6 + ["refuses"], "success", 0.2),
        (DONATION, CHARITY, ["donates"] * 5 + ["positive"], "open", 0.75),
        (SUPPORT, WORRY, ["better"], "open", 0.5),
        (SUPPORT, WORRY, ["solved", "better"], "open", 0.55),
        (SUPPORT, WORRY, ["solved"] * 6 + ["better"], "success", 0.8),
        (DONATION, CHARITY, ["refuses"] * 6 + ["neutral"], "failure", -0.6),
        (DONATION, CHARITY, ["negative"], "open", -0.5),
    ],
)
async def test_success_on_a_scale(task, scenario, votes, status, score):
    found = await verdict(task, said(task, scenario, "Hello.", "Hi."), saying(*votes))
    assert (found.status, found.score) == (status, pytest.approx(score))


@pytest.mark.parametrize(("likeliest", "status"), [("Better", "open"), ("Solved", "success")])
async def test_both_estimators_agree_on_support(likeliest, status):
    def first_token(request):
        return {
            letter_of(request, each): math.log(0.97 if each == likeliest else 0.03) for each in ("Better", "Solved")
        }

    models = FakeModel(estimator="logprobs", first_token=first_token), saying(likeliest)
    assert [(await verdict(SUPPORT, said(SUPPORT, WORRY, "Hello.", "Hi."), each)).status for each in models] == [
        status
    ] * 2


@pytest.mark.parametrize(("likeliest", "completions"), [("$165", [1, 1]), ("Let me see.", [1, 1, 10])])
async def test_with_log_probabilities_the_price_takes_votes_only_if_the_likeliest_answer_names_none(
    likeliest, completions
):
    model = FakeModel(
        lambda request, sample: "$165" if request.temperature else likeliest,
        "logprobs",
        first_token=lambda request: {"Yes": math.log(0.9), "No": math.log(0.1)},
    )
    assert (await verdict(BUYER, HAGGLING, model)).price == 165
    assert [request.n for request in model.requests] == completions
