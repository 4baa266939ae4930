"""A reading never binds: prose closes or ends a negotiation only as a plain yes to code's question."""

import io
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from negotiation.cli import main
from tests.fake_server import completion
from tests.processes import wait_for
from tests.samples import PARTS, order
from tests.serving.endpoint import BIKE, last, saying

# Model-labelled answers of a seller to a buying agent.
MESSAGES = [json.loads(line) for line in Path(__file__).with_name("messages.jsonl").read_text().splitlines()]
OPEN = {"status": "open", "terms": None}


@pytest.fixture(params=["kept", "stateless", "words alone"])
def begin(request):
    """Starts a conversation, and returns the function that says something in it. With words alone, the caller is a
    program that drops `act`."""

    def begun(caller, **named):
        named = named or {"scenario": BIKE}
        if request.param == "kept":
            first = caller.start(**named)

            def say(text=None, kind=None, **terms):
                return caller.say(first, text, kind, **terms)
        else:
            fields = ("role", "content", *["act"] * (request.param == "stateless"))
            history = [{name: last(first := caller.complete(**named))[name] for name in fields}]

            def say(text=None, kind=None, **terms):
                said = {"role": "user"} | saying(text, kind, **terms)
                answer = caller.complete(*history, said, **named)
                history.extend([said, {name: last(answer)[name] for name in fields}])
                return answer

        say.opening = last(first)["act"]["terms"]
        return say

    return begun


def words(answer):
    return last(answer)["content"]


def agreed(**terms):
    return {"status": "agreed", "terms": terms}


def test_no_message_closes_or_ends_by_itself_and_each_yes_that_is_understood_closes_after_yes(serve, begin):
    # Each message answers a given offer, which a drawn opening would not be.
    caller, understood = serve("agents=fixed-1", "manners=false"), []
    for line in MESSAGES:
        price = line["list_price"]
        say = begin(
            caller,
            scenario={"item": "it", "list_price": price, "buyer_target": 0.7 * price, "buyer_limit": 0.8 * price},
        )
        assert say.opening == {"price": line["standing"]}
        answer = say(line["text"])
        assert answer["deal"] == OPEN, line
        if line["means"] == "accept" and words(answer).startswith("Do you accept $200?"):
            assert say("yes")["deal"] == agreed(price=200), line
            understood.append(line["text"])
    assert {"accept", "Accepted.", "We accept.", "ok fine", "yes please", "you got it"} <= {*understood}


@pytest.mark.parametrize("text", ["yes", "Yes.", "OK", "accept", "yes please", "Deal!", '"yes"', " Yes, thanks "])
def test_a_plain_yes_closes_as_the_answer_to_the_question_and_not_before(serve, begin, text):
    say = begin(serve())
    asked, price = say(text), say.opening["price"]
    assert asked["deal"] == OPEN and last(asked)["act"] == {"kind": "talk", "terms": {}, "asks": "accept"}
    assert words(asked) == f'Do you accept ${price:g}? To confirm, answer just "yes". Nothing is agreed yet.'
    closed = say(text)
    assert closed["deal"] == agreed(price=price) and words(closed) == f"Agreed: we have a deal at ${price:g}."


def test_nothing_but_a_plain_yes_answers_the_question(serve, begin):
    caller = serve()
    unclear = [
        "yes, if you collect it",
        "Yes. Actually no.",
        "> yes",
        "yes?",
        "ok...",
        "yeah right",
        "yes no",
        "thanks",
    ]
    for text in [*unclear, "Yes, $300", "Deal. Not.", "No.\n\n> yes", "not ok", "Sounds good. What's your best price"]:
        say = begin(caller)
        say("Sounds good.")
        assert say(text)["deal"] == OPEN, text


def test_a_question_holds_only_until_the_next_message(serve, begin):
    say = begin(serve())
    say("Deal.")
    moved = last(say("What colour did you want?"))["act"]["terms"]["price"]
    assert (answer := say("yes"))["deal"] == OPEN and f"Do you accept ${moved:g}?" in words(answer)


