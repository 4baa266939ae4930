"""A database of conversations as a release left it. The dump is made once, and never again."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.serving.endpoint import Caller, service_of


@pytest.mark.parametrize("dump", sorted(Path(__file__).parent.glob("conversations-*.sql")), ids=lambda path: path.stem)
def test_kept_conversations_open_whole_and_go_on(dump, tmp_path):
    with closing(sqlite3.connect(tmp_path / "conversations.sqlite")) as database:
        database.executescript(dump.read_text())
    with service_of(f"out={tmp_path}", "agents=fixed-30") as running, Caller(*running) as caller:
        pending, unfinished = shown = json.loads(dump.with_suffix(".json").read_text())
        assert all(caller.operate(each).items() >= each.items() for each in shown)
        assert caller.operate(pending, "approve")["deal"] == {"status": "agreed", "terms": {"price": 340}}
        assert len(caller.say(unfinished, "Well?")["messages"]) == len(unfinished["messages"]) + 2
