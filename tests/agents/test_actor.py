import math

import pytest

from negotiation import Message, Move
from negotiation.agents.actor import Actor, PolicyActor, policy_prompt
from negotiation.config import GenerationSettings, VoteSettings
from negotiation.core.errors import ItemStopped
from tests.fake_model import FakeModel, saying
from tests.samples import BUYER, bike, said

OPENING = said(BUYER, bike())


def act(model):
    return PolicyActor(BUYER, model, GenerationSettings(), VoteSettings()).act(OPENING, seed=0)


async def test_on_a_steerable_server_the_tag_is_constrained_and_the_prompt_is_the_policy_prompt():
    model = FakeModel(steerable=True)
    move = await act(model)
    tag, text = model.requests
    assert tag.choices == [f"[{name}]" for name in BUYER.strategies]
    assert text.reply_start == f"[{move.strategy}]"
    assert tag.messages == text.messages == policy_prompt(BUYER, OPENING)


async def test_a_server_that_ignores_the_constraint_still_gives_a_clean_message():
    model = FakeModel(lambda request, sample: "[agree] Deal.", steerable=True)
    assert await act(model) == Move("Deal.", "agree")


async def test_an_unknown_strategy_is_counted_and_the_text_kept():
    assert await act(saying("[bully] Give it to me.")) == Move("Give it to me.", None, unknown_strategy=True)


async def test_silence_is_tried_again_and_never_replaced_by_canned_text():
    assert (await act(saying("", "[greet] Hi."))).text == "Hi."
    with pytest.raises(ItemStopped, match="agent_silent"):
        await act(saying("<think>Let me see"))


async def test_the_standard_prompt_lists_no_strategy():
    model = FakeModel()
    await Actor(BUYER, model, GenerationSettings()).act(OPENING, seed=0)
    assert "[" not in model.seen


def test_the_policy_prompt_is_the_same_with_or_without_the_tags_of_earlier_turns():
    def after(strategy):
        return policy_prompt(BUYER, OPENING.then(Message("buyer", "$150?", strategy), Message("seller", "No.")))

    assert after("propose") == after(None)


async def test_a_steerable_models_prior_is_the_odds_of_its_own_tags():
    following = {
        "[": {"counter": 0.6, "ag": 0.2, "in": 0.04, "Hello": 0.1, "": 0.06},
        "[counter": {"] ": 0.75, "-": 0.25},
    }
    model = FakeModel(
        estimator="logprobs",
        steerable=True,
        first_token=lambda request: {token: math.log(odds) for token, odds in following[request.reply_start].items()},
    )
    prior = await PolicyActor(BUYER, model, GenerationSettings(), VoteSettings()).prior(OPENING, seed=0)
    expected = {"counter": 45, "counter-noprice": 15, "agree": 20, "inquire": 2, "inform": 2}
    assert prior == pytest.approx({name: expected.get(name, 0) / 84 for name in BUYER.strategies})
    assert [request.messages for request in model.requests] == [policy_prompt(BUYER, OPENING)] * 2


async def test_a_model_that_writes_no_tags_is_asked_for_its_prior_by_letter():
    model = FakeModel(estimator="logprobs", steerable=True)
    prior = await PolicyActor(BUYER, model, GenerationSettings(), VoteSettings()).prior(OPENING, seed=0)
    assert max(prior.values()) == pytest.approx(0.94) and "Answer with one letter" in model.seen