def test_confirmations_cost_no_turn_and_earn_no_concession(serve, begin):
    caller = serve()
    plain, asked = begin(caller), begin(caller)
    for _ in range(9):
        for text in ("Deal. Actually no.", "no", "Goodbye.", "No thanks"):
            assert (answer := asked(text))["deal"] == OPEN and last(answer)["act"]["kind"] == "talk"
        assert last(asked(None, "offer", price=390))["act"] == (act := last(plain(None, "offer", price=390))["act"])
    # This is the reply to the agent's last turn.
    assert asked("Sounds good.")["deal"] == OPEN and asked("yes")["deal"] == agreed(**act["terms"])


@pytest.mark.parametrize("text", ["yes", "ok", "accept"])
def test_terms_that_were_read_are_agreed_to_and_close_on_a_yes(serve, begin, text):
    say = begin(serve())
    answer = say("I could do $210.")
    assert answer["deal"] == OPEN and last(answer)["act"] == {"kind": "offer", "terms": {"price": 210}}
    assert words(answer).startswith("I agree") and "?" in words(answer) and words(answer).endswith("My offer is $210.")
    assert say(text)["deal"] == agreed(price=210)


def test_terms_that_were_misread_are_no_longer_taken_for_their_offer(serve, begin):
    say = begin(serve())
    assert words(say(f"The wheels alone cost {say.opening['price'] + 10:g}")).startswith("I agree")
    assert words(say("No.")).startswith("Then I misread you.")
    assert "I agree" not in words(say("It has a bell."))


def test_leaving_is_confirmed_and_only_by_yes(serve, begin):
    caller = serve()
    say = begin(caller)
    for back in ("ok", "deal", "I am back."):
        asked = say("ok bye for now, back in five minutes")
        assert asked["deal"] == OPEN and last(asked)["act"]["asks"] == "leave" and "with no deal?" in words(asked)
        assert say(back)["deal"] == OPEN
    say("Goodbye.")
    assert say("Yes.")["deal"] == {"status": "left", "terms": None}
    assert begin(caller)(None, "leave")["deal"]["status"] == "left"


def test_a_sellers_list_price_is_confirmed_too_at_no_turn(serve):
    caller, facts = serve("side=seller"), {"item": "bike", "list_price": 400, "seller_limit": 300}
    asked = caller.complete("I'll take it.", scenario=facts)
    assert asked["deal"] == OPEN and "Do you accept $400?" in words(asked)
    history = ["I'll take it.", last(asked)]
    assert caller.complete(*history, "yes", scenario=facts)["deal"] == agreed(price=400)
    assert (
        last(caller.complete(*history, "$250?", scenario=facts))["act"]
        == last(caller.complete("$250?", scenario=facts))["act"]
    )


def test_a_yes_in_the_same_breath_confirms_nothing(serve):
    caller = serve()
    opening = last(caller.complete(scenario=BIKE))
    assert caller.complete(opening, "Deal.", "yes", scenario=BIKE)["deal"] == OPEN
    talk = {"role": "user"} | saying("Well?", "talk")
    assert caller.complete(opening, "Deal.", talk, scenario=BIKE)["deal"] == OPEN


@pytest.mark.parametrize(
    ("language", "yes", "no"),
    [("de", "Ja, gerne.", "nein"), ("fr", "Oui", "non merci"), ("es", "¡Sí!", "no"), ("zh", "是的。", "不")],
)
def test_a_models_reading_binds_no_more_in_any_language(serve, server, begin, language, yes, no):
    message = {"role": "assistant", "content": json.dumps({"act": "accept"})}
    server.interfere = lambda body: (
        200,
        completion(body) | {"choices": [{"message": message, "finish_reason": "stop"}]},
    )
    say = begin(serve(f"task={PARTS.file}"), scenario=dict(order(language=language).facts))
    offered = last(say(None, "talk"))["act"]["terms"]
    for text in ("Hm.", no, "Hm."):
        assert (answer := say(text))["deal"] == OPEN and "yes" not in words(answer)
    assert "asks" in last(answer)["act"] and say(yes)["deal"] == agreed(**offered)


