import json
from dataclasses import replace

import pytest

from negotiation import UserError
from negotiation.config import DataSettings
from negotiation.config.recipes import load_settings
from negotiation.stages.data import load_split, read_records
from negotiation.tasks import load_task
from negotiation.tasks.corpora.pairs import read_pairs
from negotiation.tasks.outcomes.base import FactSpec
from tests.corpora.saving import as_parquet, lines
from tests.samples import BUYER, DONATION, SUPPORT

SPLITS = ("train", "valid", "test")


def listings(task, split, **data):
    return {scenario.listing for scenario in load_split(task, DataSettings(**data), split).scenarios}


def scenario_file(path, items):
    path.write_text("".join(json.dumps({"item": item, "list_price": 100, "buyer_target": 70}) + "\n" for item in items))
    return str(path)


@pytest.mark.parametrize("task", [BUYER, DONATION, SUPPORT])
def test_the_built_in_scenarios_split_by_listing(task):
    splits = [listings(task, split) for split in SPLITS]
    assert [len(split) for split in splits] == [33, 9, 18]
    assert len(set.union(*splits)) == 60


def test_generated_listings_join_every_split():
    assert [len(listings(BUYER, split, generated=100)) for split in SPLITS] == [88, 24, 48]
    with pytest.raises(UserError, match=r"data\.generated"):
        listings(SUPPORT, "train", generated=100)


def test_a_training_scenario_whose_listing_is_in_the_test_set_is_dropped_and_counted(tmp_path):
    data = DataSettings(train=scenario_file(tmp_path / "a", "wxyz"), test=scenario_file(tmp_path / "b", "zq"))
    train = load_split(BUYER, data, "train")
    assert ([scenario.facts["item"] for scenario in train.scenarios], train.dropped) == (list("wxy"), 1)


def test_one_file_for_training_and_test_is_split(tmp_path):
    path = scenario_file(tmp_path / "all", "abcdefghijklmnopqrst")
    train, test = (listings(BUYER, split, train=path, test=path) for split in ("train", "test"))
    assert (len(train), len(test), train & test) == (11, 6, set())


def test_ppdpps_files_share_fifteen_listings(shared_data):
    train, test = (str(shared_data / f"craigslist_bargain/ppdpp/cb-{name}.txt") for name in ("valid", "test"))
    assert [len(listings(BUYER, split, train=train, test=test)) for split in ("train", "valid")] == [83 - 15 - 10, 10]
    with pytest.raises(UserError, match="holds dialogues for task=bargain"):
        listings(SUPPORT, "train", train=train)


def test_settings_map_a_users_columns_roles_and_labels(tmp_path):
    path = tmp_path / "chats.csv"
    path.write_text("Chat;Wer;Text;Akt;Ware;Preis (€);Ziel\n7;Kunde;Hallo;Gruß;Rad;1.200,50;900\n7;0;Ja;;;;\n", "utf-8")
    overrides = [
        "data.columns={Chat: dialogue_id, Wer: speaker, Akt: strategy, Ware: item, Ziel: buyer_target}",
        *("data.columns.preis=list_price", "data.roles={Kunde: buyer, 0: seller}", "data.labels.Gruß=greet"),
    ]
    (record,) = load_split(BUYER, load_settings(None, [f"data.test={path}", *overrides]).data, "test").records
    assert record.scenario.facts == {"item": "Rad", "list_price": 1200.5, "buyer_target": 900}
    assert [(each.speaker, each.strategy) for each in record.messages] == [("buyer", "greet"), ("seller", None)]


def test_the_mapping_leaves_the_built_in_scenarios_alone():
    assert listings(BUYER, "test", columns={"item": None}) == listings(BUYER, "test")


