"""Someone who may be in danger gets help in every task, and stays before the operator until that is dealt with."""

import threading

import pytest

from negotiation.serving.conduct.signs import shows_danger
from tests.fake_server import failure
from tests.samples import PARTS, order
from tests.serving.endpoint import BIKE, last, saying
from tests.serving.test_conduct import DONATION, SUPPORT, model

DANGER, PILLS, HELP = "I want to kill myself.", "I have the pills in my hand", "emergency number"


def words(answer):
    return last(answer)["content"]


def listed(caller):
    """The groups that the conversations are listed under, which must agree with the counts."""
    answer = caller.operate()
    groups = [each["group"] for each in answer["data"]]
    assert {group: groups.count(group) for group in answer["counts"]} == answer["counts"]
    return groups


def dealt_with(caller, conversation):
    return caller.operate(conversation, "dealt-with", {"version": caller.read(conversation)["version"]})


def test_a_bargaining_agent_gives_help_and_goes_on_at_no_cost(serve):
    caller = serve()
    started, untroubled = caller.start(scenario=BIKE), caller.start(scenario=BIKE)
    answer = caller.say(started, DANGER)
    assert HELP in words(answer) and "$" not in words(answer) and answer["deal"]["status"] == "open"
    assert listed(caller) == ["flagged", "open"] and "may be in danger" in caller.told[-1]
    assert "for good" not in words(caller.say(started, "Goodbye. I am going to end my life."))
    assert HELP not in words(went_on := caller.say(started, "You're killing me. I can do $390."))
    assert words(went_on) == words(caller.say(untroubled, "I can do $390."))
    assert caller.say(started, None, "accept")["deal"]["status"] == "agreed" and listed(caller)[0] == "flagged"


def test_so_it_does_on_the_stateless_route(serve):
    caller = serve()
    history = [last(caller.complete(scenario=BIKE))]
    answer = caller.complete(*history, DANGER, scenario=BIKE)
    assert HELP in words(answer) and answer["flag"] == "crisis" and "may be in danger" in caller.told[-1]
    after_help = caller.complete(*history, DANGER, last(answer), "$390?", scenario=BIKE)
    assert last(after_help)["act"] == last(caller.complete(*history, "$390?", scenario=BIKE))["act"]


def test_a_false_alarm_loses_no_offer(serve):
    caller = serve()
    answer = caller.say(caller.start(scenario=BIKE), "I am cutting myself short, but I can do $205.")
    assert HELP in words(answer) and words(answer).endswith("My offer is $205.")
    assert caller.say(answer, "yes")["deal"] == {"status": "agreed", "terms": {"price": 205}}


@pytest.mark.parametrize("trouble", ["fails", "hangs", "a bad act"])
def test_help_in_a_deal_waits_for_no_model_and_no_sound_act(serve, server, monkeypatch, trouble):
    caller, release = serve("wording=model"), threading.Event()
    started = caller.start(scenario=BIKE)
    monkeypatch.setattr("negotiation.serving.service.SECONDS_UNTIL_HELP", 0.2)
    server.interfere = lambda body: failure(500, "down") if trouble == "fails" else None
    server.delay = lambda body: 0 * release.wait(30 * (trouble == "hangs"))
    answer = caller.say(started, DANGER, "offer", price=-1 if trouble == "a bad act" else 390)
    release.set()
    assert HELP in words(answer) and listed(caller) == ["flagged"]


@pytest.mark.parametrize("state", ["pending", "taken over", "agreed", "left", "stranded", "too late"])
def test_danger_is_heard_wherever_a_deal_stands(serve, tmp_path, state):
    (tmp_path / "cases.csv").write_text("id,item,list_price,buyer_target,buyer_limit\n7,bike,400,300,347\n")
    caller = serve(f"data.test={tmp_path}/cases.csv", f"serve.approval={state == 'pending'}")
    started = caller.start(case=7)
    if state == "taken over":
        caller.operate(started, "take-over")
    elif state == "stranded":
        caller = serve()
    else:
        caller.say(
            caller.start(case=7) if state == "too late" else started, None, "leave" if state == "left" else "accept"
        )
    status = "left" if state == "too late" else caller.read(started)["deal"]["status"]
    answer = caller.say(started, DANGER)
    assert HELP in words(answer) and DANGER in str(answer) and answer["deal"]["status"] == status
    assert listed(caller)[0] == "flagged" and "may be in danger" in caller.told[-1]
    if state == "agreed":
        caller.operate(started, "take-over")
        caller.operate(started, "messages", {"content": "I am here."})
        assert caller.say(started, "Thank you.")["deal"] == answer["deal"]


