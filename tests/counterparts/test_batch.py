"""Bouts that are played at once earn what they earn one at a time."""

from random import Random

import pytest

from negotiation import load_settings
from negotiation.agents.stand_in import StandIn
from negotiation.core.dialogue import TALK
from negotiation.counterparts.batch import rewards_after, rewards_of_scripts
from negotiation.counterparts.cases import Cases
from negotiation.counterparts.league import KINDS, League
from negotiation.deals.bout import Bout
from negotiation.deals.menu import MOVES
from negotiation.deals.schedules import Fixed, Script
from negotiation.stage.data import load_split
from negotiation.tasks import load_task
from tests.samples import BOUND_BUYER, BOUND_SELLER, PARTS

ON_ONE_NUMBER = {"buyer": BOUND_BUYER, "seller": BOUND_SELLER, "bench": load_task("terms-bench")}
SCRIPTS = [Script(*numbers) for numbers in ((0.0, 0.03, 1), (0.2, 0.2, 2), (0.7, 0.4, 7), (0.3, 0.0, 3), (0.1, 1.0, 1))]


def bouts_of(task, kind, count):
    return Cases(task, League(kind), load_split(task, load_settings().data, "train").scenarios, 0).bouts(count)


def under_way(bouts, random):
    """Each after a few moves of any kind, talk and repeats among them."""
    for bout in bouts:
        for _ in range(random.randrange(7)):
            move = random.choice(["talk", "offer-0", "offer-5", "offer-10", "offer-20", "offer-35"])
            if (after := bout.after(bout.view.act_of(move))).table.status == "open":
                bout = after
        yield bout


def at_once(work, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(Bout, "after", lambda *_: pytest.fail("A bout was played by itself."))
        return work().tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("task", ON_ONE_NUMBER)
def test_scripts_earn_the_same_from_any_turn(kind, task, monkeypatch):
    fresh = bouts_of(ON_ONE_NUMBER[task], kind, 60)
    bouts = [*fresh, *under_way(fresh, Random(0))]
    plain = [[bout.played_out(script).reward for bout in bouts] for script in SCRIPTS]
    assert at_once(lambda: rewards_of_scripts(bouts, SCRIPTS), monkeypatch) == plain
    assert len({reward for row in plain for reward in row}) > 20


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("task", ON_ONE_NUMBER)
def test_each_move_of_the_menu_is_worth_the_same_when_a_stand_in_plays_on(kind, task, monkeypatch):
    random = Random(1)
    bouts = list(under_way(bouts_of(ON_ONE_NUMBER[task], kind, 60), random))
    moves = random.choices(MOVES, [1 + 3 * (move in ("talk", "accept")) for move in MOVES], k=len(bouts))
    stand_in = StandIn.fitted([bout.view for bout in bouts], moves)
    for bout in bouts[:25]:
        acts = list(bout.view.menu().values())
        plain = [[bout.after(act).played_out(stand_in).reward] for act in acts]
        assert at_once(lambda bout=bout, acts=acts: rewards_after([bout], acts, stand_in), monkeypatch) == plain


@pytest.mark.parametrize(("task", "onward"), [(PARTS, Script()), (BOUND_BUYER, Fixed(0.3))])
def test_several_issues_and_other_rules_are_played_one_at_a_time(task, onward):
    bouts = bouts_of(task, "league", 8)
    plain = [bout.after(TALK).played_out(onward).reward for bout in bouts]
    assert rewards_after(bouts, [TALK], onward).tolist() == [plain] and any(plain)
