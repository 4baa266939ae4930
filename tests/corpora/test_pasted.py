"""Files as they come out of a chat, a README or a labelling tool."""

import json

import pytest

from negotiation.core.errors import UserError
from negotiation.tasks.corpora import files, limits, read_corpus
from negotiation.tasks.corpora.vocabulary import Vocabulary

TABLE = "item,list_price\nkettle,18\n"
OBJECT = '{"item": "kettle", "list_price": 18}\n'


def read(tmp_path, text):
    (tmp_path / "file").write_text(text)
    return read_corpus(tmp_path / "file")


@pytest.mark.parametrize(
    "text",
    [
        f"```csv\n{TABLE}```\n",
        f"Here is the table:\n\n```\n{TABLE}```",
        f"{TABLE}~~~\n\n",
        f"```jsonl\n{OBJECT}```\n",
        f"```json\n[{OBJECT}]\n```\n",
        "| item | list_price |\n|---|---:|\n| kettle | 18 |\n",
    ],
)
def test_markdown_around_the_data_is_not_data(tmp_path, text):
    assert [record.scenario.facts for record in read(tmp_path, text).records] == [{"item": "kettle", "list_price": 18}]


def test_text_after_a_closing_fence_is_refused(tmp_path):
    with pytest.raises(UserError, match="line 4: a Markdown fence ends here"):
        read(tmp_path, f"```csv\n{TABLE}```\nShall I add more?\n")


def test_a_message_may_have_a_set_of_strategies_of_which_the_first_leads(tmp_path):
    own = {"messages": [{"speaker": "supporter", "text": "How are you?", "strategy": ["question", "other"]}]}
    (message,) = (corpus := read(tmp_path, json.dumps(own))).records[0].messages
    assert (message.strategy, message.strategies, corpus.skipped) == ("question", ("question", "other"), {})
    published = {
        "situation": "Exams.",
        "dialog": [{"speaker": "sys", "text": "Well?", "strategy": ["Question", "Others"]}],
    }
    assert read(tmp_path, json.dumps(published)).skipped == {"label after a message's first": 1}


@pytest.mark.parametrize("text", [OBJECT * 12, "[" + ",".join([OBJECT.strip()] * 12) + "]"], ids=["lines", "array"])
def test_too_many_rows_are_refused_before_any_is_kept(tmp_path, monkeypatch, text):
    monkeypatch.setattr(limits, "ROWS", 10)
    monkeypatch.setattr(files, "FileEntry", lambda *_: pytest.fail("a row was kept"))
    with pytest.raises(UserError, match="over the limit of 10 rows"):
        read(tmp_path, text)


def test_objects_inside_a_row_are_not_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 10)
    dialogue = {"messages": [{"speaker": "buyer", "text": "Hello."}] * 12}
    for indent in (None, 0, 2):
        assert len(read(tmp_path, json.dumps([dialogue], indent=indent)).records) == 1


@pytest.mark.parametrize(
    ("cell", "beside", "amount"),
    [("1,200", 950, 1200), ("1.200", 950, 1200), ("1.200", 2, 1.2), ("1,200", 900.5, 1200), ("9.005E+02", 35, 900.5)],
)
def test_an_amount_that_reads_two_ways_is_settled_by_the_size_of_the_others(tmp_path, cell, beside, amount):
    corpus = read(tmp_path, json.dumps({"item": "kettle", "list_price": cell, "buyer_target": beside}))
    assert corpus.records[0].scenario.facts["list_price"] == amount


@pytest.mark.parametrize("fee", ["12,000", "12.000"])
def test_a_few_weeks_beside_a_fee_in_thousands_do_not_make_it_twelve(tmp_path, fee):
    (path := tmp_path / "fees.csv").write_text(f"fee;weeks\n{fee};8\n")
    with pytest.raises(UserError, match="that may be 12000 or 12;"):
        read_corpus(path, Vocabulary(facts={"fee": "amount", "weeks": "number"}))
