"""A database of conversations as a release left it. The dump is made once, and never again."""

import json
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from tests.serving.endpoint import Caller, last, service_of
from tests.stored.archives import unpack


@pytest.mark.parametrize("dump", sorted(Path(__file__).parent.glob("conversations-*.sql")), ids=lambda path: path.stem)
def test_kept_conversations_open_whole_and_go_on(dump, tmp_path):
    with closing(sqlite3.connect(tmp_path / "conversations.sqlite")) as database:
        database.executescript(dump.read_text())
    with service_of(f"out={tmp_path}", "agents=fixed-30") as running, Caller(*running) as caller:
        pending, unfinished = shown = json.loads(dump.with_suffix(".json").read_text())
        assert all(caller.operate(each).items() >= each.items() for each in shown)
        assert caller.operate(pending, "approve")["deal"] == {"status": "agreed", "terms": {"price": 340}}
        assert len(caller.say(unfinished, "Well?")["messages"]) == len(unfinished["messages"]) + 2


@pytest.fixture
def release_2(tmp_path, monkeypatch, server):
    """Serves one of release 2's folders, and gives the caller with that folder's conversations by title."""
    monkeypatch.chdir(unpack(2, tmp_path))
    with ExitStack() as running:

        def served(name):
            kept = json.loads((tmp_path / "conversations.json").read_text())[name]
            service = running.enter_context(service_of(*kept["settings"], f"models.default.base_url={server.url}"))
            talks = {title: views["caller"] for title, views in kept["conversations"].items()}
            return running.enter_context(Caller(*service)), talks

        yield served


def test_release_2s_deals_go_on_under_todays_rules(release_2):
    caller, talks = release_2("prodsp")
    groups = {each["id"]: each["group"] for each in caller.operate()["data"]}
    assert [title for title, each in talks.items() if groups[each["id"]] == "stranded"] == ["no-limit"]
    assert "passed it to a person" in last(caller.say(talks["no-limit"], None, "accept"))["content"]
    for title in ("open", "open-after-prose", "sample", "own-scenario"):
        assert [caller.say(talks[title], "yes")["deal"]["status"] for _ in range(2)] == ["open", "pending"]
    for title in ("pending", "pending-by-reading"):
        assert caller.operate(talks[title], "approve")["deal"] == talks[title]["deal"] | {"status": "agreed"}
    assert caller.say(talks["taken-over"], None, "accept")["deal"] == {"status": "pending", "terms": {"price": 480}}
    assert caller.start(409, case="desk")["code"] == "case_closed" and caller.start(case="lamp")


def test_what_had_expired_under_release_2_gets_no_last_word(release_2):
    caller, talks = release_2("prodsp")
    expired = talks["expired"]
    assert caller.say(expired, None, "offer", status=409, price=1)["code"] == "conversation_closed"
    assert caller.read(expired)["deal"] == expired["deal"] == {"status": "expired", "terms": None}


def test_release_2s_deal_on_several_issues_goes_on_with_manners(release_2):
    caller, talks = release_2("terms")
    assert last(caller.say(talks["open"], None, "talk"))["act"]["kind"] == "offer"
    assert caller.say(talks["open"], None, "accept")["deal"]["status"] == "agreed"


def test_someone_in_danger_whom_release_2_lost_from_sight_is_back_on_top(release_2):
    caller, talks = release_2("support")
    listed = caller.operate()
    flagged = {each["id"] for each in listed["data"] if each["group"] == "flagged"}
    assert flagged == {talks[title]["id"] for title in ("stopped", "stopped-and-taken-over")}
    assert listed["counts"]["flagged"] == 2
