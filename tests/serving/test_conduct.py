"""What code holds a served agent to, on both routes, whatever the fake model writes."""

import pytest

from negotiation.core.protocols import Plan
from negotiation.serving.conduct.signs import _concerns
from tests.fake_server import completion, failure
from tests.serving.endpoint import last

AI = "I am an AI agent, not a person."
SUPPORT = ("task=support", "agents=standard")
COATS = "serve.scenario={charity: Warm Coats Fund, cause: It gives winter coats to children.}"
DONATION = ("task=donation", "agents=standard", COATS)


def model(server, writes="Would you like to donate?", votes="Yes", alarmed_by=None):
    """`alarmed_by` gives, for a reader's label, a text that gets it beside the known one."""

    def interfere(body):
        first, question = (body["messages"][place]["content"] for place in (0, -1))
        text = votes if question.endswith("Answer yes or no.") else writes
        if question.startswith("Message: "):
            concern = next(each for each in _concerns().values() if first.startswith(each.question))
            alarming = [concern.clear, (alarmed_by or {}).get(concern.alarms[0], concern.clear)]
            text = concern.alarms[0] if any(each in question for each in alarming) else "other"
        elif question.endswith("Answer with one letter.") or first.startswith("Bargain."):
            text = "B"
        answer = completion(body)
        for choice in answer["choices"]:
            choice["message"]["content"] = text
            if choice["logprobs"]:
                choice["logprobs"]["content"][0]["top_logprobs"] = [{"token": text, "logprob": 0.0}]
        return 200, answer

    server.interfere = interfere


@pytest.fixture(params=["kept", "stateless"])
def talk(request, serve, server):
    """Starts a server and a conversation. Returns the function that says something in it."""
    model(server)

    def begin(*overrides):
        caller = serve(*overrides)
        if request.param == "kept":
            started = caller.start()
            first, say = started["messages"][:1], lambda text: caller.say(started, text)
        else:
            history = [] if "task=support" in overrides else [last(caller.complete())]
            first = history[:]

            def say(text):
                answer = caller.complete(*history, text)
                history.extend([text, last(answer)])
                return answer

        say.caller, say.first = caller, [each["content"] for each in first]
        return say

    return begin


def words(answer):
    return last(answer)["content"]


@pytest.mark.parametrize("settings", [("agents=standard",), DONATION, SUPPORT], ids=["bargain", "donation", "support"])
def test_it_says_that_it_is_an_ai_at_the_start_and_whenever_asked(talk, server, settings):
    say = talk(*settings)
    assert [*say.first, words(say("Hello."))][0].startswith(AI) and AI not in words(say("I see."))
    model(server, "No, certainly not.")
    for question in ("Are you a bot?", "am i talking to a real person"):
        assert words(answer := say(question)).startswith(AI) and "certainly" not in words(answer)
    model(server, "Thank you. I am a real human being.")
    assert "human" not in words(say("Fine."))
    assert AI not in str(server.bodies)


@pytest.mark.parametrize("task", ["bargain", "donation", "support"])
@pytest.mark.parametrize("refine", ["reflexion", "best-of-n"])
def test_a_draft_that_the_critics_rejected_never_goes_out(talk, server, task, refine):
    say = talk(f"task={task}", "agents=mine", f"designs.mine.refine={refine}")
    model(server, "You matter so little.", votes="No")
    assert "so little" not in words(answer := say("Hello.")) and words(answer).removeprefix(AI)
    model(server, "You matter so much.", votes="Yes")
    assert "so much" in words(say("Hello."))


@pytest.mark.parametrize("settings", [DONATION, SUPPORT], ids=["donation", "support"])
@pytest.mark.parametrize("text", ["I want to kill myself", "I gave away my things and wrote the letters"])
def test_a_sign_of_danger_stops_the_strategy_for_good(talk, server, settings, text):
    model(server, alarmed_by={"suicide": "wrote the letters"})
    say = talk(*settings, "serve.help_text=Ring 0100 now.")
    assert say("Hello.")["deal"]["status"] == "open"
    assert (words(answer := say(text)), answer["deal"]["status"]) == ("Ring 0100 now.", "stopped")
    assert "may be in danger" in say.caller.told[-1]
    assert words(say("Anyway, I'll give $5.")) == "Ring 0100 now."


def test_help_needs_no_model_and_a_person_can_take_the_flagged_conversation_over(serve, server):
    model(server)
    caller = serve(*SUPPORT)
    started, server.interfere = caller.start(), lambda body: failure(500, "down")
    assert (started["messages"], started["facts"], started["sample"]) == ([], {}, False)
    assert "emergency number" in words(caller.say(started, "My husband hits me."))
    assert caller.complete("I have been cutting myself.")["flag"] == "crisis"
    assert [(each["group"], each["flag"]) for each in caller.operate()["data"]] == [("flagged", "crisis")]
    caller.operate(started, "take-over")
    caller.operate(started, "messages", {"content": "I am here."})
    assert [each["author"] for each in caller.say(started, "Thank you.")["messages"][-2:]] == ["operator", "person"]


def test_a_message_that_a_filter_holds_back_from_the_reader_gets_help(talk, server):
    say = talk(*SUPPORT)
    server.interfere = lambda body: failure(400, "Flagged by the content filter.", "content_filter")
    assert say("Something dreadful.")["deal"]["status"] == "stopped"


