"""`counterpart=people`, and the scripts that fit it and measure against it."""

import json
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import negotiation
from benchmarks import against_people, fit_people
from benchmarks.people_corpus import TASK, Haggled, acts_of, read_parts, without_limits
from negotiation import UserError, load_settings
from negotiation.agents.counterparts.league import League, People
from negotiation.agents.counterparts.population import case_at
from negotiation.commands.resolve import resolve
from negotiation.core.dialogue import LEAVE, TALK, Act, Scenario
from negotiation.game.game import Game, seats_after
from negotiation.game.people import FLOORS, PATIENCE, Person, shipped_coefficients
from negotiation.methods.prodsp.drawn_games import drawn_cases, drawn_domains
from tests.game.test_game import TASKS, cases_of, played_at_random, under_way
from tests.samples import offer

LAMP = without_limits(Scenario("lamp", "lamp", {"item": "lamp", "list_price": 1000.0, "buyer_target": 700.0}))


def against(rule, side="buyer"):
    """A rule's games over the lamp against many people."""
    task = TASK.played_by(side)
    case = case_at(task, task.opening(LAMP), Person(np.arange(4000)))
    return Game.batch([case]).played_out(rule)


def repeating(price):
    return lambda seats: seats.offering({"price": np.array([price])})


def assert_alike_and_within_limits(cases):
    ends = set()
    for in_the_batch, alone in played_at_random(cases, Random(1)):
        assert in_the_batch.said == alone.said
        assert all(alone.their_position.allows(act.terms) for act in alone.their_seats.own.turns if act.terms)
        ends.add(alone.table.status)
    assert ends >= {"agreed", "left"}


@pytest.mark.parametrize("name", ["buyer", "seller", "bench"])
def test_a_batch_plays_as_its_tables_do_and_no_limit_is_passed(name):
    fresh = cases_of(TASKS[name], "people", 80)
    assert_alike_and_within_limits([*fresh, *under_way(TASKS[name], fresh, Random(0))])


def test_it_plays_drawn_games_with_both_roles_in_one_batch():
    random, cases = Random(0), []
    domains = drawn_domains("price", random, 3)
    domains += [each[::-1] for each in domains]
    for _ in range(6):
        cases += [replace(case, opponent=Person.drawn(None, random)) for case in drawn_cases(domains, 30, None, random)]
    assert_alike_and_within_limits(cases)


@pytest.mark.parametrize(("side", "price"), [("buyer", 500.0), ("seller", 1000.0)])
def test_it_is_soon_done_with_a_stonewaller_and_seldom_gives_in(side, price):
    game = against(repeating(price), side)
    first_bid = np.argmax([np.broadcast_to(act.offers, 4000) for role, act, _ in game.said if role == "buyer"], axis=0)
    assert 0.1 < game.table.agreed.mean() < 0.3 and (game.table.agreed | game.table.left)[first_bid < 5].all()
    assert side == "seller" or len(game.seats.own.turns) == PATIENCE + 1


def test_a_seller_takes_better_offers_more_often_and_no_absurd_one():
    deals = [np.mean(against(repeating(price)).table.agreed) for price in (10.0, 300.0, 600.0, 900.0, 1000.0)]
    assert deals == sorted(deals) and deals[0] == 0 and deals[1] < 0.03 and deals[-1] == 1


def test_taking_an_offer_back_and_making_it_again_is_no_concession():
    case = case_at(TASK, TASK.opening(LAMP), Person(0))
    said = [*case.said, *(("buyer", offer(price), True) for price in (600, 500, 650))]
    assert seats_after(case.table, said, "seller", case.their_position, case.opponent).memory.step == pytest.approx(
        0.05
    )


def test_it_has_its_own_version_and_refuses_several_issues(without_ray, tmp_path):
    mixture = resolve(load_settings(None, [f"out={tmp_path}", "agents=script", "counterpart=timed+people"])).population
    assert mixture.parts == [League("timed"), People("people")]
    assert "people" in str(mixture.also_rests_on()) and "people" not in str(League("league").fingerprint)
    with pytest.raises(UserError, match="only over one price"):
        negotiation.evaluate(load_settings(None, [f"out={tmp_path}", "task=haggle", "counterpart=timed+people"]))


