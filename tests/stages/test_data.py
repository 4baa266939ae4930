import json

import pytest

from negotiation import UserError
from negotiation.config import DataSettings
from negotiation.corpora.pairs import read_pairs
from negotiation.stages.data import load_split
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
    assert len(listings(BUYER, "train", train=train, test=test)) == 83 - 15
    with pytest.raises(UserError, match="holds dialogues for task=bargain"):
        listings(SUPPORT, "train", train=train)


def test_a_users_pairs_may_be_text_or_messages(tmp_path):
    plain = {"prompt": "Well?", "chosen": "Yes.", "rejected": "No."}
    chats = {
        name: [{"role": "user" if name == "prompt" else "assistant", "content": text}] for name, text in plain.items()
    }
    (tmp_path / "lines").write_text(f"{json.dumps(plain)}\r\n\r\n{json.dumps(chats)}\r\n", "utf-8-sig")
    (tmp_path / "array").write_text(json.dumps([plain, chats], indent=2))
    assert read_pairs(str(tmp_path / "lines")) == read_pairs(str(tmp_path / "array")) == [chats, chats]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no pairs"),
        ('\n{"prompt": "a", "chosen": "b"}', "line 2: rejected must be"),
        ("a,b", "line 1: not valid JSON"),
    ],
)
def test_a_bad_pairs_file_is_reported_by_line(tmp_path, content, message):
    (tmp_path / "pairs").write_text(content)
    with pytest.raises(UserError, match=message):
        read_pairs(str(tmp_path / "pairs"))
