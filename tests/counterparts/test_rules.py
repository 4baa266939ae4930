from statistics import fmean

import pytest

from negotiation import Message, Move, amounts_in
from negotiation.agents.counterparts.rules import RuleCounterpart
from negotiation.agents.scripted import ScriptedWriter
from negotiation.core.seeds import random_for
from negotiation.game.personas import assigned_persona
from negotiation.game.temperament import Temperament
from negotiation.tasks.generators import generate_listings
from negotiation.tasks.outcomes.price import clipped
from tests.samples import BUYER, SELLER, Reciting, at_the_table, bike, said, setup_of

# On a $200 bike it comes down $10 a move, to $160. Below $100 is an insult.
STEADY = Temperament(room=0.4, steps=4, curve=1, patience=4, tolerance=0.6)


async def against_steady(*lines, task=BUYER, scenario=None):
    scenario = scenario or bike()
    episode = await at_the_table(task, scenario, Reciting(*lines), RuleCounterpart(task, scenario, STEADY))
    asked = [amount for turn in episode.turns for amount in amounts_in(turn.reply)]
    return episode.stop, episode.turns[-1].verdict.price, asked


async def test_it_concedes_for_each_real_move_and_never_past_its_reservation_price():
    moves = ["$120?", "$130?", "$140?", "$150?", "$155?", "Deal."]
    assert await against_steady(*moves) == ("success", 160, [190, 180, 170, 160, 160, 160])


async def test_it_accepts_an_offer_that_meets_its_next_price_and_never_takes_more_than_it_asked():
    assert await against_steady("$120?", "$185?") == ("success", 185, [190, 185])
    assert await against_steady("$120?", "$450?") == ("success", 190, [190, 190])


@pytest.mark.parametrize(
    ("lines", "asked"),
    [
        (["$140?"], [190, 190]),
        (["$10?", "$50?"], [200]),
        (["$140?", "$141?", "$142?", "$143?", "$144?"], [190] * 4),
        (["Hi.", "Nice bike.", "Is it red?", "I like red.", "Hm.", "Well."], [200] * 5),
    ],
)
async def test_repeating_insulting_creeping_or_chatting_makes_it_leave(lines, asked):
    assert await against_steady(*lines) == ("walk_away", None, asked)


@pytest.mark.parametrize(
    "line", [Move("Is it red?", "agree"), "Deal at $120.", "No deal.", "$200 is too much.", "Deal?"]
)
async def test_only_a_real_yes_in_the_text_closes(line):
    stop, price, _ = await against_steady(line)
    assert (stop, price) == ("walk_away", None)


async def test_as_a_buyer_it_opens_at_its_target_and_comes_up():
    result = await against_steady("$195?", "$190?", "$185?", "$180?", "Deal.", task=SELLER)
    assert result == ("success", 164, [146, 152, 158, 164, 164])


async def test_it_keeps_to_a_limit_that_the_scenario_gives_it():
    moves = ["$120?", "$130?", "$140?", "$150?", "Deal."]
    assert (await against_steady(*moves, scenario=bike(seller_limit=175.0)))[1] == 175


class Informed:
    """Knows the hidden state, and so reaches the optimum."""

    def __init__(self, task, counterpart):
        self.task, self.counterpart = task, counterpart

    async def act(self, dialogue, seed):
        hidden, scenario = self.counterpart.temperament, self.counterpart.scenario
        left = hidden.steps - self.task.turns(dialogue)
        if left == 0:
            return Move("Deal.")
        anchor, target = scenario.facts["list_price"], scenario.facts["buyer_target"]
        if self.task is BUYER:
            return Move(f"${self.counterpart.reservation - 0.03 * anchor * left:.2f}?")
        return Move(f"${anchor - 0.06 * (anchor - target) * (hidden.steps - left + 1):.2f}?")


class Haphazard:
    async def act(self, dialogue, seed):
        random = random_for(seed)
        price = dialogue.scenario.facts["list_price"] * random.uniform(0.4, 1)
        return Move(random.choice([f"${price:.0f}?", f"How about ${price:.0f}?", "Deal.", "Hm."]))


@pytest.mark.parametrize("task", [BUYER, SELLER], ids=["buyer", "seller"])
async def test_trivial_play_scores_well_below_the_optimum(task):
    scores = {name: [] for name in ("optimum", "informed", "accept", "repeat", "random", "scripted")}
    for index, scenario in enumerate(generate_listings(60, seed=1)):
        counterpart = RuleCounterpart(task, scenario, Temperament.drawn(assigned_persona(index, 60, 0, False), index))
        scores["optimum"].append(clipped(task.outcome.sale_to_list(scenario, task.agent, counterpart.reservation)))
        players = {
            "informed": Informed(task, counterpart),
            "accept": Reciting("Deal."),
            "repeat": Reciting(f"${task.outcome.aim_of(scenario, task.agent):.0f}?"),
            "random": Haphazard(),
            "scripted": ScriptedWriter(task),
        }
        for name, player in players.items():
            price = (await at_the_table(task, scenario, player, counterpart, index)).turns[-1].verdict.price
            scores[name].append(0 if price is None else clipped(task.outcome.sale_to_list(scenario, task.agent, price)))
    means = {name: fmean(each) for name, each in scores.items()}
    assert means["informed"] == pytest.approx(means["optimum"], abs=0.02)
    assert max(means[name] for name in ("accept", "repeat", "random", "scripted")) < 0.65 * means["optimum"]


def imagined(task, dialogue, seeds=range(20)):
    arena = setup_of(task, "counterpart=rules").arena
    return [arena.imagine(dialogue, seed, {}) for seed in seeds]


def test_imagined_sellers_vary_and_read_no_private_fact():
    secretive = said(BUYER, bike(seller_limit=199.0, seller_description="Stolen."))
    assert imagined(BUYER, secretive) == imagined(BUYER, said(BUYER, bike()))
    assert len({counterpart.reservation for _, counterpart in imagined(BUYER, secretive)}) > 10


def test_an_imagined_buyers_target_is_drawn_afresh_and_fits_its_offers():
    worlds = [imagined(SELLER, said(SELLER, bike(buyer_target=target), "$150?")) for target in (100.0, 145.0)]
    assert worlds[0] == worlds[1]
    assert all(dialogue.scenario.facts["buyer_target"] <= 150 for dialogue, _ in worlds[0])


async def test_imagined_sellers_fit_what_was_said():
    haggling = ["$120?", "$190.", "$130?", "$180.", "$140?", "$170.", "$150?", "$160 is my final offer.", "$155?"]
    for dialogue, counterpart in imagined(BUYER, said(BUYER, bike(), *haggling[:-1])):
        reply = await counterpart.act(dialogue.then(Message("buyer", haggling[-1])), seed=0)
        assert "$160" in reply.text
