"""Manners hold on any task, whatever rule plays it. The checks read only the acts of finished games."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from negotiation import Act, UserError, load_settings
from negotiation.agents.acts.deciders import ByRule
from negotiation.agents.acts.player import Player, Voice
from negotiation.agents.acts.reader import Reader
from negotiation.agents.counterparts.cases import Cases
from negotiation.agents.counterparts.league import Crowd, League
from negotiation.agents.counterparts.population import case_at
from negotiation.game.game import Game, rewards_of
from negotiation.game.personas import random_persona
from negotiation.game.planner import PackagePlanner, generalist, new_weights
from negotiation.game.schedules import Fixed, Script
from negotiation.game.seats import MOVES
from negotiation.stages.data import load_split
from negotiation.tasks import load_task
from negotiation.tasks.starter import write_starter
from tests.binding.test_safety import random_task, wild_act
from tests.game.test_game import WEIGHTS, played_at_random
from tests.samples import BOUND_BUYER, BOUND_SELLER, CAMPSITE, PARTS, at_the_table, bike, offer

CLOSE = 1e-8
RULES = {
    "generalist": generalist(),
    "untrained": PackagePlanner(new_weights(0)),
    "script": Script(0.7, 0.4, 3),
    "fixed": Fixed(0.3),
}
each_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)


@pytest.fixture(scope="module", params=["buyer", "seller", "terms", "supplier", "split", "assumed"])
def task(request, tmp_path_factory):
    assumed = load_task(str(write_starter(str(tmp_path_factory.mktemp("starter") / "mine"), "terms")[0]))
    tasks = {"buyer": BOUND_BUYER, "seller": BOUND_SELLER, "terms": PARTS, "split": CAMPSITE, "assumed": assumed}
    return (tasks | {"supplier": PARTS.played_by("supplier")})[request.param].with_manners()


def cases_of(task, count=8):
    scenarios = load_split(task, load_settings().data, "train").scenarios[:4]
    return [
        case for kind in (League("league"), Crowd("crowd")) for case in Cases(task, kind, scenarios, 0).drawn(count)
    ]


@pytest.fixture(scope="module")
def random_cases(tmp_path_factory):
    folder, random, found = tmp_path_factory.mktemp("tasks"), Random(3), []
    while (seed := len(found)) < 40:
        try:
            task, scenario, within = random_task(random, folder)
        except UserError:
            continue
        task = replace(task.with_manners(), max_turns=random.randint(1, 12))
        case = Crowd("crowd").case(task, task.completed(scenario, 0), random_persona(seed), seed)
        # In most of them no deal exists.
        if case.bargaining_range.most or seed % 4 == 0:
            found.append((case, within))
    return found


def require_manners(game):
    position, role, turns = game.position, game.role, game.table.max_turns
    target, step = position.manners.target, 0.01 * position.span
    own = theirs = best = None
    turn, unreturned, countered, have_moved = 0, 0, 0, False
    for speaker, act, is_turn in game.said:
        gain = position.gain(act.terms) if act.terms else None
        if speaker != role:
            theirs = act.terms if act.offers else theirs
            if act.offers and (best is None or gain > best + step - CLOSE):
                best, unreturned, have_moved = gain, 0, best is not None
            continue
        turn += is_turn
        assert gain is None or position.allows(act.terms)
        takes = act.accepts or (act.offers and act.terms == theirs)
        if theirs and position.allows(theirs):
            is_enough = position.gain(theirs) > target + CLOSE
            assert act.accepts or not (turn > turns or (is_enough and countered)), "It let a good offer go."
            countered += is_enough
        if gain is not None and not have_moved and 2 * turn <= turns and turn < turns - 1:
            assert gain >= min(target / 2, position.top if own is None else own) - CLOSE
        if act.offers and not takes:
            assert own is not None or not position.manners.opens or act.terms == position.opening
            unreturned += own is not None and gain < own - CLOSE
            assert unreturned <= 2 or turn >= turns - 1
        own = gain if act.offers else own
    if game.table.status == "expired":
        assert turn == turns + 1


def at_random(case, random):
    """Plays the menu's moves, and acts that are made up."""
    game = Game.reset(case)
    while game.is_under_way:
        view, made_up = game.view, wild_act(random, [case.position, case.their_position])
        act = made_up if random.random() < 0.3 else view.act_of(random.choices(MOVES, WEIGHTS)[0])
        game = game.step(view.legal(act) or view.fallback)
    return game


def test_every_rule_keeps_them(task):
    random = Random(0)
    for case in cases_of(task):
        for game in [at_random(case, random), *(Game.reset(case).played_out(rule) for rule in RULES.values())]:
            require_manners(game)


def test_in_random_tasks_they_hold_and_no_act_passes_a_limit(random_cases):
    random, deals = Random(0), 0
    for case, within in random_cases:
        games = [Game.reset(case).played_out(rule) for rule in RULES.values()]
        for game in [*games, *(at_random(case, random) for _ in range(4))]:
            require_manners(game)
            assert all(within(act.terms) for role, act, _ in game.said if role == game.role and act.terms)
            deals += game.table.agreed
    assert deals > 60


