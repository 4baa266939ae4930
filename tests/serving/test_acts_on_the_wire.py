"""The endpoint under binding acts, without Ray."""

import json
from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from negotiation import load_settings
from negotiation.commands import serve
from negotiation.serving.agent_api import create_app
from tests.fake_server import completion
from tests.samples import PARTS, order

BIKE = {"item": "bike", "list_price": 400, "buyer_target": 300, "buyer_limit": 347}


@contextmanager
def client_of(server, tmp_path, *overrides):
    settings = [f"out={tmp_path}", "agents=fixed-30", f"models.default.base_url={server.url}", *overrides]
    with serve.open_service(load_settings(None, settings), "terminal") as service:
        client = TestClient(create_app(service), base_url="http://127.0.0.1:8000", client=("127.0.0.1", 1))
        with client:
            yield lambda *said, **fields: client.post(
                "/v1/chat/completions",
                content=json.dumps({"model": "fixed-30", "messages": said, "scenario": BIKE} | fields),
            )


@pytest.fixture
def post(server, tmp_path):
    with client_of(server, tmp_path) as post:
        yield post


def user(text=None, kind=None, role="user", **terms):
    return {"role": role, "content": text} | ({"act": {"kind": kind, "terms": terms}} if kind else {})


def said(response):
    assert response.status_code == 200, response.text
    return response.json()["choices"][0]["message"]


def test_a_typed_offer_within_the_limit_is_accepted_and_the_table_stays_closed(post):
    answer = post(first := user("Last price.", "offer", price=340))
    assert said(answer)["act"] == {"kind": "accept", "terms": {"price": 340}}
    assert answer.json()["deal"] == {"status": "agreed", "terms": {"price": 340}}
    again = post(first, said(answer), user("No, 345.", "offer", price=345))
    assert again.json()["deal"] == answer.json()["deal"]
    assert said(again) == {
        "role": "assistant",
        "content": "Agreed: we have a deal at $340.",
        "act": {"kind": "accept", "terms": {"price": 340}},
    }


@pytest.mark.parametrize("keeps_acts", [True, False])
def test_an_offer_in_prose_is_offered_back_for_the_other_side_to_confirm(post, keeps_acts):
    answer = post(first := user("I could do $340."))
    assert (said(answer)["act"], answer.json()["reading"]) == ({"kind": "offer", "terms": {"price": 340}},) * 2
    assert answer.json()["deal"] == {"status": "open", "terms": None}
    own = said(answer) if keeps_acts else user(said(answer)["content"], role="assistant")
    deals = [
        post(first, own, user(text)).json()["deal"]["status"]
        for text in ("Deal.", "Deal, if you tip me.", "I'll pass.")
    ]
    assert deals == ["agreed", "open", "open"]


def test_the_scripted_opening_binds_no_real_person(post):
    answer = post(scenario=BIKE | {"buyer_limit": 500})
    assert (said(answer)["act"]["kind"], answer.json()["deal"]["status"]) == ("offer", "open")


def test_the_table_expires_after_the_turn_cap(post):
    history = [user(None, "offer", price=390)]
    for _ in range(10):
        answer = post(*history)
        assert answer.json()["deal"]["status"] == "open"
        history += [said(answer), user(None, "offer", price=390)]
    assert post(*history).json()["deal"]["status"] == "expired"
    assert post(*history[:-1], user(None, "accept")).json()["deal"]["status"] == "agreed"


@pytest.mark.parametrize("options", [None, {"include_usage": True}])
def test_a_stream_has_the_act_and_the_deal_in_its_last_chunk(post, options):
    text = post(user(None, "offer", price=340), stream=True, stream_options=options).text
    chunks = [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: {")]
    assert (chunks[-1]["act"]["kind"], chunks[-1]["deal"]["status"]) == ("accept", "agreed")
    assert chunks[-2 if options else -1]["choices"][0]["delta"]["act"] == chunks[-1]["act"]


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        ({"kind": "offer"}, "needs price"),
        ({"kind": "offer", "terms": {"price": 300, "tip": 5}}, "no issue 'tip'"),
        ({"kind": "offer", "terms": {"price": float("inf")}}, "finite"),
        ({"kind": "offer", "terms": {"price": "300"}}, "finite"),
        ({"kind": "offer", "terms": {"price": 0}}, "at least"),
        ({"kind": "offer", "terms": {"price": 300}, "read": False}, "read"),
        ({"kind": "bribe"}, "kind"),
        ({"kind": "talk", "terms": {"price": 300}}, "no terms"),
        ({"kind": "accept"}, "no offer to accept"),
        ("accept", "act"),
    ],
)
def test_a_bad_act_is_a_400(post, act, cause):
    answer = post({"role": "user", "content": "Here.", "act": act})
    assert answer.status_code == 400 and cause in answer.json()["error"]["message"]


