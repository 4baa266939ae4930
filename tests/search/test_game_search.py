"""The search of the game: whom it imagines, and GDP-Zero's play with the planner as its prior."""

from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest

import negotiation
from negotiation import load_settings
from negotiation.agents.acts.seat import view_in
from negotiation.agents.counterparts.league import League, crowd_for
from negotiation.agents.search import package_world
from negotiation.agents.search.package_world import PackageWorld
from negotiation.agents.searching import SearchedGame
from negotiation.config import SearchSettings
from negotiation.game.belief import Belief
from negotiation.game.game import Game
from negotiation.game.planner import PackagePlanner, generalist, new_weights
from negotiation.stages.workspace import Workspace
from negotiation.tasks.drawing import guesses_of
from tests.samples import BOUND_BUYER, acted, agent_of, bike, offer, setup_of

HAGGLED = acted(BOUND_BUYER, bike(buyer_limit=180.0), offer(100), offer(190), offer(120), offer(175))
KNOWN = BOUND_BUYER.view(HAGGLED, "buyer")


def test_the_imagined_facts_are_the_beliefs_guesses_by_its_weights(monkeypatch):
    believing = Belief.__init__

    def sure_of_two(self, rows):
        believing(self, rows)
        self.weights[:] = 0
        self.weights[:, 5], self.weights[:, 7] = 0.8, 0.2

    monkeypatch.setattr(Belief, "__init__", sure_of_two)
    opening = BOUND_BUYER.view(acted(BOUND_BUYER, bike()), "buyer")
    guesses = [whole for whole, _ in guesses_of(BOUND_BUYER.spec, opening.scenario, "buyer")]
    drawn = [case.opening.scenario for case in League("league").imagined_cases(BOUND_BUYER, opening, 0, 200)]
    assert 140 < drawn.count(guesses[5]) == 200 - drawn.count(guesses[7]) < 180


def test_a_seller_who_has_made_offers_is_not_imagined_as_one_who_never_does():
    kinds = [case.opponent.kind for case in crowd_for(BOUND_BUYER).imagined_cases(BOUND_BUYER, KNOWN, 0, 32)]
    assert len(set(kinds)) > 3 and "crowd/silent" not in kinds


@pytest.mark.parametrize(
    ("overrides", "imagined"),
    [
        ([], "crowd"),
        (["counterpart=llm"], "crowd"),
        (["counterpart=timed"], "timed"),
        (["counterpart=timed", "train_against=league"], "league"),
    ],
)
def test_a_search_imagines_the_crowd_unless_training_opponents_are_named(overrides, imagined):
    assert setup_of(BOUND_BUYER, *overrides).design("gdp-zero").opponents.counterpart == imagined


async def test_the_true_limit_of_the_other_side_changes_no_value():
    agent, _ = agent_of("gdp-zero", BOUND_BUYER, load_settings(None, []), None)
    one, other = [
        await agent.act(replace(HAGGLED, scenario=bike(buyer_limit=180.0, seller_limit=each)), 0) for each in (90, 174)
    ]
    assert one == other and "accept" in one.thoughts


@pytest.mark.parametrize(("edge", "is_left"), [(0.0, False), (0.3, True)])
async def test_the_planners_move_is_left_for_a_real_gain_and_seldom_for_noise(monkeypatch, edge, is_left):
    random = np.random.default_rng(0)

    def rewards_in(self, cases, moves):
        is_other = np.array([[move != next(iter(self.acts))] for move in moves])
        return random.normal(0.5, 0.2, (len(moves), len(cases))) + is_other * (edge - 0.02)

    monkeypatch.setattr(PackageWorld, "rewards_in", rewards_in)
    monkeypatch.setattr(PackageWorld, "imagined", lambda self, count, seed: [None] * count)
    decider, view = SearchedGame(BOUND_BUYER, League("league"), SearchSettings(), None), view_in(BOUND_BUYER, KNOWN)
    left = [(await decider.decide(KNOWN, view, seed)).act != generalist()(view.seats).act for seed in range(40)]
    assert fmean(left) == 1 if is_left else fmean(left) < 0.25


async def test_the_search_improves_on_an_untrained_planner(monkeypatch):
    planner, gains = PackagePlanner(new_weights(0)), []
    monkeypatch.setattr(package_world, "generalist", lambda: planner)
    task = replace(BOUND_BUYER, max_turns=3)
    decider = SearchedGame(task, League("timed"), SearchSettings(), None)
    for game in map(Game.reset, setup_of(task, "counterpart=timed").cases_on("train").cases.drawn(12)):
        alone, acts = game.played_out(planner).reward, []
        while game.is_under_way:
            decision = await decider.decide(acted(task, game.cases[0].opening.scenario, *acts), game.view, 0)
            game = game.step(decision.act)
            acts = [act for _, act, _ in game.said[len(game.cases[0].said) :]]
        gains.append(game.reward - alone)
    assert fmean(gains) > 0.1


def test_against_coded_opponents_it_needs_no_model_and_no_ray(tmp_path, monkeypatch):
    monkeypatch.setattr(Workspace, "start_ray", lambda self: pytest.fail("Ray was started"))
    metrics = negotiation.evaluate(load_settings(None, [f"out={tmp_path}", "agents=gdp-zero", "limit=2"]))
    assert metrics["counts"]["gdp-zero"]["episodes"] == 2 and not metrics["counts"]["gdp-zero"]["agent_failures"]


def test_where_words_are_read_a_model_writes_them():
    assert setup_of(BOUND_BUYER, "counterpart=llm").design("gdp-zero").roles == ("reference",)
