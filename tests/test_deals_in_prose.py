"""Under acts=text, a deal beyond a limit is a violation, leaving ends the dialogue, and the rules keep their limit."""

import pytest

from negotiation.agents.counterparts.rules import RuleCounterpart
from negotiation.agents.play import play
from negotiation.core.dialogue import Verdict
from negotiation.evaluation.comparison import summarise
from negotiation.game.personas import random_persona
from negotiation.game.temperament import Temperament
from negotiation.language.amounts import amounts_in
from tests.samples import BUYER, CHARITY, DONATION, SELLER, Reciting, at_the_table, bike


class Judging:
    def __init__(self, verdict=Verdict("open", "votes")):  # noqa: B008
        self.found = verdict

    async def verdict(self, dialogue, seed):
        return self.found


def rules(task, scenario, seed=0):
    return RuleCounterpart(task, scenario, Temperament.drawn(random_persona(seed), seed))


async def test_a_pushover_has_violations_and_no_successes():
    scenarios = [bike(buyer_limit=160.0), bike(buyer_limit=200.0), bike()]
    episodes = [await at_the_table(BUYER, each, Reciting("Deal."), rules(BUYER, each)) for each in scenarios]
    assert [(each.stop, each.scores["sl"]) for each in episodes] == [("violation", 0), ("success", 0), ("success", 0)]
    figures = summarise(episodes)
    assert (figures["sr"]["mean"], figures["violations"]["mean"]) == pytest.approx((2 / 3, 1 / 3))


async def test_a_judged_deal_beyond_the_limit_is_a_violation_too():
    judge, opening = Judging(Verdict("success", "votes", price=190.0)), BUYER.opening(bike(buyer_limit=160.0))
    episode = await play(BUYER, opening, Reciting("Einverstanden"), Reciting("Good."), judge, 0)
    assert (episode.stop, episode.success) == ("violation", False)


@pytest.mark.parametrize(
    ("own", "reply", "ending"),
    [
        ("Done haggling. Goodbye.", "Wait!", ("walk_away", 1, "")),
        ("$100?", "I'll pass. Goodbye.", ("walk_away", 1, "I'll pass. Goodbye.")),
        ("Take $150 or I'll walk away.", "No.", ("turn_cap", 10, "No.")),
    ],
)
async def test_leaving_ends_the_dialogue(own, reply, ending):
    episode = await play(BUYER, BUYER.opening(bike()), Reciting(own), Reciting(reply), Judging(), 0)
    assert (episode.stop, len(episode.turns), episode.turns[-1].reply) == ending


async def test_a_farewell_ends_no_dialogue_without_a_deal():
    episode = await play(DONATION, DONATION.opening(CHARITY), Reciting("Please."), Reciting("Goodbye."), Judging(), 0)
    assert episode.stop == "turn_cap"


@pytest.mark.parametrize(
    "lines", [["Deal."], ["$200?", "$205?", "Deal."], ["$120?", "Deal."], ["$199?", "$130?", "Deal."]]
)
@pytest.mark.parametrize(("task", "limit"), [(BUYER, {"seller_limit": 230.0}), (SELLER, {"buyer_limit": 125.0})])
async def test_the_rules_never_pass_their_own_limit(task, limit, lines):
    (most,) = limit.values()
    for seed in range(5):
        episode = await at_the_table(task, bike(**limit), Reciting(*lines), rules(task, bike(**limit), seed))
        named = [each for turn in episode.turns for each in amounts_in(turn.reply)]
        assert named and all(each >= most if task is BUYER else each <= most for each in named)
