import json

import pytest

from negotiation import UserError
from negotiation.stages.data import read_records
from negotiation.tasks.corpora import read_corpus
from tests.samples import BOUND_BUYER

KETTLE = {
    "title": "Kettle",
    "list_price": "$40.00",
    "lowest_price": "$21.99",
    "highest_price": "$1,045.50",
    "category": "home",
}


def test_a_file_and_a_folder_of_them_are_read_as_the_paper_makes_its_cases(tmp_path):
    (tmp_path / "home.json").write_text(json.dumps([KETTLE]))
    (tmp_path / "toys.json").write_text(
        json.dumps([KETTLE | {"title": "Kite", "list_price": "$2,000.00", "description": "Red"}])
    )
    kettle, kite = (record.scenario.facts for record in read_records(BOUND_BUYER, tmp_path))
    assert kettle == {
        "item": "Kettle",
        "list_price": 1045.5,
        "buyer_target": 836.4,
        "buyer_limit": 836.4,
        "seller_limit": 21.99,
    }
    assert (kite["list_price"], kite["buyer_limit"], kite["description"]) == (2000, 1600, "Red")
    assert read_records(BOUND_BUYER, tmp_path / "home.json")[0].scenario.facts == kettle
    (tmp_path / "bad.json").write_text(json.dumps([KETTLE | {"lowest_price": "cheap"}]))
    with pytest.raises(UserError, match=r"bad\.json, line 1: lowest_price is 'cheap'"):
        read_corpus(tmp_path)


def test_the_published_files(shared_data):
    cases = [each.scenario.facts for each in read_records(BOUND_BUYER, shared_data / "amazon_price_history")]
    assert (len(cases), sum(each["buyer_limit"] < each["seller_limit"] for each in cases)) == (460, 28)
