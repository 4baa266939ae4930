"""The coded opponents, and TERMS-Bench's figures."""

from collections import Counter
from random import Random
from statistics import fmean

import pytest

from negotiation import load_settings
from negotiation.agents.acts.seat import acts_in, empty_table
from negotiation.agents.counterparts.cases import Cases
from negotiation.agents.counterparts.league import KINDS, League
from negotiation.agents.script import tuned_script
from negotiation.core.dialogue import TALK
from negotiation.game.game import Game, rewards_of, seats_after
from negotiation.game.opponents import Bargainer, Mirror, Reactive, Timed
from negotiation.game.personas import random_persona
from negotiation.game.schedules import Fixed, random_move
from negotiation.game.temperament import Temperament
from negotiation.stages.data import load_split
from negotiation.tasks import load_task
from negotiation.tasks.generators import terms_bench_cases
from tests.samples import BOUND_BUYER, BOUND_SELLER, CAMPSITE, PARTS, acted, bike, offer

BENCH = load_task("terms-bench")
TASKS = {"buyer": BOUND_BUYER, "seller": BOUND_SELLER, "terms": PARTS, "split": CAMPSITE, "bench": BENCH}


def answers(opponent, *bids):
    """A seller's, from a list price of 200 and with a limit of 140: each a price, or the kind of its act."""
    acts, scenario, task = [], bike(seller_limit=140.0), BOUND_SELLER
    for bid in bids:
        acts.append(offer(bid) if bid else TALK)
        said, position = acts_in(task, acted(task, scenario, *acts)), task.deal.position(scenario, "seller")
        acts.append(opponent(seats_after(empty_table(task), said, "seller", position, opponent)).act)
    return [act.terms["price"] if act.kind == "offer" else act.kind for act in acts[1::2]]


def test_timed_follows_its_curve_to_its_limit_and_leaves_after_its_deadline():
    assert answers(Timed(1, 0.5), *[100] * 6) == [188, 176, 164, 152, 140, "leave"]
    assert answers(Timed(0.2, 0.5), *[100] * 5) == [200, 199, 195, 180, 140]
    assert answers(Timed(3, 0.5), 100, 160) == [165, "accept"]


def test_mirror_concedes_its_share_and_leaves_when_nothing_moves():
    assert answers(Mirror(0.5, 2, 1), 100, 120, 110, 130, 130, None) == [200, 190, 190, 185, 185, "leave"]
    assert answers(Mirror(1, 2, 1), 100, 150) == [200, "accept"]


def test_the_rules_concede_for_real_moves_and_punish_repeats_and_insults():
    rules = Bargainer(Temperament(room=0, steps=3, curve=1, patience=4, tolerance=0.5))
    assert answers(rules, 100, 110, 112, 120, 141) == [180, 160, 160, 140, "accept"]
    assert answers(rules, 100, 100, 100) == [180, 180, "leave"]
    assert answers(rules, 50, 60) == [200, "leave"]


def test_reactive_gives_less_to_an_agent_that_concedes_fast_and_cues_change_no_act():
    def third(*bids):
        return fmean(answers(Reactive("candid", 2, 0.5, 0.5, seed), *bids)[-1] for seed in range(30))

    assert third(100, 115, 130) > third(100, 101, 102) + 5
    assert answers(Reactive("candid", 1, 0.5, 0.5, 3), 100, 110) == answers(
        Reactive("taciturn", 1, 0.5, 0.5, 3), 100, 110
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("task", TASKS)
def test_no_opponent_passes_its_limit_and_each_makes_deals(kind, task):
    task, random = TASKS[task], Random(0)
    cases = Cases(task, League(kind), load_split(task, load_settings().data, "train").scenarios, 0).drawn(30)
    ended = []
    for game in map(Game.reset, cases):
        while game.is_under_way:
            game = game.step(game.view.act_of(random_move(game.view, random)))
        offered = [each.terms for each in game.their_seats.own.stood]
        assert all(map(game.their_position.allows, [*offered, *filter(None, [game.table.terms])]))
        ended.append(game.table.status)
    assert fmean(status == "agreed" for status in ended) > 0.3


def test_the_league_mixes_its_kinds_evenly_by_seed():
    kinds = Counter(League("league").opponent(random_persona(0), seed).kind.partition("/")[0] for seed in range(800))
    assert kinds.keys() == {"reactive", "timed", "mirror", "rules"} and min(kinds.values()) > 170


def test_imagined_opponents_could_have_made_the_offers_that_were_made():
    known = BOUND_BUYER.view(acted(BOUND_BUYER, bike(), offer(100), offer(160), offer(110), offer(138)), "buyer")
    assert all(
        case.their_position.allows({"price": 138}) for case in League("league").imagined_cases(BOUND_BUYER, known, 0, 8)
    )


def test_terms_bench_balances_roles_openers_and_regimes():
    cases = [each.facts for each in terms_bench_cases("test")]
    cells = Counter((each["agent_role"], each["opener"], each["buyer_limit"] > each["seller_limit"]) for each in cases)
    assert set(cells.values()) == {250}
    assert all(9.98 < abs(each["buyer_limit"] - each["seller_limit"]) < 40.02 for each in cases)


def test_terms_bench_comes_near_the_separate_simulation_of_its_rules():
    """LEAGUE's figures. These are validation cases, and the script is tuned on training cases."""
    league = League("reactive")
    cases = Cases(BENCH, league, terms_bench_cases("valid"), 1).drawn(1000)
    script = tuned_script(Cases(BENCH, league, terms_bench_cases("train"), 0))
    found = [rewards_of(cases, rule).mean() for rule in (Fixed(0.01), Fixed(0.1), Fixed(0.3), script)]
    assert found == pytest.approx([0.264, 0.307, 0.384, 0.746], abs=0.03)
    assert not rewards_of(cases[:10], lambda seats: seats.leave).any()
