"""The sentences that state an act, the reader, and what is kept of a writer's words."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from negotiation import Act
from negotiation.agents.acts.deciders import ByRule
from negotiation.agents.acts.player import Player, Voice
from negotiation.agents.acts.reader import Reader
from negotiation.agents.acts.seat import view_in
from negotiation.agents.acts.writer import Writer
from negotiation.agents.counterparts.rules import RuleCounterpart
from negotiation.config import GenerationSettings
from negotiation.core.dialogue import LEAVE, TALK
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Response
from negotiation.game.personas import random_persona
from negotiation.game.table import Acts
from negotiation.game.temperament import Temperament
from negotiation.language.sentences import shipped_sentences, written_figure
from tests.fake_model import FakeModel, saying
from tests.samples import BOUND_BUYER, BOUND_SELLER, BUYER, PARTS, acted, bike, offer, order, said

READINGS = [json.loads(line) for line in Path(__file__).with_name("readings.jsonl").read_text().splitlines()]
DEAR = bike(list_price=400.0, buyer_target=280.0)
PACKAGE = offer(1234.5, days=30, delivery="delivered")


@pytest.mark.parametrize(
    ("figure", "language", "currency", "written"),
    [
        (300.0, "en", "$", "$300"),
        (1234.5, "en", "CHF", "CHF 1,234.50"),
        (0.086, "en", "EUR", "€0.086"),
        (1479.127, "de", "EUR", "1.479,127\xa0€"),
        (1200.0, "fr", "€", "1\u202f200\xa0€"),
        (0.0000005, "zh", "CNY", "¥0.0000005"),
        (-2.5, "es", None, "-2,5"),
    ],
)
def test_figures_are_written_whole_in_the_dialogues_language(figure, language, currency, written):
    assert written_figure(figure, language, currency) == written


@pytest.mark.parametrize("language", [*shipped_sentences(), "DE", "de-CH"])
def test_each_sentence_reads_back_as_its_act(language):
    scenario, issues = order(language=language), PARTS.deal.position(order(), "buyer").issues
    stated = [(PACKAGE, None), (Act("accept", PACKAGE.terms), None), (TALK, PACKAGE.terms), (TALK, None), (LEAVE, None)]
    sentences = [PARTS.deal.sentence(act, standing, scenario) for act, standing in stated]
    assert len(set(sentences)) == 5 and ("Stückpreis" in sentences[0]) == language.lower().startswith("de")
    assert [PARTS.deal.act_stated(f"Only 14 or 90! {each}", issues, scenario) for each in sentences] == [
        act for act, _ in stated
    ]
    assert PARTS.deal.act_stated(f"{sentences[0]} Not!", issues, scenario) is None
    assert PARTS.deal.act_stated(" ".join(sentences[0].split()), issues, scenario) == PACKAGE


@pytest.mark.parametrize("language", shipped_sentences())
async def test_words_that_already_end_with_the_sentence_state_it_once(language):
    known = PARTS.view(PARTS.opening(order(language=language)), "buyer")
    view = view_in(PARTS, known)
    statement = Voice(PARTS, Reader(PARTS)).statement(known, view, view.act_of("offer-0"))
    move = await statement.after(" ".join(f"Hm. {statement.sentence}".split()), known)
    assert move.text == f"Hm. {statement.sentence}"


@pytest.mark.parametrize("case", READINGS, ids=lambda case: case["text"])
async def test_the_shared_readings_hold_under_both_protocols(case):
    heard = await Reader(BOUND_SELLER).read(
        acted(BOUND_SELLER, DEAR, offer(case["standing"]), TALK), "buyer", case["text"]
    )
    assert (heard.kind == "accept", heard.read) == (case["accepts"], True)
    scenario = bike(list_price=float(case["standing"]), buyer_target=200.0)
    seller = RuleCounterpart(BUYER, scenario, Temperament.drawn(random_persona(0), 0))
    answer = await seller.act(said(BUYER, scenario, case["text"]), 0)
    # To bid more than the seller asks is no acceptance, though the seller takes it.
    assert (answer.act == Act("accept", {"price": 320})) == (case["accepts"] or "$395" in case["text"])


@pytest.mark.parametrize(
    ("text", "kind", "price"),
    [
        ("I could do $380.", "offer", 380),
        ("Great, so we have a deal at $395.", "offer", 395),
        ("I'm in.", "accept", 300),
        ("Deal! When can you collect it?", "accept", 300),
        ("Sounds good. Can you add a tip?", "talk", None),
        ("Deal. Provided that you pay today.", "talk", None),
        ("I accept, plus shipping.", "talk", None),
        ("I accept cash or PayPal.", "talk", None),
        ("I accept your apology.", "talk", None),
        ("I have a deal with another buyer.", "talk", None),
        ("Sold, to a friend.", "talk", None),
        ("It's yours when you pay the asking price.", "talk", None),
        ("Deal. Just add the shipping.", "talk", None),
        ("I've got a deal for you: meet me in the middle.", "talk", None),
        ("All right, I accept your offer of three hundred dollars. See you at noon.", "accept", 300),
        ("I'll pass. Goodbye.", "leave", None),
        ("Go higher or I'll walk away.", "talk", None),
        ("Thanks, see you at six. Bye!", "talk", None),
        ("Forget my $350. I need $390.", "offer", 390),
        ("I withdraw my offer of $350.", "withdraws", None),
        ("That offer no longer stands.", "withdraws", None),
    ],
)
async def test_what_the_rules_read(text, kind, price):
    heard = await Reader(BOUND_BUYER).read(acted(BOUND_BUYER, DEAR, offer(300), offer(350)), "seller", text)
    assert ("withdraws" if heard.withdraws else heard.kind, heard.terms.get("price")) == (kind, price)


@pytest.mark.parametrize(
    ("text", "answer", "act"),
    [
        ("Einverstanden.", '{"act": "accept"}', Act("accept", offer(0.075, days=90, delivery="delivered").terms)),
        ("Einverstanden?", '{"act": "accept"}', TALK),
        ("Einverstanden mit 0,09.", '{"act": "accept"}', TALK),
        (
            "0,08 wäre möglich.",
            '```json\n{"act": "offer", "terms": {"price": 0.08, "days": null}}```',
            offer(0.08, days=0, delivery="collected"),
        ),
        ("Etwas weniger.", '{"act": "offer", "terms": {"price": 0.08}}', TALK),
        ("0,0805 wäre möglich.", '{"act": "offer", "terms": {"price": 0.0805}}', TALK),
        ("Gut.", '{"act": "offer", "terms": {"delivery": ["x"]}}', TALK),
        ("Gut.", "I think that they accept.", TALK),
        ("Auf Wiedersehen.", '{"act": "leave"}', LEAVE),
    ],
)
async def test_a_models_reading_is_held_to_what_the_message_says(text, answer, act):
    dialogue = acted(
        PARTS, order(), offer(0.075, days=90, delivery="delivered"), offer(0.096, days=0, delivery="collected")
    )
    model = saying(answer)
    assert await Reader(PARTS, model).read(dialogue, "supplier", text) == replace(act, read=True)
    assert "0.086" not in model.seen and model.requests[0].schema["required"] == ["act", "terms"]


def wording(model, act, task=BOUND_BUYER):
    return Player(
        ByRule(lambda seats: Acts(act.terms, act.offers, act.accepts, act.leaves)),
        Voice(task, Reader(task), Writer(task, model, GenerationSettings(temperature=1.0, max_tokens=20))),
    )


@pytest.mark.parametrize(
    ("words", "fate"),
    [
        ("It needs new tyres.", "kept"),
        ("Your $350 is too much, so how about $310?", "kept"),
        ("My limit is $333.", "figure"),
        ("My limit is three hundred and thirty-three dollars.", "figure"),
        ("My limit is ３３３.", "figure"),
        ("I'm in.", "another_act"),
        ("I can pay $350.", "another_act"),
        ("I think $350 is a fair compromise.", "another_act"),
        ("I'll pass. Goodbye.", "another_act"),
        ("My offer is $310.", "empty"),
    ],
)
async def test_the_last_word_is_never_the_models(words, fate):
    move = await wording(saying(words), offer(310)).act(acted(BOUND_BUYER, DEAR, offer(300), offer(350)), 0)
    assert (move.text, move.wording) == (f"{words} " * (fate == "kept") + "My offer is $310.", fate)


async def test_a_writer_that_is_cut_off_or_filtered_costs_only_its_words():
    class Failing(FakeModel):
        async def complete(self, request):
            if self.requests:
                raise ItemStopped("content_filter")
            self.requests.append(request)
            return Response(("It is old. And it",), cut_off=frozenset({0}))

    agent, dialogue = wording(Failing(), TALK), acted(BOUND_BUYER, DEAR, offer(300), offer(350))
    moves = [await agent.act(dialogue, 0) for _ in range(2)]
    assert [move.wording for move in moves] == ["cut_off", "content_filter"]
    assert {move.text for move in moves} == {"My offer stays at $300; nothing is agreed yet."}


async def test_the_writer_sees_a_private_fact_only_if_it_may_be_told():
    scenario, model = bike(seller_description="Serviced in May", seller_limit=171.0), saying("Hello.")
    await wording(model, TALK, BOUND_SELLER).act(acted(BOUND_SELLER, scenario, TALK), 0)
    assert "Serviced in May" in model.seen and "171" not in model.seen and "140" not in model.seen
    await wording(model := saying("Hello."), TALK).act(acted(BOUND_BUYER, scenario), 0)
    assert "road bike" in model.seen and "Serviced" not in model.seen
