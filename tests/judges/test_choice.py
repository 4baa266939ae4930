import math

import pytest

from negotiation.agents.judges.choice import Chooser
from negotiation.config import VoteSettings
from negotiation.language.answers import Option
from tests.fake_model import FakeModel, letter_of, saying
from tests.samples import BUYER

OPTIONS = [Option.named(name, name) for name in ("red", "green", "blue")]


async def choose(model, seed=0, **arguments):
    return await Chooser(BUYER, model, VoteSettings()).choose(
        [{"role": "user", "content": "Which?"}], OPTIONS, seed, **arguments
    )


async def test_logprobs_take_one_request_and_are_renormalised_whatever_the_letters():
    def first_token(request):
        red, blue = letter_of(request, "red"), letter_of(request, "blue")
        return {red: math.log(0.4), f" {red}": math.log(0.2), blue: math.log(0.2), "The": math.log(0.2)}

    model = FakeModel(estimator="logprobs", first_token=first_token)
    for seed in range(12):
        choice = await choose(model, seed)
        assert (choice.probabilities, choice.estimator) == (pytest.approx((0.75, 0, 0.25)), "logprobs")
    assert [request.max_tokens for request in model.requests] == [1] * 12
    assert {letter_of(request, "red") for request in model.requests} == {"A", "B", "C"}


@pytest.mark.parametrize("first_token", [{}, {"The": math.log(0.9), "A": math.log(0.1)}])
async def test_too_little_mass_on_the_letters_falls_back_on_votes(first_token):
    choice = await choose(
        FakeModel(lambda request, sample: "green", "logprobs", first_token=lambda request: first_token)
    )
    assert (choice.probabilities, choice.estimator) == ((0, 1, 0), "votes")


async def test_votes_leave_out_what_cannot_be_read():
    model = saying("red", "red", "red", "blue", "hmm")
    assert (await choose(model)).probabilities == (0.75, 0, 0.25)
    (request,) = model.requests
    assert (request.n, request.temperature, request.max_tokens) == (10, 1.1, 8)


async def test_a_prior_takes_fifteen_votes_and_is_smoothed():
    model = saying("red")
    assert (await choose(model, as_prior=True)).probabilities == pytest.approx((16 / 18, 1 / 18, 1 / 18))
    assert model.requests[0].temperature == 1.0


@pytest.mark.parametrize("as_prior", [False, True])
async def test_no_readable_vote_is_missing(as_prior):
    assert await choose(saying("hmm"), as_prior=as_prior) is None


async def test_yes_or_no_is_asked_and_read_in_words():
    said = {"Yes": 0.3, " yes": 0.3, "No": 0.2, "B": 0.2}
    model = FakeModel(estimator="logprobs", first_token=lambda request: {k: math.log(p) for k, p in said.items()})
    choice = await Chooser(BUYER, model, VoteSettings()).yes_or_no([{"role": "user", "content": "Good?"}], 0)
    assert (choice.probabilities, choice.estimator) == (pytest.approx((0.75, 0.25)), "logprobs")
    assert model.seen == "Good?\n\nAnswer yes or no."


async def test_a_letter_is_no_vote_where_none_was_shown():
    chooser = Chooser(BUYER, saying("No.", "A"), VoteSettings())
    assert (await chooser.yes_or_no([{"role": "user", "content": "Good?"}], 0)).probabilities == (0, 1)
