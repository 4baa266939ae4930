"""Conversations that the server keeps, through its routes."""

import json
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from negotiation import UserError
from negotiation.serving.kept.store import METADATA, VERSION_TABLE
from tests.fake_server import failure
from tests.processes import wait_for
from tests.samples import PARTS
from tests.serving.endpoint import BIKE, last, saying

APPROVAL, WORDED = "serve.approval=true", "wording=model"
OPEN = {"status": "open", "terms": None}


def deal(status, price):
    return {"status": status, "terms": {"price": price}}


def by(author, conversation):
    return [each["content"] for each in conversation["messages"] if each["author"] == author]


def test_a_deal_is_kept_whole_across_a_restart_and_nothing_reopens_it(serve, database):
    caller = serve(database)
    started = caller.start(scenario=BIKE)
    assert (started["deal"], started["sample"], started["facts"]) == (
        OPEN,
        False,
        {"item": "bike", "list_price": "$400"},
    )
    assert [each["author"] for each in started["messages"]] == ["opening", "opening", "agent"]
    countered = caller.say(started, odd := "=1 <b>\x00 ☃ '; DROP TABLE x", "offer", price=1390.5)
    assert countered["offers"]["user"] == {"terms": {"price": 1390.5}, "written": "$1,390.50", "read": False}
    again = serve(database)
    assert again.read(started) == countered and by("person", countered) == [odd]
    price = last(countered)["act"]["terms"]["price"]
    agreed = again.say(started, None, "accept")
    assert (agreed["deal"], agreed["offers"]) == (deal("agreed", price), {})
    assert again.say(started, "No, $390.", status=409)["code"] == "conversation_closed"
    assert caller.read(started) == agreed


def test_a_caller_sees_no_private_fact_and_cannot_forge_or_operate(serve, tmp_path):
    (tmp_path / "cases.csv").write_text("id,item,list_price,buyer_target,buyer_limit\n7,bike,400,313,347\n")
    caller = serve(f"data.test={tmp_path}/cases.csv", APPROVAL)
    started = caller.start(case=7)
    seen = json.dumps([each | {"id": "", "created": 0, "updated": 0} for each in (started, caller.say(started, "Hi."))])
    assert "313" not in seen and "347" not in seen
    assert caller.operate(started)["private"] == {"buyer_target": "$313", "buyer_limit": "$347"}
    for forged in ({"role": "assistant"}, {"messages": []}, {"author": "operator"}, {"beyond_limit": True}):
        sent = caller.post(f"/v1/conversations/{started['id']}/messages", json={"content": "Hi."} | forged)
        assert sent.status_code == 400
    assert caller.start(400, case="7", messages=[])["param"] == "messages"
    for route in caller.app.openapi()["paths"].items():
        for method in route[1] if "/v1/operator" in route[0] else ():
            assert caller.request(method, route[0].format(name=started["id"])).status_code == 401
    assert {
        stat.S_IMODE((tmp_path / "run" / name).stat().st_mode) for name in ("operator.key", "conversations.sqlite")
    } == {0o600}


@pytest.mark.parametrize(
    ("content", "kind", "terms"),
    [(None, None, {}), (" ", None, {}), ("a" * 10_001, None, {}), (None, "offer", {}), (None, "accept", {"price": 1})],
    ids=range(5),
)
def test_a_bad_message_changes_nothing(serve, content, kind, terms):
    caller = serve()
    caller.say(started := caller.start(), content, kind, status=400, **terms)
    assert caller.read(started) == started


def test_an_unknown_conversation_and_one_of_another_task_are_404(serve, database):
    started, other = serve(database).start(), serve(database, "task=terms-bench")
    for name in (started["id"], "0" * 32, "%00"):
        assert other.read({"id": name}, 404)["code"] == "conversation_not_found"
    assert serve(database, "side=seller").say(started, "Hi.", status=409)["code"] == "task_changed"


def test_the_same_key_makes_no_second_turn_and_no_second_conversation(serve, database):
    caller, key = serve(database), "7c1f7d0e-5f0b-4c55-a3a4"
    started = caller.start(key=key)
    assert caller.start(key=key) == started and caller.start()["id"] != started["id"]
    caller.start(400, key="1")
    accepted = caller.say(started, "Fine.", "accept", key="1")
    assert serve(database).say(started, "Fine.", "accept", key="1") == accepted
    assert caller.say(started, "Other words.", key="1", status=422)["code"] == "idempotency_key_reused"