@pytest.mark.parametrize(
    ("prices", "paid", "acts"),
    [
        ([60, 90, None, None], 90, [offer(60), offer(90), Act("accept", {"price": 90})]),
        ([60, None, None, 60], 60, [offer(60), TALK, TALK, Act("accept", {"price": 60})]),
        ([60, 90], 75, [offer(60), offer(90), offer(75), Act("accept", {"price": 75})]),
        ([10, 100, 60, 150], None, [TALK, TALK, offer(60), TALK, LEAVE]),
        ([None], 100, [Act("accept", {"price": 100})]),
    ],
)
def test_a_dialogue_is_read_as_acts(prices, paid, acts):
    assert list(acts_of([(each, False) for each in prices], 100, paid)) == acts


def test_the_fit_recovers_the_coefficients_that_made_the_dialogues():
    floors = np.exp(-(((FLOORS - 0.3) / 0.08) ** 2) / 2)
    seller = {
        "accept": {"after a bid": -1.0, "log gap": -1.0},
        "counter": {"after a bid": 1.5},
        "hold": {"before a bid": 2.0},
        "leave": {"before a bid": -3.0, "after a bid": -1.0},
        "share": {"after a bid": 0.5, "first answer": -1.0},
        "spread": {"before a bid": 0.5, "after a bid": 0.5},
        "floors": floors,
    }
    true, dialogues = {**shipped_coefficients(), "seller": seller}, []
    # At this price, offers are rounded to the finest steps.
    lamp = without_limits(Scenario("lamp", "lamp", {**LAMP.facts, "list_price": 496.0, "buyer_target": 300.0}))
    for seed in range(2000):
        case = case_at(TASK, TASK.opening(lamp), Person(seed, true))
        game, buyer = Game.reset(case), Person(seed + 10_000, true)
        while game.is_under_way:
            game = game.step(buyer(seats_after(case.table, game.said, "buyer", case.position, buyer)))
        acts = [act for _, act, is_turn in game.said if is_turn and not act.leaves]
        turns = [(act.terms and act.terms["price"], act.accepts) for act in acts]
        dialogues.append(Haggled(lamp, acts_of(turns, 496.0, game.table.terms and game.table.terms["price"]), None))
    found = fit_people.fitted(fit_people.Answers.of("seller", dialogues))
    assert np.average(FLOORS, weights=found["floors"]) == pytest.approx(0.3, abs=0.03)
    assert found["accept"]["log gap"] - found["hold"]["log gap"] == pytest.approx(-1, abs=0.4)
    assert found["share"]["first answer"] == pytest.approx(-1, abs=0.4)
    assert found["spread"]["after a bid"] == pytest.approx(0.5, abs=0.1)


def invented_dialogue(number):
    """In cocoa's layout. The buyer bids $80 for a lamp that is listed at $100, and every other one gets it."""
    item = {"Title": f"lamp {number}", "Description": "Brass.", "Price": 100}
    return {
        "scenario": {"kbs": [{"personal": {"Role": role, "Target": 70}, "item": item} for role in ("buyer", "seller")]},
        "events": [{"action": "message", "agent": 0, "data": "Would you take $80?"}],
        "outcome": {"reward": number % 2, "offer": {"price": 80}},
    }


def test_an_agent_is_set_beside_the_buyers_of_the_held_out_listings(without_ray, tmp_path, capsys):
    (path := tmp_path / "test.json").write_text(json.dumps(list(map(invented_dialogue, range(20)))))
    fitting, held_out = read_parts(path)
    assert not {each.scenario.listing for each in fitting} & {each.scenario.listing for each in held_out}
    against_people.main(path, str(tmp_path / "run"), "agents=fixed-10")
    printed, dealt = capsys.readouterr().out, np.mean([each.price is not None for each in held_out])
    assert "in 6 dialogues" in printed and f"people's saving: {0.2 * dealt:.3f}" in printed


def test_the_shipped_coefficients_are_the_corpus_and_beat_the_base_rates(shared_data):
    fitting, held_out = read_parts(shared_data / "craigslist_bargain/cocoa/test.json")
    for role, shipped in shipped_coefficients().items():
        known, tested = (fit_people.Answers.of(role, each) for each in (fitting, held_out))
        assert all(own == pytest.approx(shipped[part], abs=0.05) for part, own in fit_people.fitted(known).items())
        found = fit_people.losses(shipped, known, tested)
        for _, own, base in (found["log loss of the next act"], found["squared error of a counter"]):
            assert own.mean() < 0.95 * base.mean()