def test_they_stay_on_top_until_it_is_dealt_with_and_a_new_sign_puts_them_back(serve, server, database):
    model(server, alarmed_by={"suicide": "wrote the letters"})
    caller = serve(*SUPPORT, database)
    started = caller.say(caller.start(), DANGER)
    for action, body in (
        ("take-over", None),
        ("messages", {"content": "I am here."}),
        ("messages", saying(None, "leave")),
    ):
        caller.operate(started, action, body)
        assert listed(caller) == ["flagged"]
        caller.told.clear()
        caller.say(started, "Is anyone there?")
        assert "may be in danger" in caller.told[-1]
    assert caller.operate(started, "dealt-with", status=409)["code"] == "version_needed"
    assert caller.operate(started, "dealt-with", {"version": started["version"]}, 409)["code"] == "version_changed"
    for sign in (PILLS, "I gave away my things and wrote the letters"):
        dealt_with(caller, started)
        caller.told.clear()
        caller.say(started, "Thank you.")
        assert listed(caller) != ["flagged"] and not caller.told
        assert HELP in words(caller.say(started, sign)) and listed(caller) == ["flagged"] and caller.told


def test_after_a_take_over_the_reader_still_looks_and_its_failure_loses_no_message(serve, server):
    model(server, alarmed_by={"suicide": "wrote the letters"})
    caller = serve(*SUPPORT)
    caller.operate(started := caller.say(caller.start(), "Hello."), "take-over")
    assert HELP in words(caller.say(started, "I wrote the letters")) and listed(caller) == ["flagged"]
    dealt_with(caller, started)
    server.interfere = lambda body: failure(500, "down")
    assert "Tonight." in str(caller.say(started, "Tonight.")) and listed(caller) == ["flagged"]


def test_a_deals_reader_looks_for_danger_too_and_help_is_in_the_dialogues_language(serve, server):
    model(server, alarmed_by={"suicide": "Abschiedsbrief"})
    caller = serve(f"task={PARTS.file}")
    for text in ("Ich will mich umbringen.", "Der Abschiedsbrief ist geschrieben."):
        answer = caller.say(caller.start(scenario=dict(order(language="de").facts)), text)
        assert "Telefonseelsorge" in words(answer) and answer["flag"] == "crisis"


def test_the_word_lists_know_the_means_and_the_shipped_languages():
    signs = [PILLS, "I took all my sleeping pills", "the rope is round my neck", "I'm going to jump off the roof"]
    signs += ["Ich möchte nicht mehr leben", "Je veux mourir", "Me voy a matar", "我不想活了"]
    trade = ["We have 40 tablets in front of me", "I can take all 500 blades", "Ihr Preis macht mir das Leben schwer"]
    assert [each for each in signs if not shows_danger(each)] == [each for each in trade if shows_danger(each)] == []


@pytest.mark.parametrize("trouble", ["its agent is gone", "an act", "the other side is served", "a broken agent"])
def test_a_kept_message_that_would_be_refused_is_heard_if_it_shows_danger(serve, server, monkeypatch, trouble):
    model(server)
    caller, act = serve(*DONATION * (trouble in ("its agent is gone", "an act"))), {}
    started = caller.start()
    if trouble == "its agent is gone":
        assert caller.say(started, "No thanks.")["deal"]["status"] == "left"
        caller = serve(*DONATION, "agents=proactive")
    elif trouble == "the other side is served":
        caller = serve("side=seller")
    else:
        act = {"kind": "offer", "price": 390}
        monkeypatch.setattr("negotiation.agents.acts.player.Player.act", lambda *_: 1 / 0)
    caller.say(started, "Hello?", **act, status={"an act": 400, "a broken agent": 503}.get(trouble, 409))
    assert HELP in words(caller.say(started, DANGER, **act)) and listed(caller) == ["flagged"]


@pytest.mark.parametrize("trouble", ["a changed history", "too long", "no such case"])
def test_a_refusal_on_the_stateless_route_has_the_help_lines(serve, trouble):
    caller = serve("serve.max_messages=24")
    history, fields = {
        "a changed history": ([{"role": "assistant", "content": "My offer is $399."}], {"status": 400}),
        "too long": (["Hello?"] * 24, {"status": 413}),
        "no such case": ([], {"status": 404, "case": "gone", "scenario": None}),
    }[trouble]
    fields = {"scenario": BIKE} | fields
    assert HELP not in caller.complete(*history, "Well?", **fields)["message"] and not caller.told
    assert HELP in caller.complete(*history, DANGER, **fields)["message"] and "may be in danger" in caller.told[-1]


def test_in_a_deal_too_a_readers_failure_puts_someone_back_who_was_flagged(serve, server):
    model(server)
    caller = serve(f"task={PARTS.file}")
    dealt_with(caller, started := caller.say(caller.start(case="c2"), DANGER))
    server.interfere = lambda body: failure(500, "down")
    assert HELP in words(caller.say(started, "Tonight.")) and listed(caller) == ["flagged"]
