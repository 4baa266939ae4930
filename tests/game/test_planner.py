"""The belief, the candidates, the crowd and the package planner."""

from collections import Counter
from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
import pytest
from safetensors.numpy import load_file

from negotiation import Act, Scenario, UserError, load_settings
from negotiation.agents.acts.seat import empty_table
from negotiation.agents.counterparts import population_named
from negotiation.agents.counterparts.cases import Cases
from negotiation.agents.counterparts.league import Crowd
from negotiation.agents.counterparts.population import case_at
from negotiation.game.belief import Prior
from negotiation.game.candidates import best_liked
from negotiation.game.crowd import FAMILIES, CrowdPlayer
from negotiation.game.game import Game, rewards_of
from negotiation.game.personas import random_persona
from negotiation.game.planner import GENERALIST, PackagePlanner, generalist, inputs_at, new_weights
from negotiation.game.schedules import Fixed, Script
from negotiation.game.seats import MOVES, Seats
from negotiation.methods.prodsp.drawn_games import drawn_cases, drawn_domains
from negotiation.methods.prodsp.generalist import main as recipe
from negotiation.stages.data import load_split
from negotiation.tasks import load_task
from tests.binding.test_safety import random_task
from tests.game.test_game import TASKS, played_at_random, under_way

HAGGLE = load_task("haggle", binding=True)
ALL = TASKS | {"first": HAGGLE, "second": HAGGLE.played_by("second")}
each_task = pytest.mark.parametrize("task", ALL.values(), ids=ALL)
POOL = Scenario("a", "a", {"books": 1, "hats": 2, "balls": 3, "second_book": 1, "second_hat": 3, "second_ball": 1})

STAYS = dict.fromkeys(("boredom", "deadline", "despair"), np.inf)


def cases_of(task, count=40, scenarios=8):
    return Cases(task, Crowd("crowd"), load_split(task, load_settings().data, "train").scenarios[:scenarios], 0).drawn(
        count
    )


def seats_after(*offers):
    """The second player's, after `first` has asked for each of these and been refused."""
    task, table = HAGGLE.played_by("second"), empty_table(HAGGLE)
    for terms in offers:
        table = table.after("first", Act("offer", dict(zip(("book", "hat", "ball"), terms, strict=True))))
    return Seats(table, "second", task.position(POOL))


@each_task
def test_the_crowd_plays_a_batch_as_it_plays_each_table(task):
    cases = cases_of(task, 24)
    both = list(played_at_random(cases, Random(1)))
    assert all(in_the_batch.said == alone.said for in_the_batch, alone in both)
    ways = [Script(0.0, 0.03, 1), Script(0.4, 0.3, 3)]
    plain = [[Game.reset(case).played_out(script).reward for case in cases[:8]] for script in ways]
    as_ways = Script(*np.array([[0.0, 0.03, 1], [0.4, 0.3, 3]]).T[:, :, None])
    assert rewards_of(cases[:8], as_ways, 2).tolist() == plain


@each_task
def test_the_planner_earns_in_a_batch_what_it_earns_at_each_table(task):
    cases = cases_of(task, 16)
    alone = [Game.reset(case).played_out(generalist()).reward for case in cases]
    assert rewards_of(cases, generalist())[0].tolist() == alone and max(alone) > 0.5


def test_in_random_tasks_neither_the_planner_nor_the_crowd_passes_a_limit(tmp_path):
    random, games, deals = Random(2), 0, 0
    while games < 160:
        try:
            task, scenario, within = random_task(random, tmp_path)
        except UserError:
            continue
        whole = task.completed(scenario, 0)
        for seed in range(games, games + 2):
            game = Game.reset(Crowd("crowd").case(task, whole, random_persona(seed), seed)).played_out(generalist())
            for role, act, _ in (each for each in game.said if each[1].terms):
                assert within(act.terms) if role == game.role else game.their_position.allows(act.terms)
            games, deals = games + 1, deals + game.table.agreed
    assert deals > 20


@pytest.mark.parametrize("name", ["buyer", "terms", "split", "second"])
def test_what_the_planner_sees_does_not_change_with_the_other_sides_private_facts(name):
    task, changed = ALL[name], 0
    for number, case in enumerate(under_way(task, cases_of(task, 10, 3), Random(2))):
        known = task.view(case.opening, case.role)
        other = case_at(task, replace(known, scenario=task.completed(known.scenario, number)), case.opponent)
        seen = []
        for each in (case, other):
            task.deal.priors.clear()
            seen.append(inputs_at(Game.reset(each).seats))
        assert np.array_equal(*seen)
        changed += case.opening.scenario.facts != other.opening.scenario.facts
    assert changed > 5


def test_the_belief_learns_what_they_want_from_what_they_ask_for():
    def worth_of_all(seats):
        belief = seats.belief
        return [
            belief.liking(item, np.array([[count]])).item() for item, count in (("book", 1), ("hat", 2), ("ball", 3))
        ]

    before = worth_of_all(seats_after())
    assert sum(before) == pytest.approx(1) and max(before) < 0.45
    assert worth_of_all(seats_after((1, 0, 0)))[0] > 0.6
    assert worth_of_all(seats_after((0, 1, 3), (0, 0, 3), (0, 0, 2)))[2] > 0.65


