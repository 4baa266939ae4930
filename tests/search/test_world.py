from dataclasses import replace

import pytest

from negotiation import Message, load_settings
from negotiation.agents.counterparts.rules import RuleCounterpart
from negotiation.agents.scripted import ScriptedWriter
from negotiation.agents.search.roots import corpus_roots
from negotiation.agents.search.world import DialogueWorld, Imagined
from negotiation.game.temperament import Temperament
from negotiation.methods.dmna.search_job import Root
from negotiation.tasks.corpora import Record
from tests.fake_model import FakeModel, saying
from tests.samples import BUYER, CHARITY, DONATION, bike, said, search_job, setup_of

RULES = load_settings(None, ["counterpart=rules"])
STEADY = Temperament(room=0.4, steps=4, curve=1, patience=2, tolerance=0.6)


def prospect(task, dialogue, settings):
    return task.outcome.prospect(dialogue, task.agent, settings)


async def outcome_of(text, task=BUYER, strategy="counter", **facts):
    root = said(task, bike(**facts), "$120?", "$190.", "$130?", "$170.")
    world = DialogueWorld(setup_of(task, settings=RULES).arena, {}, root, RULES.search, ScriptedWriter(task))
    continuation = await world.answer(Imagined(root, RuleCounterpart(task, root.scenario, STEADY)), strategy, text, 0)
    return round(continuation.value, 9), continuation.terminal


async def test_values_in_bargaining():
    assert await outcome_of("Deal.") == (0.5, True)
    assert await outcome_of("Nice bike.") == (0.646, False)
    assert await outcome_of("$1?") == (-0.1, True)
    assert await outcome_of("Nice bike.", replace(BUYER, max_turns=3)) == (-0.1, True)
    assert await outcome_of("Deal.", buyer_target=180.0) == (1, True)
    assert await outcome_of("Deal.", buyer_limit=165.0) == (-0.1, True)


async def test_accepting_a_price_that_was_never_offered_is_a_failure():
    assert await outcome_of("I accept $140.", strategy="agree") == (-0.1, True)
    assert await outcome_of("I accept $170.", strategy="agree") == (0.5, True)
    assert await outcome_of("Deal.", strategy="agree") == (0.5, True)
    assert await outcome_of("Would you accept $140?") == (0.4275, False)


@pytest.mark.parametrize(
    ("lines", "worth"),
    [
        # The list price is 200 and the target 140, so $170 is worth 0.5 and $155 is worth 0.75.
        (["$155?", "$170."], 0.5 + 0.4 * 0.25),
        (["$140?", "$170."], 0.5 + 0.4 * 0.5),
        (["$60?", "$170."], 0.5 + 0.4 * 0.5),
        (["$140?", "$170.", "Nice bike.", "Thanks."], 0.5 + 0.4 * 0.9 * 0.5),
        (["$140?", "$170.", "$141?", "I'm staying at $170."], 0.9 * 0.5),
        (["$140?", "$170 is my final offer."], 0.5),
        (["$140?", "$170, and that is not my final offer."], 0.5 + 0.4 * 0.5),
        (["$140?", "$170 is the lowest I can go.", "Nice bike.", "Thanks."], 0.9 * 0.5),
    ],
)
def test_an_open_bargain_counts_the_agents_bid_only_while_it_draws_concessions(lines, worth):
    dialogue = said(BUYER, bike(), *lines)
    assert prospect(BUYER, dialogue, RULES.search) == pytest.approx(0.95 * worth)
    plain = RULES.search.model_copy(update={"bid_weight": 0, "idle_discount": 1})
    assert prospect(BUYER, dialogue, plain) == pytest.approx(0.95 * 0.5)


def test_a_sellers_prospect_mirrors_the_buyers():
    seller = replace(BUYER, agent="seller")
    dialogue = said(BUYER, bike(), "$140?", "$185.", "$155?")
    assert prospect(seller, dialogue, RULES.search) == pytest.approx(0.95 * (0.25 + 0.4 * 0.5))


@pytest.mark.parametrize("steerable", [False, True])
async def test_the_chosen_strategy_is_in_the_actors_prompt_and_not_in_the_stored_one(steerable):
    actor = FakeModel(steerable=steerable)
    settings = load_settings(None, ["counterpart=rules", "search.simulations=0"])
    _, pairs = await search_job(BUYER, settings)(Root(0, bike(), said(BUYER, bike())), {"reference": actor})
    stored = pairs[0]["prompt"]
    for strategy, request in zip(BUYER.strategies, actor.requests, strict=True):
        assert request.messages[:-1] == stored[:-1]
        added = request.messages[-1]["content"].removeprefix(stored[-1]["content"]) + request.reply_start
        assert [name for name in BUYER.strategies if f"[{name}]" in added] == [strategy]
        assert request.reply_start == (f"[{strategy}]" if steerable else "")
    assert stored[-1]["content"] == "The price is $200."
    assert pairs[0]["chosen"][0]["content"].startswith(("[propose] How about", "[counter] How about"))


async def test_a_root_that_is_already_won_is_not_searched():
    root = Root(0, CHARITY, said(DONATION, CHARITY, "Will you give?", "Yes."))
    models = {"reference": FakeModel(), "counterpart": FakeModel(), "judge": saying("donates")}
    search, pairs = await search_job(DONATION, load_settings())(root, models)
    assert (search["stop"], pairs, models["reference"].requests) == ("already_over", [], [])


def record(name, *lines):
    messages = tuple(Message(*line.split(": ")) for line in lines)
    return Record(name, replace(bike(item=name), id=name), messages, None)


def test_roots_are_the_open_states_where_the_agent_is_to_speak():
    lines = ["seller: Hi!", "buyer: Hello.", "buyer: $150?", "seller: $180.", "buyer: Deal.", "seller: Thanks."]
    roots = sorted(corpus_roots(BUYER, [record("bike", *lines)], seed=0), key=BUYER.turns)
    assert [[message.text for message in root.messages[1:]] for root in roots] == [
        ["The price is $200. Hi!"],
        ["The price is $200. Hi!", "Hello. $150?", "$180."],
    ]


def test_a_prefix_of_the_roots_covers_many_dialogues_and_early_and_late_turns():
    lines = [f"{speaker}: Remark {number}x." for number in range(12) for speaker in ("buyer", "seller")]
    records = [record(f"item {number}", *lines) for number in range(30)]
    roots = corpus_roots(BUYER, records, seed=0)
    assert roots == corpus_roots(BUYER, records[::-1], seed=0)
    assert (len(roots), len({root.scenario.id for root in roots[:30]})) == (300, 30)
    assert {BUYER.turns(root) // 2 for root in roots[:30]} == set(range(5))
