"""Tasks on several issues: what is refused, and how hidden facts are drawn."""

import re

import pytest
import yaml

from negotiation import Scenario, UserError, load_settings
from negotiation.core.dialogue import TALK
from negotiation.stages.data import read_records, vocabulary_of
from negotiation.tasks import load_task
from negotiation.tasks.starter import write_starter
from tests.samples import PARTS, offer, order


def changed(tmp_path, path, value):
    task = part = yaml.safe_load((PARTS.folder / "task.yaml").read_text())
    *way, last = path.split(".")
    for key in way:
        part = part[key]
    part[last] = value
    (tmp_path / "task.yaml").write_text(yaml.safe_dump(task))
    return load_task(str(tmp_path / "task.yaml"))


NO_WEIGHT = {"price": {"best": 1, "limit": 2, "weight": 0}, "days": {"best": 1, "limit": 2, "weight": 0}}
NO_WEIGHT["delivery"] = {"values": {"collected": 0, "delivered": 1}, "weight": 0}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("outcome.interests.buyer", NO_WEIGHT, "interests.buyer: the weights are all 0"),
        ("outcome.issues.days.options", [], "issues.days: options is empty, so no value is legal"),
        ("outcome.issues.price.between", [0.0001, 0.0009], "issues.price: no value is legal"),
        ("outcome.issues.delivery.options", [True, False], "put them in quotes"),
        ("outcome.interests.buyer.delivery.values", {"collected": 0}, "must give each of the issue's options"),
        ("outcome.interests.buyer.colour", {"best": 1, "limit": 0}, "interests.buyer must give each of"),
        ("outcome.interests.buyer.price.limit", "supplier_floor", "buyer's interests name 'supplier_floor'"),
        ("outcome.interests.buyer.price.limit", "price_limt", "buyer's interests name 'price_limt'"),
        ("outcome.language", "it", "no sentences for the language 'it'"),
        ("outcome.language", "langauge", "'langauge' is not among the public facts"),
        ("outcome.sentences", {"de": {"offer": "Mein Angebot."}}, "offer must hold {{ terms }} once"),
        ("facts.supplier_floor.guess.times", "part", "guess must rest on an amount or number"),
    ],
)
def test_a_bad_task_is_refused_by_name(tmp_path, path, value, message):
    with pytest.raises(UserError, match=re.escape(message)):
        changed(tmp_path, path, value)


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"price_limit": 0.06}, "both sides want more of price. Check price_target, price_limit"),
        ({"supplier_floor": 0.1}, "both sides want less of price"),
        ({"language": "Klingon"}, "no sentences for the language 'Klingon'"),
    ],
)
def test_a_bad_scenario_is_refused_by_name(facts, message):
    with pytest.raises(UserError, match=f"Scenario bolts: .*{re.escape(message)}"):
        PARTS.checked(order(**facts))


def test_a_limit_on_the_wrong_side_of_a_best_in_the_task_file_is_refused(tmp_path):
    task = changed(tmp_path, "outcome.interests.buyer.days.best", 60)
    with pytest.raises(UserError, match="both sides want less of days"):
        task.checked(order(days_limit=90.0))


def test_an_unknown_fact_is_drawn_from_its_guess_so_that_some_cases_have_no_deal():
    floors = [PARTS.completed(order(), seed).facts["supplier_floor"] for seed in range(200)]
    assert 0.7 * 0.096 <= min(floors) < 0.086 < max(floors) <= 0.98 * 0.096
    assert PARTS.completed(order(supplier_floor=0.08), 0).facts["supplier_floor"] == 0.08


def test_a_search_draws_even_the_facts_that_have_no_guess():
    supplier = PARTS.played_by("supplier")
    known = supplier.view(supplier.opening(order(supplier_floor=0.08)), "supplier").scenario
    drawn = [supplier.completed(known, seed).facts for seed in range(50)]
    assert all(each["price_target"] < each["price_limit"] < 0.096 for each in drawn)
    assert len({each["price_limit"] for each in drawn}) > 40


def test_a_served_agent_never_guesses_its_own_limit():
    with pytest.raises(UserError, match="for the supplier, it lacks supplier_floor"):
        PARTS.played_by("supplier").checked(order(), agent_only=True)


def test_a_task_file_adds_a_language_and_its_interests_are_in_the_fingerprint(tmp_path):
    italian = {name: f"{name}: {{{{ terms }}}}" for name in ("offer", "accept", "hold")} | {
        "talk": "Nulla.",
        "leave": "Addio.",
    }
    task, scenario = changed(tmp_path, "outcome.sentences", {"it": italian}), order(language="it")
    assert task.deal.sentence(offer(0.08, days=30, delivery="collected"), None, scenario).startswith(
        "offer: 0,08\xa0€ ("
    )
    assert task.deal.sentence(TALK, None, task.checked(scenario)) == "Nulla."
    assert changed(tmp_path, "outcome.interests.buyer.days.weight", 0.3).fingerprint != PARTS.fingerprint


def test_a_row_that_turns_a_roles_interest_round_is_refused(tmp_path):
    (tmp_path / "cases.csv").write_text(
        "part,list_price,price_target,price_limit,days_limit,supplier_floor\nnut,50,30,45,0,40\nbolt,50,45,30,0,60\n"
    )
    with pytest.raises(UserError, match=r"line 3: .* for the buyer, the limit on price lies on the other side"):
        read_records(PARTS, tmp_path / "cases.csv")


@pytest.fixture
def starter(tmp_path):
    """Loads the `terms` starter, which gives only the client's interests, after some replacements."""

    def loaded(*changes):
        path = tmp_path / "mine/task.yaml"
        text = (path if path.exists() else write_starter(str(path.parent), "terms")[0]).read_text()
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        path.write_text(text)
        return load_task(str(path))

    return loaded


PROJECT = {"project": "a shop", "quote": 12000.0, "fee_target": 8500.0, "fee_limit": 10800.0, "weeks_limit": 4.0}


def assumed_in(task, **facts):
    scenarios = (task.completed(Scenario("a", "a", PROJECT | facts), seed) for seed in range(50))
    return [task.deal.position(each, "agency") for each in scenarios]


def test_a_side_without_interests_wants_the_opposite_from_the_present_term(starter):
    positions = assumed_in(starter())
    assert {(each.opening["fee"], each.opening["weeks"], each.opening["support"]) for each in positions} == {
        (12000, 12, "none")
    }
    floors = [each.parts[0][1].worst for each in positions]
    assert min(floors) < 8500 and max(floors) > 10800 and len({each.parts[0][2] for each in positions}) == 50


def test_a_present_term_that_is_the_agents_own_best_is_not_the_other_sides(starter):
    assert all(each.opening["fee"] >= 10800 for each in assumed_in(starter(), quote=8500.0))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("sides: [client]", "sides: [client, agency]", "interests must give that role's"),
        ("present: quote", "present: fee_limit", "fee_limit"),
        ("present: quote", "present: qoute", "qoute"),
        ("[none, included]}", "[none, included], present: none}", "only an amount or a number has a present"),
    ],
)
def test_an_assumed_agent_and_a_present_term_that_is_no_public_figure_are_refused(starter, old, new, words):
    with pytest.raises(UserError, match=words):
        starter((old, new))


def test_a_present_term_is_read_in_its_issues_currency(starter):
    assert vocabulary_of(starter(), load_settings().data).currencies["quote"] == "USD"