def test_where_packages_are_few_each_is_a_candidate():
    found = seats_after().candidates
    packages = np.array(list(found.terms.values()))[:, found.legal[:, 0], 0].T.tolist()
    assert sorted(map(tuple, packages)) == list(product(range(2), range(3), range(4)))


def test_on_many_packages_the_candidates_lie_on_the_frontier_if_the_other_side_is_known():
    random, checked = Random(0), 0
    for _ in range(12):
        for case in drawn_cases(drawn_domains("terms", random, 1), 4, None, random):
            if case.position.has_few_packages or case.position.manners:
                continue
            prior = Prior.of([case.their_position])
            seats = Seats(case.table, case.role, case.position.guessing(lambda prior=prior: prior))
            terms = best_liked(seats.rows, seats.belief.liking, np.linspace(1, 0, 24)[:, None])
            gains = seats.rows.gains(terms)[:, 0]
            is_a_deal = (gains >= 0) & (prior.gains(terms)[0, :, 0] >= 0)
            most = gains[is_a_deal].max(initial=0) * case.position.top
            # A rung is a 23rd of the top, and each issue's cost is rounded to one.
            assert min(case.bargaining_range.most, case.position.top) - (1 + len(case.position.parts)) / 23 <= most
            assert most <= case.bargaining_range.most + 0.01
            checked += 1
    assert checked > 10


def test_the_crowds_families_differ_as_their_names_say():
    (case,), kinds = cases_of(ALL["buyer"], 1), Counter()

    def replies(family, seed):
        opponent = replace(CrowdPlayer.drawn(None, Random(seed), [family]), **STAYS)
        game = Game.reset(replace(case, opponent=opponent)).played_out(lambda seats: seats.move(MOVES.index("offer-0")))
        return [act for role, act, is_turn in game.said if role != case.role and is_turn]

    for family, seed in product(FAMILIES, range(6)):
        said = replies(family, seed)
        prices = {act.terms["price"] for act in said[:-2] if act.offers}
        kinds[family, "prices"] = max(kinds[family, "prices"], len(prices))
        kinds[family, "leaves"] += said[-1].leaves
    assert kinds["steady", "prices"] > 5 and kinds["lumpy", "prices"] <= 4
    assert kinds["firm", "prices"] == kinds["reciprocal", "prices"] == 1 and kinds["silent", "prices"] == 0
    assert kinds["impatient", "leaves"] == kinds["touchy", "leaves"] == 6 and kinds["steady", "leaves"] == 0


@pytest.mark.parametrize("name", ["buyer", "terms", "first", "second"])
def test_the_generalist_beats_rules_that_were_not_tuned(name):
    cases = cases_of(ALL[name], 300, 10)
    own = rewards_of(cases, generalist()).mean()
    assert own > max(rewards_of(cases, rule).mean() for rule in (Script(), Fixed(0.1))) + 0.02


@pytest.mark.parametrize("reason", [{"boredom": 2}, {"deadline": 0.4}, {"despair": 0.4}])
def test_the_crowd_walks_away_over_a_sum_and_not_from_a_game_of_items(reason):
    def ending(task, **own):
        opponent = replace(CrowdPlayer.drawn(None, Random(0), ["steady"]), floor=0.5, **STAYS | own)
        game = Game.reset(replace(cases_of(task, 1)[0], opponent=opponent))
        return game.played_out(lambda seats: seats.offering(seats.position.opening)).table.status

    assert (ending(ALL["buyer"]), ending(ALL["buyer"], **reason)) == ("expired", "left")
    assert ending(HAGGLE, **reason) != "left"


def test_a_family_of_the_crowd_can_be_left_out_or_met_alone():
    def met(name, task=ALL["buyer"]):
        crowd = population_named(name).of(load_settings(None, [f"counterpart={name}"]), task)
        return {crowd.opponent(None, seed).kind.removeprefix("crowd/") for seed in range(200)}

    assert met("crowd") == {*FAMILIES, "people"} and met("crowd", HAGGLE) == {*FAMILIES}
    assert met("crowd-late") == {"late"} and met("crowd-without-late") == met("crowd") - {"late"}
    assert population_named("crowd-without-anyone") is None


def test_the_recipe_learns_from_random_weights_and_makes_weights_of_the_shipped_shape(tmp_path):
    recipe(file := str(tmp_path / "weights.safetensors"), "8")
    cases, made = cases_of(HAGGLE, 200, 40), load_file(file)
    before, after = (rewards_of(cases, PackagePlanner(weights)).mean() for weights in (new_weights(0), made))
    assert after > max(0.72, before + 0.1)
    assert {name: each.shape for name, each in made.items()} == {
        name: each.shape for name, each in generalist().weights.items()
    }
    assert GENERALIST.stat().st_size < 500_000
