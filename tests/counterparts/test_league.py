"""The coded opponents, and TERMS-Bench's figures."""

from collections import Counter
from random import Random
from statistics import fmean

import pytest

from negotiation import load_settings
from negotiation.agents.script import tuned_script
from negotiation.binding.deciders import ByRule
from negotiation.binding.player import Player, Voice
from negotiation.binding.reader import Reader
from negotiation.binding.seat import view_in
from negotiation.core.dialogue import LEAVE, TALK
from negotiation.counterparts.cases import Cases
from negotiation.counterparts.league import KINDS, League
from negotiation.counterparts.opponents import Bargainer, Mirror, Reactive, Timed
from negotiation.counterparts.personas import random_persona
from negotiation.counterparts.temperament import Temperament
from negotiation.deals.schedules import Fixed, Script, random_move
from negotiation.stage.data import load_split
from negotiation.tasks import load_task
from negotiation.tasks.terms_bench import terms_bench_cases
from tests.samples import BOUND_BUYER, BOUND_SELLER, CAMPSITE, PARTS, acted, at_the_table, bike, offer

BENCH = load_task("terms-bench")
TASKS = {"buyer": BOUND_BUYER, "seller": BOUND_SELLER, "terms": PARTS, "split": CAMPSITE, "bench": BENCH}


def answers(opponent, *bids):
    """A seller's, from a list price of 200 and with a limit of 140: each a price, or the kind of its act."""
    acts, scenario = [], bike(seller_limit=140.0)
    for bid in bids:
        acts.append(offer(bid) if bid else TALK)
        acts.append(opponent(view_in(BOUND_SELLER, acted(BOUND_SELLER, scenario, *acts))))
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
    bouts = Cases(task, League(kind), load_split(task, load_settings().data, "train").scenarios, 0).bouts(30)
    ended = [bout.played_out(lambda view: view.act_of(random_move(view, random))) for bout in bouts]
    for bout in ended:
        theirs = bout.table.sides[bout.table.other(bout.role)]
        assert all(map(bout.their_position.allows, [*theirs.stood, *filter(None, [bout.table.terms])]))
    assert fmean(bout.table.status == "agreed" for bout in ended) > 0.3


@pytest.mark.parametrize("task", TASKS)
async def test_a_bout_ends_as_the_worded_episode_does(task):
    league, scenarios = League("league"), load_split(TASKS[task], load_settings().data, "train").scenarios
    for seed, scenario in enumerate(scenarios[:16]):
        seated, persona = TASKS[task].seated(scenario), random_persona(seed)
        whole, agent = seated.completed(scenario, seed), Player(ByRule(Script()), Voice(seated, Reader(seated)))
        episode = await at_the_table(seated, whole, agent, league.member(seated, whole, persona, seed, {}), seed)
        bout = league.bout(seated, whole, persona, seed).played_out(Script())
        assert (bout.table.terms, bout.reward) == (episode.turns[-1].verdict.terms, episode.scores.get("se", 0))


def test_the_league_mixes_its_kinds_evenly_by_seed():
    kinds = Counter(League("league").opponent(random_persona(0), seed).kind.partition("/")[0] for seed in range(800))
    assert kinds.keys() == KINDS.keys() and min(kinds.values()) > 170


def test_imagined_opponents_could_have_made_the_offers_that_were_made():
    known = BOUND_BUYER.view(acted(BOUND_BUYER, bike(), offer(100), offer(160), offer(110), offer(138)), "buyer")
    assert all(
        bout.their_position.allows({"price": 138}) for bout in League("league").imagined_bouts(BOUND_BUYER, known, 0, 8)
    )


def test_terms_bench_balances_roles_openers_and_regimes():
    cases = [each.facts for each in terms_bench_cases("test")]
    cells = Counter((each["agent_role"], each["opener"], each["buyer_limit"] > each["seller_limit"]) for each in cases)
    assert set(cells.values()) == {250}
    assert all(9.98 < abs(each["buyer_limit"] - each["seller_limit"]) < 40.02 for each in cases)


def test_terms_bench_comes_near_the_separate_simulation_of_its_rules():
    """LEAGUE's figures. These are validation cases, and the script is tuned on training cases."""
    league = League("reactive")
    bouts, script = (
        Cases(BENCH, league, terms_bench_cases("valid"), 1).bouts(1000),
        tuned_script(Cases(BENCH, league, terms_bench_cases("train"), 0)),
    )
    found = [
        fmean(bout.played_out(rule).reward for bout in bouts) for rule in (Fixed(0.01), Fixed(0.1), Fixed(0.3), script)
    ]
    assert found == pytest.approx([0.264, 0.307, 0.384, 0.746], abs=0.03)
    assert all(bout.played_out(lambda view: LEAVE).reward == 0 for bout in bouts[:10])