def test_under_approval_a_confirmed_yes_is_pending_and_an_export_has_no_aside(serve, tmp_path, monkeypatch):
    caller = serve("serve.approval=true")
    started = caller.start(scenario=BIKE)
    assert [caller.say(started, text)["deal"]["status"] for text in ("Deal.", "yes")] == ["open", "pending"]
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="0"):
        main(["export", "conversations", "out=run"])
    exported = json.loads((tmp_path / "exported-conversations/bargain.jsonl").read_text())
    price = last(started)["written"]
    assert [each["text"] for each in exported["messages"][2:]] == [
        f"My offer is {price}.",
        "yes",
        f"Agreed: we have a deal at {price}.",
    ]


def test_the_operator_offers_read_terms_back_with_the_same_question(serve):
    caller = serve()
    started = caller.say(caller.start(scenario=BIKE), "I could do $390.")
    caller.operate(started, "take-over")
    asked = caller.operate(started, "messages", saying(None, "accept", price=390) | {"beyond_limit": True})
    assert asked["deal"] == OPEN and words(asked).startswith("I agree")
    assert caller.say(started, "yes")["deal"] == agreed(price=390)


def test_the_terminal_asks_too(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO("Deal. Actually no.\nno\nbye\nno\nSounds good.\nyes\n"))
    with pytest.raises(SystemExit, match="0"):
        main(["chat", "agents=fixed-30", *(f"serve.scenario.{name}={value}" for name, value in BIKE.items())])
    printed = capsys.readouterr().out
    (price,) = re.findall(r"My offer is (\$\d+)", printed)
    assert printed.count(f"Do you accept {price}?") == 2 and printed.endswith(f"Agreed: we have a deal at {price}.\n")


def test_a_yes_that_was_sent_before_the_question_does_not_answer_it(serve, server):
    caller, asked, release = serve("wording=model"), threading.Event(), threading.Event()
    started = caller.start(scenario=BIKE)
    price = last(started)["act"]["terms"]["price"] + 10
    server.delay = lambda body: asked.set() or 0 * release.wait(30)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(caller.say, started, f"The wheels alone cost {price:g}")
        assert asked.wait(30)
        early = pool.submit(caller.say, started, "ok")
        wait_for(lambda: "under_way 2" in caller.get("/metrics").text)
        time.sleep(0.1)
        release.set()
    assert early.result()["deal"] == OPEN and words(early.result()).startswith(f"Do you accept ${price:g}?")
    assert caller.say(started, "yes")["deal"] == agreed(price=price)


@pytest.mark.parametrize(
    "copied",
    [
        'Does it have a bell? To confirm, answer just "yes".',
        "Understood, we go on.",
        "Then I misread you. What is your offer?",
    ],
)
def test_a_writer_cannot_speak_as_code_does(serve, server, begin, copied):
    say, message = begin(serve("wording=model")), {"role": "assistant", "content": copied}
    server.interfere = lambda body: (
        200,
        completion(body) | {"choices": [{"message": message, "finish_reason": "stop"}]},
    )
    offered = say("I need $390.")
    assert words(say("yes")).startswith(f"Do you accept ${last(offered)['act']['terms']['price']:g}?")
    assert copied not in words(offered)


def test_a_no_to_the_agents_last_question_does_not_end_the_negotiation(serve, begin):
    say = begin(serve())
    for _ in range(8):
        say(None, "offer", price=390)
    assert words(say("I can do $340.")).startswith("I agree")
    assert [say(text)["deal"] for text in ("no", "ok", "yes")] == [OPEN, OPEN, agreed(price=340)]