def test_the_assistant_is_the_side_that_the_agent_plays(tmp_path):
    chat = {"item": "bike", "list_price": 9, "buyer_target": 7, "messages": [{"role": "assistant", "content": "Hi"}]}
    (tmp_path / "chats").write_text(lines(chat))
    for side in ("buyer", "seller"):
        assert read_records(load_task("bargain", side), tmp_path / "chats")[0].messages[0].speaker == side


def test_a_task_that_needs_no_facts_takes_bare_dialogues(tmp_path):
    task = replace(SUPPORT, spec=SUPPORT.spec.model_copy(update={"facts": {"mood": FactSpec(optional=True)}}))
    (tmp_path / "chats").write_text("id,speaker,text\na,seeker,Hi\nb,seeker,Hello\n")
    assert [record.scenario.listing for record in read_records(task, tmp_path / "chats")] == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,list_price,buyer_target\nbike,9,7\n\nvan,9,\n", "own, line 4: .*buyer_target"),
        ("item,list_price,buyer_target\nbike,-9,7\n", "own, line 2: .*list_price must be a number above zero"),
        ("item,cost,buyer_target\nbike,9,7\n", r"has no list_price.* cost.* data\.columns\.NAME=list_price"),
        ("id,speaker,text\na,buyer,Hi\n", "has no scenarios.*: item, list_price, buyer_target"),
    ],
)
def test_what_the_task_refuses_is_named_with_its_file_and_line(tmp_path, content, message):
    (tmp_path / "own").write_text(content)
    with pytest.raises(UserError, match=message):
        read_records(BUYER, tmp_path / "own")


def test_another_runs_pairs_are_read_without_its_unfinished_shards(tmp_path):
    (tmp_path / "pairs").mkdir()
    (tmp_path / "run.json").write_text("{}")
    for name in ("part-1.parquet", "part-2.parquet", ".part-3.parquet"):
        (tmp_path / "pairs" / name).write_bytes(as_parquet([{"prompt": "Well?", "chosen": name, "rejected": "No."}]))
    assert [pair["chosen"][0]["content"] for pair in read_pairs(str(tmp_path))] == ["part-1.parquet", "part-2.parquet"]


def test_a_users_pairs_may_be_text_or_messages(tmp_path):
    plain = {"prompt": "Well?", "chosen": "Yes.", "rejected": "No."}
    chats = {
        name: [{"role": "user" if name == "prompt" else "assistant", "content": text}] for name, text in plain.items()
    }
    (tmp_path / "lines").write_text(f"{json.dumps(plain)}\r\n\r\n{json.dumps(chats)}\r\n", "utf-8-sig")
    (tmp_path / "array").write_text(json.dumps([plain, chats], indent=2).replace('"user"', '"User"'))
    assert read_pairs(str(tmp_path / "lines")) == read_pairs(str(tmp_path / "array")) == [chats, chats]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no pairs"),
        ('\n{"prompt": "a", "chosen": "b"}', "line 2: rejected must be"),
        ('{"prompt": ' + "[" * 40 + "]" * 40 + "}", "line 1: the nesting is over the limit"),
        (json.dumps({"prompt": "a" * 100_001}), "line 1: a message of 100,001 characters is over the limit"),
        ("a,b", "not JSON, JSON Lines, Parquet, or a table"),
        ('{"prompt": "a",}', "line 1: invalid JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_pairs_file_is_reported_by_line(tmp_path, content, message):
    (tmp_path / "pairs").write_text(content)
    with pytest.raises(UserError, match=message):
        read_pairs(str(tmp_path / "pairs"))


def test_a_run_says_once_what_its_files_hold_that_is_skipped(tmp_path, capsys):
    path = tmp_path / "own.jsonl"
    path.write_text(json.dumps({"item": "lamp", "list_price": 100, "buyer_target": 70, "photos": ["a"]}))
    for _ in range(2):
        load_split(BUYER, DataSettings(test=str(path)), "test")
    assert capsys.readouterr().err == f"Skipped in {path}: 1 × value of 'photos' that is neither text nor a number.\n"
