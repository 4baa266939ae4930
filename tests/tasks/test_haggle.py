"""task=haggle, and what it needs of a split: counts by case, values of 0, and a total."""

from collections import Counter
from itertools import combinations, product

import pytest

from negotiation.agents.acts.deciders import shown_in_points
from negotiation.agents.counterparts.cases import Cases
from negotiation.agents.counterparts.league import League
from negotiation.agents.play import episode_of
from negotiation.config import DataSettings
from negotiation.core.dialogue import Scenario
from negotiation.core.errors import UserError
from negotiation.game.game import Game, rewards_of
from negotiation.game.schedules import Script
from negotiation.stages.data import load_split
from negotiation.tasks import load_task

ITEMS, ROLES = ("book", "hat", "ball"), ("first", "second")
OWN = {"books": 1, "hats": 2, "balls": 3, "second_book": 0, "second_hat": 2, "second_ball": 2}


def counts(scenario):
    return tuple(scenario.facts[f"{item}s"] for item in ITEMS)


def values(scenario, role):
    return tuple(scenario.facts[f"{role}_{item}"] for item in ITEMS)


def worth(amounts, points):
    return sum(amount * each for amount, each in zip(amounts, points, strict=True))


def cases_of(side, count):
    task = load_task("haggle", side, binding=True)
    return task, Cases(task, League("league"), load_split(task, DataSettings(), "test").scenarios, 0).drawn(count)


def test_the_splits_keep_the_rules_and_share_no_case():
    task, seen = load_task("haggle"), []
    for split in ("train", "valid", "test"):
        found = load_split(task, DataSettings(), split)
        pools = Counter(map(counts, found.scenarios))
        assert not found.dropped
        assert len(pools) == 20
        assert len(set(pools.values())) == 1
        assert all(min(pool) >= 1 and sum(pool) <= 6 for pool in pools)
        assert {worth(counts(each), values(each, role)) for each in found.scenarios for role in ROLES} == {10}
        seen.append({(counts(each), frozenset(values(each, role) for role in ROLES)) for each in found.scenarios})
        assert {len(both) for _, both in seen[-1]} == {2}
    assert not any(one & other for one, other in combinations(seen, 2))


def test_the_other_sides_values_are_guessed_evenly_among_all_others():
    task = load_task("haggle", "second", binding=True)
    known = task.checked(Scenario("a", "a", OWN), agent_only=True)
    drawn = Counter(values(task.completed(known, seed), "first") for seed in range(2600))
    assert drawn.keys() == {each for each in product(range(11), repeat=3) if worth((1, 2, 3), each) == 10} - {(0, 2, 2)}
    assert 150 < min(drawn.values()) <= max(drawn.values()) < 250


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"hats": 1.5}, "hats must be a whole number from 1 to 19"),
        ({"second_book": 1}, "must be worth 10, not 11"),
        ({"second_book": -2, "second_hat": 3}, "may be below 0"),
        ({"second_book": 1, "second_hat": 1.5}, "must be a whole number"),
        ({"second_hat": 0, "second_ball": 0}, "must be above 0"),
        ({"first_book": 10}, "each of first_book, first_hat, first_ball"),
    ],
)
def test_facts_that_break_the_rules_are_refused(facts, message):
    with pytest.raises(UserError, match=message):
        load_task("haggle", "second", binding=True).checked(Scenario("a", "a", OWN | facts), agent_only=True)


@pytest.mark.parametrize("side", ROLES)
def test_points_are_those_of_the_items_that_each_seat_gets(side):
    task, cases = cases_of(side, 100)
    deals = 0
    for case, reward in zip(cases, rewards_of(cases, Script())[0], strict=True):
        game, scenario = Game.reset(case).played_out(Script()), case.opening.scenario
        points = 0
        if terms := game.table.terms:
            got = [terms[item] if side == "first" else scenario.facts[f"{item}s"] - terms[item] for item in ITEMS]
            points, deals = worth(got, values(scenario, side)), deals + 1
        assert episode_of(task, game).scores["points"] == points == pytest.approx(10 * reward)
        assert [role for role, *_ in game.said] == [*ROLES * 5][: len(game.said)]
    assert deals > 30


def test_a_model_is_told_when_it_has_the_last_word():
    task, (case, *_) = cases_of("second", 1)
    game, told = Game.reset(case), []
    while game.is_under_way:
        told.append("You have the last word" in task.prompt("figures", **shown_in_points(game.seats.figures)))
        game = game.step(game.seats.talk)
    assert told == [False] * 4 + [True]
