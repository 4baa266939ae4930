"""The operator's cases while conversations about them are under way: today's file holds, and a case is agreed once."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from negotiation import UserError
from tests.samples import PARTS
from tests.serving.endpoint import BIKE, last, saying

APPROVAL, OPEN = "serve.approval=true", {"status": "open", "terms": None}
ACCEPT = {"role": "user"} | saying(None, "accept")


@pytest.fixture
def cases(tmp_path):
    """Writes the file, with a bike at this limit, and returns its setting."""

    def written(limit=347, bike="bike,bike,400"):
        rows = ["id,item,list_price,buyer_target,buyer_limit", f"{bike},210,{limit}", "lamp,lamp,50,30,40"]
        (tmp_path / "cases.csv").write_text("\n".join(rows))
        return f"data.test={tmp_path}/cases.csv"

    return written


def offered(answer):
    return last(answer)["act"]["terms"]["price"]


def raised_to(caller, price):
    """A conversation about the bike in which the agent has offered this price."""
    started = caller.start(case="bike")
    while offered(started) < price:
        started = caller.say(started, f"I could do ${price}.")
    assert started["offers"]["assistant"]["terms"] == {"price": price}
    return started


def groups(caller):
    return {each["id"]: each["group"] for each in caller.operate()["data"]}


def test_an_offer_beyond_a_tightened_limit_is_withdrawn_at_the_start_and_both_sides_are_told(serve, cases, database):
    before = serve(cases(), database)
    high, low = raised_to(before, 340), before.start(case="bike")
    after = serve(cases(260), database, "serve.many_deals=true")
    assert [each for each in after.told if high["id"] in each and "$340" in each] and low["id"] not in str(after.told)
    seen = after.read(high)
    assert "can no longer agree to $340" in last(seen)["content"] and "assistant" not in seen["offers"]
    assert "260" not in str(seen["messages"]) and after.operate(high)["private"]["buyer_limit"] == "$260"
    after.say(high, None, "accept", status=400, price=340)
    assert after.say(high, "yes")["deal"] == OPEN
    for conversation in (high, low):
        answers = [after.say(conversation, None, "offer", price=300) for _ in range(5)]
        assert all(each["deal"] == OPEN and offered(each) <= 260 for each in answers)
        assert after.say(conversation, None, "accept")["deal"]["terms"] == {"price": offered(answers[-1])}


@pytest.mark.parametrize("closed_by", ["the agent", "the supplier"])
def test_a_pending_deal_beyond_a_tightened_limit_cannot_be_approved(serve, cases, closed_by):
    before = serve(cases(), APPROVAL)
    if closed_by == "the agent":
        pending = before.say(before.start(case="bike"), None, "offer", price=340)
    else:
        pending = before.say(raised_to(before, 340), None, "accept")
    within = before.say(before.start(case="bike"), None, "accept")
    after = serve(cases(260), APPROVAL)
    assert after.operate(pending, "approve", status=409)["code"] == "not_pending"
    assert after.read(pending)["deal"] == OPEN and after.read(within)["deal"]["status"] == "pending"
    again = after.say(pending, None, "offer", price=205)
    assert again["deal"] == {"status": "pending", "terms": {"price": 205}}
    assert after.operate(pending, "approve", status=409)["code"] == "version_needed"
    assert after.operate(pending, "approve", {"version": again["version"]})["deal"]["status"] == "agreed"


def test_a_limit_in_serve_scenario_holds_too_and_so_does_a_looser_one(serve):
    def with_limit(limit):
        return serve(*(f"serve.scenario.{name}={value}" for name, value in (BIKE | {"buyer_limit": limit}).items()))

    started = with_limit(347).start()
    assert with_limit(305).say(started, None, "offer", price=340)["deal"] == OPEN
    assert with_limit(390).say(started, None, "offer", price=380)["deal"]["status"] == "agreed"


def test_the_operators_own_offer_is_withdrawn_unless_they_meant_to_pass_the_limit(serve, cases):
    before = serve(cases())
    within, beyond = (before.operate(before.start(case="bike"), "take-over") for _ in range(2))
    before.operate(within, "messages", saying(None, "offer", price=340))
    before.operate(beyond, "messages", saying(None, "offer", price=360) | {"beyond_limit": True})
    after = serve(cases(260))
    assert ["assistant" in after.read(each)["offers"] for each in (within, beyond)] == [False, True]


@pytest.mark.parametrize(
    ("row", "limit", "cause"),
    [("other,bike,400", 347, "no longer"), ("bike,bike,400", "", "no longer"), ("bike,piano,4000", 3500, "changed")],
    ids=["gone", "no limit", "another item"],
)
def test_a_conversation_whose_row_is_gone_goes_to_the_operator_and_goes_on_if_it_is_back(
    serve, cases, row, limit, cause
):
    started = serve(cases()).start(case="bike")
    after = serve(cases(limit, row))
    assert groups(after) == {started["id"]: "stranded"} and cause in after.told[-1]
    assert cause in after.operate(started)["trouble"] and cause not in str(after.read(started))
    for said in (("Hello?",), (None, "accept"), ("yes",)):
        answer = after.say(started, *said)
        assert answer["deal"] == OPEN and "passed it to a person" in last(answer)["content"]
    back = serve(cases())
    assert groups(back) == {started["id"]: "open"} and "Hello?" in str(back.read(started))
    assert back.say(started, None, "accept")["deal"]["terms"] == {"price": offered(started)}


def test_the_operator_can_finish_a_conversation_whose_row_or_agent_is_gone(serve, cases):
    before = serve(cases())
    one, other = before.start(case="bike"), before.start(case="lamp")
    after = serve(cases(347, "other,bike,400"), "agents=fixed-10")
    assert set(groups(after).values()) == {"stranded"} and after.say(other, None, "leave")["deal"]["status"] == "left"
    after.operate(one, "take-over")
    assert after.operate(one, "messages", saying(None, "offer", price=350), 409)["code"] == "beyond_limit"
    after.operate(one, "messages", saying(None, "offer", price=300))
    assert after.say(one, None, "accept")["deal"] == {"status": "agreed", "terms": {"price": 300}}


@pytest.mark.parametrize(
    ("old", "new", "terms"),
    [
        ("[0, 14, 30, 60, 90]", "[0, 14, 30, 45]", {"days": 45}),
        (" days: {", " weeks: {", {"weeks": 30}),
        ("step: 0.001", "step: 0.001, between: [4.1, 9]", {"days": 30}),
        ("price_limit", "most", None),
    ],
    ids=["options", "an issue", "a range", "a fact"],
)
def test_a_conversation_whose_issues_changed_goes_to_the_operator(serve, tmp_path, old, new, terms):
    shutil.copytree(PARTS.folder, tmp_path / "mine")
    task = f"task={(file := tmp_path / 'mine/task.yaml')}"
    before, offer = serve(task, APPROVAL), {"price": 4.6, "days": 60, "delivery": "collected"}
    started, pending = (before.say(before.start(case="c2"), None, "talk") for _ in range(2))
    before.say(pending, None, "accept")
    file.write_text(file.read_text().replace(old, new))
    # Left beside a limit that is missing, the old column would have the whole file refused.
    rows = pd.read_csv(cases := tmp_path / "mine/cases.csv")
    rows.drop(columns=old, errors="ignore").to_csv(cases, index=False)
    after = serve(task, APPROVAL)
    assert groups(after) == {started["id"]: "stranded", pending["id"]: "pending"}
    for said in ({"content": "Hello?"}, {"kind": "accept"}, {"kind": "offer", **offer}):
        assert "passed it to a person" in last(after.say(started, **said))["content"]
    assert after.operate(pending, "approve", status=409)["code"] == "version_needed"
    assert after.operate(pending, "approve", {"dry_run": True})["beyond_limit"]
    assert after.operate(started, "take-over")["offers"] == {}
    assert last(after.operate(started, "messages", {"content": "Sorry."}))["content"].startswith("Sorry.")
    if terms is None:
        assert after.operate(started, "messages", saying(None, "offer", **offer), 409)["code"] == "frozen"
        assert after.operate(started, "messages", saying(None, "leave"))["deal"]["status"] == "left"
    else:
        after.operate(started, "messages", saying(None, "offer", price=4.2, delivery="delivered", **terms))
        assert after.say(started, None, "accept")["deal"]["terms"].items() >= terms.items()


def test_a_case_is_agreed_once_on_any_route_and_replica(serve, cases, database):
    replicas = [serve(cases(), database) for _ in range(2)]
    started, waiting = [(each, each.start(case="bike")) for each in replicas * 4], replicas[0].start(case="bike")
    opening = last(replicas[0].complete(case="bike"))
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda each: each[0].say(each[1], None, "accept"), started))
    assert sorted(each["deal"]["status"] for each in answers) == ["agreed", *["left"] * 7]
    caller = replicas[0]
    assert last(caller.say(waiting, "Hello?"))["content"].startswith("My side has already made a deal")
    assert caller.start(409, case="bike")["code"] == "case_closed" and caller.start(case="lamp")
    assert caller.complete(opening, ACCEPT, case="bike", status=409)["code"] == "case_closed"
    caller.operate(next(each for each in answers if each["deal"]["terms"]), method="DELETE")
    assert caller.start(case="bike")


def test_a_deal_on_the_stateless_route_closes_its_case(serve, cases):
    caller = serve(cases())
    opening = last(caller.complete(case="bike"))
    closed = caller.complete(opening, ACCEPT, case="bike")
    assert caller.complete(opening, ACCEPT, last(closed), "Thanks.", case="bike")["deal"] == closed["deal"]
    caller.complete(opening, {"role": "user"} | saying(None, "offer", price=205), case="bike", status=409)
    caller.start(409, case="bike")


def test_a_second_approval_or_acceptance_of_a_case_is_refused(serve, cases, database):
    caller = serve(cases(), APPROVAL, database)
    first, second = (caller.say(caller.start(case="bike"), None, "accept") for _ in range(2))
    taken = caller.operate(caller.say(caller.start(case="bike"), None, "offer", price=390), "take-over")
    caller.operate(taken, "messages", saying(None, "offer", price=300))
    caller.operate(first, "approve")
    refusal = caller.operate(second, "approve", status=409)
    assert refusal["code"] == "case_closed" and first["id"] in refusal["message"]
    assert caller.operate(second, "decline")["deal"]["status"] == "declined"
    accepts = saying(None, "accept", price=390) | {"beyond_limit": True}
    assert caller.operate(taken, "messages", accepts, 409)["code"] == "case_closed"
    assert caller.say(taken, None, "accept")["deal"]["status"] == "left"


def test_a_case_is_agreed_many_times_only_while_the_operator_says_so(serve, cases, monkeypatch):
    shop = serve(cases(), "serve.many_deals=true")
    assert [shop.say(shop.start(case="bike"), None, "accept")["deal"]["status"] for _ in range(2)] == ["agreed"] * 2
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 3 * 86_400)
    later = serve(cases(), "serve.keep_days=1")
    assert groups(later) == {} and later.start(409, case="bike")


@pytest.mark.parametrize("route", ["kept", "stateless"])
def test_a_hundred_turns_can_be_finished(serve, tmp_path, route):
    shutil.copytree(PARTS.folder, tmp_path / "mine")
    (file := tmp_path / "mine/task.yaml").write_text(PARTS.file.read_text().replace("max_turns: 10", "max_turns: 100"))
    caller, high = serve(f"task={file}"), saying(None, "offer", price=9, days=0, delivery="collected")
    answer, history = caller.start(case="c2"), []
    for _ in range(101):
        assert answer["deal"] == OPEN
        if route == "kept":
            answer = caller.say(answer, None, "offer", **high["act"]["terms"])
        else:
            answer = caller.complete(*history, said := {"role": "user"} | high, case="c2")
            history += [said, last(answer)]
    assert answer["deal"]["status"] == "expired"
    with pytest.raises(UserError, match=r"100 turns need serve\.max_messages=203"):
        serve(f"task={file}", "serve.max_messages=200")


def test_asides_cannot_keep_a_negotiation_from_ending(serve):
    caller = serve("serve.max_messages=24")
    started = caller.start(scenario=BIKE)
    for _ in range(11):
        caller.say(started, "Sounds good. What's your best price")
    caller.say(started, "Hello?", status=413)
    assert caller.say(started, "yes")["deal"]["status"] == "agreed"


@pytest.mark.parametrize("row", ["other,bike,400", "bike,bike,380"], ids=["gone", "changed"])
def test_the_operators_offer_does_not_outlast_its_row(serve, cases, row):
    before = serve(cases(), APPROVAL)
    offer, pending = (before.operate(before.start(case="bike"), "take-over") for _ in range(2))
    for each in (offer, pending):
        before.operate(each, "messages", saying(None, "offer", price=340))
    before.say(pending, None, "accept")
    after = serve(cases(260, row), APPROVAL)
    assert "can no longer agree to $340" in last(after.read(offer))["content"]
    after.say(offer, None, "accept", status=400, price=340)
    assert after.operate(pending, "approve", status=409)["code"] == "version_needed"
    after.operate(offer, "messages", saying(None, "offer", price=250))
    assert after.say(offer, None, "accept")["deal"] == {"status": "pending", "terms": {"price": 250}}


def test_two_suppliers_who_say_the_same_on_the_stateless_route_do_not_both_get_the_case(serve, cases):
    caller = serve(cases())
    opening = last(caller.complete(case="bike"))
    assert caller.complete(opening, ACCEPT, case="bike")["deal"]["status"] == "agreed"
    assert caller.complete(opening, ACCEPT, case="bike", status=409)["code"] == "case_closed"
    body = {"model": caller.model, "case": "lamp", "messages": [last(caller.complete(case="lamp")), ACCEPT]}
    sent = [caller.post("/v1/chat/completions", json=body, headers={"Idempotency-Key": key}) for key in "aab"]
    assert [each.status_code for each in sent] == [200, 200, 409]