def test_messages_at_once_take_turns_across_replicas(serve, database, server):
    replicas = [serve(database, "agents=fixed-1", WORDED) for _ in range(2)]
    started, server.delay = replicas[0].start(), lambda body: 0.05
    with ThreadPoolExecutor(8) as pool:
        sent = [(replica, word) for word in "abcd" for replica in replicas]
        answers = list(pool.map(lambda each: each[0].say(started, each[1], key=each[1]), sent))
    final = replicas[0].read(started)
    assert sorted(by("person", final)) == list("abcd")
    assert [each["role"] for each in final["messages"][3:]] == ["user", "assistant"] * 4
    assert all(each["messages"] == final["messages"][: len(each["messages"])] for each in answers)


def test_a_turn_that_fails_or_hangs_is_not_kept_and_the_operator_is_told(serve, server, monkeypatch):
    caller, release = serve(WORDED, "serve.timeout=2"), threading.Event()
    started = caller.start()
    server.interfere = lambda body: failure(500, "internal detail")
    assert "internal detail" not in str([caller.say(started, "Hi.", status=503, key="k"), caller.start(503)])
    server.interfere, server.delay = lambda body: None, lambda body: 0 * release.wait(30)
    monkeypatch.setattr("negotiation.serving.service.SECONDS_UNTIL_SLOW", 0.1)
    caller.say(started, "Hi.", status=504, key="k")
    release.set()
    assert (
        "internal detail" in caller.told[0]
        and "waiting for its model" in caller.told[2]
        and "serve.timeout" in caller.told[3]
    )
    assert caller.operate()["counts"]["open"] == 1 and by("person", caller.say(started, "Hi.", key="k")) == ["Hi."]


@pytest.mark.parametrize("closes", [("offer", {"price": 340}), ("accept", {})])
@pytest.mark.parametrize(
    ("decision", "status", "says"), [("approve", "agreed", "Approved"), ("decline", "declined", "no deal")]
)
def test_nothing_binds_until_the_operator_approves(serve, closes, decision, status, says):
    caller = serve(APPROVAL, WORDED)
    started = caller.start(scenario=BIKE)
    assert "until a person on my side has approved" in started["messages"][0]["content"]
    caller.operate(started, decision, status=409)
    pending = caller.say(started, None, closes[0], **closes[1])
    assert pending["deal"]["status"] == "pending" and last(pending)["content"].startswith("We have settled on $")
    assert "waits for your approval" in caller.told[-1]
    restarted = serve()
    assert "not binding yet" in last(restarted.say(started, "Thanks, bye!"))["content"]
    restarted.say(started, None, "offer", price=345, status=409)
    assert [each["id"] for each in restarted.operate()["data"] if each["group"] == "pending"] == [started["id"]]
    assert restarted.operate(started, decision) == restarted.operate(started, decision)
    after = restarted.read(started)
    assert after["deal"] == pending["deal"] | {"status": status} and says in last(after)["content"]
    restarted.operate(started, {"approve": "decline", "decline": "approve"}[decision], status=409)


def test_a_promise_of_approval_outlives_the_setting_and_no_route_goes_round_it(serve):
    caller = serve(APPROVAL)
    assert "/v1/conversations" in caller.complete("Hi.", status=400)["message"]
    started = caller.start()
    assert serve().say(started, None, "accept")["deal"]["status"] == "pending"
    assert caller.say(started, None, "leave")["deal"] == {"status": "left", "terms": None}
    caller.operate(started, "approve", status=409)


def test_the_operator_takes_over_a_pending_deal_and_makes_another(serve):
    caller = serve(APPROVAL)
    started = caller.start(scenario=BIKE)
    caller.operate(started, "messages", saying("Hello."), status=409)
    pending = caller.say(started, None, "offer", price=340)
    taken = caller.operate(started, "take-over", {"version": pending["version"]})
    assert (taken["deal"], list(taken["offers"])) == (OPEN, ["user"]) and "A person has taken over" in last(taken)[
        "content"
    ]
    caller.say(started, None, "accept", status=400)
    assert (
        last(caller.say(started, "I'll take $1. Goodbye."))["author"] == "person"
        and caller.read(started)["deal"] == OPEN
    )
    assert caller.operate(started, "messages", saying(None, "offer", price=3300), status=409)["code"] == "beyond_limit"
    offered = caller.operate(started, "messages", saying("It is scratched.", "offer", price=330))
    assert (last(offered)["author"], last(offered)["content"]) == ("operator", "It is scratched. My offer is $330.")
    caller.say(started, None, "offer", price=350)
    caller.operate(started, "messages", saying(None, "accept", price=340), status=400)
    agreed = caller.operate(started, "messages", saying(None, "accept", price=350) | {"beyond_limit": True})
    assert agreed["deal"] == caller.read(started)["deal"] == deal("agreed", 350)


