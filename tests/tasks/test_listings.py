from importlib.resources import files

import pytest

from negotiation.language.amounts import amounts_in
from negotiation.tasks.corpora import read_corpus
from negotiation.tasks.generators import generate_listings


def shipped(task):
    path = files("negotiation") / "tasks" / "files" / f"{task}-scenarios.jsonl"
    return [record.scenario for record in read_corpus(str(path)).records]


def test_a_smaller_count_is_a_prefix_and_the_seed_matters():
    assert generate_listings(200, seed=1)[:20] == generate_listings(20, seed=1) != generate_listings(20, seed=2)


def test_every_generated_listing_is_distinct_and_has_round_prices():
    scenarios = generate_listings(20_000, seed=0)
    assert len(scenarios) == len({s.id for s in scenarios}) == len({s.listing for s in scenarios}) == 9600
    assert all(s.facts["list_price"] % 5 == s.facts["buyer_target"] % 5 == 0 for s in scenarios)


@pytest.mark.parametrize("load", [lambda: shipped("bargain"), lambda: generate_listings(2000, seed=0)])
def test_bargains_leave_room_to_haggle_and_describe_no_price(load):
    for facts in (scenario.facts for scenario in load()):
        assert 20 <= facts["list_price"] <= 20_000
        assert 0.5 <= facts["buyer_target"] / facts["list_price"] <= 0.9
        assert len(facts["description"].split()) < 25
        assert amounts_in(facts["description"], near=facts["list_price"]) == []


@pytest.mark.parametrize(
    ("task", "text"), [("bargain", "description"), ("donation", "cause"), ("support", "situation")]
)
def test_each_task_ships_sixty_short_listings(task, text):
    scenarios = shipped(task)
    assert len(scenarios) == len({scenario.listing for scenario in scenarios}) == 60
    assert max(len(scenario.facts[text].split()) for scenario in scenarios) < 25