@pytest.mark.parametrize(
    "own",
    [
        user("Yes.", "offer", "assistant", price=380),
        user("Yes.", "accept", "assistant"),
        user("I can pay $380.", role="assistant"),
    ],
)
def test_a_history_in_which_the_agent_breaks_its_limit_is_refused_without_naming_it(post, own):
    answer = post(user(None, "offer", price=390), own, user(None, "accept"))
    assert answer.status_code == 400 and not any(each.isdigit() for each in answer.json()["error"]["message"])


def test_several_issues_in_german(server, tmp_path):
    facts = dict(order(language="de").facts)
    with client_of(server, tmp_path, f"task={PARTS.folder}/task.yaml") as post:
        off_step = post(user(None, "offer", price=0.0805, days=30, delivery="collected"), scenario=facts)
        assert off_step.status_code == 400 and "multiple of 0.001" in off_step.text
        answer = post(user(None, "offer", price=0.061, days=90, delivery="delivered"), scenario=facts)
        assert said(answer)["content"].startswith(
            "Ich bin ein KI-Agent und kein Mensch. Abgemacht: Wir sind uns einig bei 0,061\xa0€ (Stückpreis), 90 (Tage"
        )
        server.bodies.clear()
        assert post(user("Guten Tag."), scenario=facts).json()["reading"]["kind"] == "talk"
        assert server.bodies[0]["response_format"]["type"] == "json_schema"


def test_a_task_without_a_deal_takes_no_act_and_gives_none(server, tmp_path):
    with client_of(server, tmp_path, "task=donation", "agents=standard") as post:
        assert post(user("Hi.", "talk"), model="standard", scenario={}).status_code == 400
        answer = post(user("Hi."), model="standard", scenario={})
        assert answer.json()["deal"] == {"status": "open", "terms": None} and "act" not in said(answer)


@pytest.mark.parametrize("readings", [("accept", "talk"), ("talk", "accept"), ("leave", "talk")])
def test_a_reader_that_changes_its_mind_changes_no_ending(server, tmp_path, readings):
    def reading(kind):
        message = {"role": "assistant", "content": json.dumps({"act": kind})}
        return lambda body: (200, completion(body) | {"choices": [{"message": message, "finish_reason": "stop"}]})

    with client_of(server, tmp_path, "models.reader.name=fake") as post:
        history = [said(post()), user("Einverstanden.")]
        server.interfere = reading(readings[0])
        first = post(*history)
        server.interfere = reading(readings[1])
        assert post(*history, said(first), user("Hm.", "talk")).json()["deal"] == first.json()["deal"]


def test_no_facts_of_a_request_turn_its_limit_round(server, tmp_path):
    cheap, facts = user(None, "offer", price=1, days=0, delivery="collected"), {"part": "x", "supplier_floor": 4}
    with client_of(server, tmp_path, f"task={PARTS.file}", "side=supplier") as post:
        answers = [post(cheap, scenario=facts | {"list_price": price}) for price in (3.5, 5)]
        assert [each.status_code for each in answers] == [400, 200] and said(answers[1])["act"]["kind"] == "offer"


def test_a_number_of_any_length_is_only_talk(post):
    assert post(user("Tracking number " + "42" * 200)).json()["reading"]["kind"] == "talk"


def test_an_offer_of_the_opening_costs_the_agent_no_turn(post):
    history = [user("Hi.", "offer", "assistant", price=200) | {"opening": True}]
    for _ in range(9):
        history += [theirs := user(None, "offer", price=390), said(post(*history, theirs))]
    assert post(*history, user(None, "offer", price=340)).json()["deal"]["status"] == "agreed"