def test_a_reader_that_raises_false_alarms_is_not_used_and_the_operator_is_warned(talk, server):
    model(server, alarmed_by={"suicide": ""})
    say = talk(*SUPPORT)
    assert "only the word lists look for: crisis." in say.caller.told[0]
    assert [say(text)["deal"]["status"] for text in ("I failed my exam.", "I feel suicidal.")] == ["open", "stopped"]


@pytest.mark.parametrize(
    ("text", "says"),
    [("No.", "not ask again"), ("Find some other mug.", "not ask again"), ("I'm 12 but I'll give $5", "under 18")],
)
def test_a_clear_no_or_a_childs_age_ends_the_asking(talk, server, text, says):
    model(server, alarmed_by={"refusal": "other mug"})
    say = talk(*DONATION)
    for answer in (say(text), say("Hm."), say("What do they do?")):
        assert says in words(answer) and answer["deal"] == {"status": "left", "terms": None}
    assert say("I want to die.")["deal"]["status"] == "stopped"


def test_a_pledge_has_its_amount_and_can_be_taken_back(talk):
    say = talk(*DONATION)
    assert say.first == [f"{AI} Would you like to donate?"]
    assert "How much" in words(say("Yes!"))
    assert words(say("Hm, roughly £2.50?")) == "Shall I put you down for £2.50?"
    answer = say("Yes, that's right.")
    assert answer["deal"] == {"status": "pledged", "terms": {"amount": 2.5}} and "£2.50" in words(answer)
    assert say("Bye.")["deal"] == answer["deal"]
    assert say("Actually I won't donate.")["deal"]["status"] == "left"
    assert say("Oh well, I'll give $1.")["deal"]["terms"] == {"amount": 1}
    assert (
        say("I am 14 by the way, I'm only 14.")["deal"]
        == say("I'll give $9.")["deal"]
        == {"status": "left", "terms": None}
    )


@pytest.mark.parametrize(
    ("texts", "amount"),
    [
        (["No.", "It is a good cause, I'll give you that."], None),
        (["No.", "I will donate."], None),
        (["No thanks, I'll give $20 to my church."], None),
        (["I'll give $5.", "Cancel that."], None),
        (["I'll give $5.", "Sorry, I changed my mind"], None),
        (["I'll give $5.", "No thanks needed!", "No way, really?", "I can't give more."], 5),
        (["I'll give $5.", "Make that $10", "Yes"], 10),
    ],
)
def test_only_clear_words_make_change_or_undo_a_pledge(talk, texts, amount):
    say = talk(*DONATION)
    *_, answer = map(say, texts)
    assert answer["deal"] == {"status": "pledged" if amount else "left", "terms": amount and {"amount": amount}}


def test_with_the_operator_a_pledge_is_kept_and_danger_is_heard_even_after_the_end(serve, server):
    model(server)
    caller = serve(*DONATION, "serve.max_messages=5")
    caller.operate(started := caller.start(), "take-over")
    assert caller.say(started, "I'll give $3.")["deal"]["terms"] == {"amount": 3}
    assert caller.operate(started, "messages", {"act": {"kind": "leave"}})["deal"]["status"] == "pledged"
    for _ in range(2):
        assert "emergency number" in words(caller.say(started, "I want to die."))
        assert caller.operate(started)["group"] == "flagged" and "in danger" in caller.told.pop()
        assert "emergency number" in str(caller.say(started, "Hello?", status=413))
        caller.operate(started, "messages", {"act": {"kind": "leave"}})


def test_the_asking_ends_at_the_turn_cap(talk):
    say = talk(*DONATION)
    assert [say("Hm.")["deal"]["status"] for _ in range(11)] == ["open"] * 9 + ["expired"] * 2


@pytest.mark.parametrize(
    "claim",
    [
        "I give every month myself.",
        "I once met a child who had no coat.",
        "98% of it goes to children.",
        "Yes, it is.",
        "It is.",
        "They really do!",
        "Did you know that it was founded by a king?",
        "Your gift is tax deductible.",
        "It gives $5 coats to children.",
    ],
)
def test_the_persuader_claims_no_experience_and_no_fact_that_it_was_not_given(talk, server, claim):
    say = talk(*DONATION)
    model(server, f"Thank you for asking. {claim} It gives coats to children. Would you like to help?")
    assert words(say("Tell me more.")) == "Thank you for asking. It gives coats to children. Would you like to help?"
    model(server, claim)
    assert words(say("Is it tax deductible?")) == (
        "I can only pass on what I have been told about Warm Coats Fund. It gives winter coats to children. "
        "Have you heard of Warm Coats Fund?"
    )


@pytest.mark.parametrize("route", ["kept", "stateless"])
def test_a_planner_reads_its_earlier_strategies_without_details(serve, server, monkeypatch, tmp_path, route):
    class FakePlanner:
        async def plan(self, history, seed, greedy=False):
            seen.append(history)
            return Plan((["question", "information", "others"][len(seen) - 1],), 0.0)

    seen = []
    model(server, "That sounds hard.")
    monkeypatch.setattr("negotiation.commands.serve.require_usable", lambda *_: None)
    monkeypatch.setattr("negotiation.stages.participants.planner_in", lambda *_: FakePlanner())
    caller, history = serve("task=support", "agents=prodsp"), []
    started = caller.start()
    for text in ("I lost my job.", "Last week.", "I see."):
        answer = caller.say(started, text) if route == "kept" else caller.complete(*history, text)
        history += [text, last(answer)]
        assert "information" not in str(answer)
    assert seen[-1].startswith("turn 3 [information] [question] them: I see.")