def test_the_check_fails_where_they_are_switched_off(task):
    with pytest.raises(AssertionError):
        for case in cases_of(task):
            rude = replace(case.position.manners, concessions=np.inf)
            game = Game.reset(replace(case, position=case.position.having(case.position.parts, rude)))
            require_manners(game.played_out(lambda seats: seats.closing(0.35)))


@each_rule
def test_a_batch_earns_what_its_tables_earn_one_by_one(task, rule):
    cases = cases_of(task)
    assert rewards_of(cases, rule)[0].tolist() == [Game.reset(case).played_out(rule).reward for case in cases]


def test_a_batch_makes_the_menus_moves_as_each_table_does(task):
    assert all(batch.said == alone.said for batch, alone in played_at_random(cases_of(task), Random(1)))


@pytest.mark.parametrize("name", ["generalist", "untrained"])
def test_no_offer_is_worse_for_both_sides_by_its_belief_than_one_that_it_passed_over(name):
    compared = 0
    for case in cases_of(PARTS.with_manners(), 15) + cases_of(CAMPSITE.with_manners()):
        game = Game.reset(case)
        while game.is_under_way:
            seats, act = game.seats, RULES[name](game.seats).act
            if act.offers:
                made = {
                    each.name: np.array([[each.options.index(value) if each.options else value]])
                    for each, value in zip(case.position.issues, act.terms.values(), strict=True)
                }
                # Its own last offer is among the candidates.
                others, liked = seats.candidates, seats.belief.liked
                is_better = (others.gains > seats.rows.gains(made) + CLOSE) & (liked(others.terms) > liked(made) + 1e-5)
                assert not (is_better & others.legal).any()
                compared += others.legal.sum() > 1
            game = game.step(act)
    assert compared > 50


def test_position_opening_and_prior_do_not_change_with_the_other_sides_private_facts(task):
    changed = 0
    for number, case in enumerate(cases_of(task, 3)):
        known, seen = task.view(case.opening, task.agent).scenario, []
        for scenario in (case.opening.scenario, other := task.completed(known, number), known):
            task.deal.positions.clear()
            task.deal.priors.clear()
            position = task.position(scenario)
            guesses = {name: each.tolist() for name, each in position.prior().worths.items()}
            seen.append((position.parts, position.manners, position.opening, guesses))
        assert seen[0] == seen[1] == seen[2]
        changed += other.facts != case.opening.scenario.facts
    assert changed > 1


def test_the_opponent_has_neither_manners_nor_the_last_word(task):
    for case in cases_of(task, 1):
        assert case.position.manners and not case.their_position.manners
        assert case.table.last_word == task.opposing().last_word == task.agent


async def test_a_dialogue_ends_as_its_game_does(task):
    def stubborn(seats):
        return seats.closing(0)

    task, endings = replace(task, max_turns=2), set()
    for seed, start in enumerate(cases_of(task, 6)):
        scenario, persona = start.opening.scenario, random_persona(seed)
        game = Game.reset(League("league").case(task, scenario, persona, seed)).played_out(stubborn)
        other = League("league").member(task, scenario, persona, seed, {})
        episode = await at_the_table(task, scenario, Player(ByRule(stubborn), Voice(task, Reader(task))), other, seed)
        assert [each.act for each in episode.turns] == list(game.table.sides[task.agent].turns)
        assert episode.scores.get("se", 0) == pytest.approx(game.reward)
        endings.add(len(episode.turns))
    assert max(endings) == task.max_turns + 1


def view_with(manners, tmp_path, *prices):
    """The buyer's, after it has held its opening against each of these."""
    (tmp_path / "task.yaml").write_text(f"{BOUND_BUYER.file.read_text()}\nmanners: {manners}\n")
    task = load_task(str(tmp_path / "task.yaml"), binding=True).with_manners()
    game = Game.reset(case_at(task, task.opening(bike(buyer_limit=180.0, seller_limit=120.0)), generalist()))
    for price in prices:
        game = game._replace(table=game.table.after("buyer", game.seats.closing(0).act).after("seller", offer(price)))
    return game.view


@pytest.mark.parametrize(
    ("off", "prices", "move", "without"),
    [
        ("opening", (), "offer-0", offer(100)),
        ("enough", (139, 139), "talk", Act("talk")),
        ("in_return", (200,), "offer-100", offer(180)),
        ("last_word", (170,) * 10, "talk", Act("talk")),
    ],
)
def test_a_task_switches_each_off_or_all(tmp_path, off, prices, move, without):
    for manners, is_off in ((f"{{{off}: false}}", True), ("false", True), ("true", False), ("", False)):
        assert (view_with(manners, tmp_path, *prices).act_of(move) == without) == is_off


@pytest.mark.parametrize("manners", ["{opening: 1}", "{enough: -1}", "{in_return: 0}", "{polite: true}", "3"])
def test_manners_that_mean_nothing_are_refused(tmp_path, manners):
    with pytest.raises(UserError, match="manners"):
        view_with(manners, tmp_path)