def test_to_take_over_waits_for_no_model_and_silences_a_turn_that_is_under_way(serve, server):
    caller, release = serve(WORDED), threading.Event()
    started, server.delay = caller.start(scenario=BIKE), lambda body: 0 * release.wait(30)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(caller.say, started, None, "offer", price=340)
        wait_for(lambda: server.under_way)
        caller.operate(started, "take-over")
        release.set()
    assert answer.result()["deal"] == OPEN and by("agent", answer.result()) == by("agent", started)


def test_the_turn_cap_ends_it(serve):
    caller = serve()
    started = caller.start(scenario=BIKE)
    statuses = [caller.say(started, None, "offer", price=390)["deal"]["status"] for _ in range(10)]
    assert statuses == ["open"] * 9 + ["expired"]


def test_conversations_are_deleted_by_the_operator_or_with_age(serve, database, monkeypatch, tmp_path):
    caller = serve(database)
    gone, old = caller.say(caller.start(), "My secret word."), caller.start()
    other_task = serve(database, "task=terms-bench").start()
    assert caller.operate(gone, method="DELETE")["deleted"] and caller.read(gone, 404)
    assert not [file for file in (tmp_path / "run").iterdir() if b"secret word" in file.read_bytes()]
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 3 * 86_400)
    recent = caller.say(caller.start(), "Hi.")
    assert serve(database).read(old) == old
    assert [each["id"] for each in serve(database, "serve.keep_days=2").operate()["data"]] == [recent["id"]]
    assert serve(database, "task=terms-bench").read(other_task) == other_task


def test_the_migrations_make_the_tables_and_a_later_database_is_refused(serve, database):
    kept = serve(database).service.database
    with (engine := kept.engine()).begin() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, METADATA) == []
        connection.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '99'"))
    engine.dispose()
    with pytest.raises(UserError, match="later version"):
        serve(database)


def test_a_database_that_fails_is_a_503(serve, tmp_path):
    caller = serve()
    (tmp_path / "run/conversations.sqlite").write_text("Not a database. " * 100)
    assert caller.start(503)["code"] == "database_error" and "The database failed" in caller.told[-1]
    with pytest.raises(UserError, match=r"Cannot keep conversations in .* not a database"):
        serve()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["serve.database=postgresql://me:hunter2@127.0.0.1/kept"], "PGPASSWORD"),
        (["serve.database=postgresql://127.0.0.1/kept?password=hunter2"], "PGPASSWORD"),
        (["serve.database=mysql://127.0.0.1/kept"], "give postgresql://"),
        (["serve.replicas=2"], "PostgreSQL"),
        (["serve.api_key_env=ONE", "serve.operator_key_env=ONE"], "same as the callers'"),
        (["serve.operator_key_env=UNSET"], "serve.operator_key_env must be"),
        (["task=support", "agents=standard", APPROVAL], "has none"),
    ],
)
def test_unsound_settings_are_refused_at_the_start(serve, monkeypatch, settings, cause):
    monkeypatch.setenv("ONE", "hunter2")
    with pytest.raises(UserError, match=cause) as refused:
        serve(*settings)
    assert "hunter2" not in str(refused.value)


def test_a_step_is_taken_only_on_the_version_that_the_operator_saw(serve, database):
    caller = serve(APPROVAL, database)
    seen = {"version": (started := caller.start(scenario=BIKE))["version"]}
    pending = caller.say(started, None, "offer", price=340)
    for action in ("take-over", "approve", "decline"):
        assert caller.operate(started, action, seen, 409)["code"] == "version_changed"
    assert caller.operate(started, body=seen, status=409, method="DELETE")["code"] == "version_changed"
    assert caller.operate(started, "take-over", status=409)["code"] == "version_needed"
    assert caller.read(started) == pending
    seen = {"version": caller.operate(started, "take-over", {"version": pending["version"]})["version"]}
    caller.say(started, None, "offer", price=345)
    assert caller.operate(started, "messages", saying(None, "accept") | seen, 409)["code"] == "version_changed"
    assert caller.operate(started, "messages", saying(None, "accept"), 409)["code"] == "version_needed"


def test_a_dry_run_names_the_terms_that_are_beyond_the_limit_and_changes_nothing(serve):
    caller = serve(f"task={PARTS.file}")
    taken = caller.operate(caller.start(case="c2"), "take-over")
    offer = saying(None, "offer", price=4.5, days=0, delivery="delivered")
    tried = caller.operate(taken, "messages", offer | {"dry_run": True})
    assert tried["beyond_limit"] == ["€4.50 (unit price)", "0 (days to pay)"] and caller.operate(taken) == taken
    assert "€4.50 (unit price); 0 (days to pay)" in caller.operate(taken, "messages", offer, 409)["message"]
