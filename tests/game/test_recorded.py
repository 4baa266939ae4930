"""The league's rules and the menu do not change unless LEAGUE_VERSION does.

`league-1.jsonl` holds games that release 2 played. In each, the agent made random moves of the menu.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from negotiation import Scenario
from negotiation.agents.acts.deciders import Decision
from negotiation.agents.acts.player import Player, Voice
from negotiation.agents.acts.reader import Reader
from negotiation.agents.counterparts.league import League
from negotiation.game.game import Game, batches
from negotiation.game.opponents import LEAGUE_VERSION
from negotiation.game.personas import random_persona
from negotiation.game.seats import MOVES
from negotiation.tasks import load_task
from tests.samples import BOUND_BUYER, BOUND_SELLER, CAMPSITE, PARTS, at_the_table

TASKS = {"buyer": BOUND_BUYER, "seller": BOUND_SELLER, "terms": PARTS, "supplier": PARTS.played_by("supplier")}
TASKS |= {"split": CAMPSITE, "bench": load_task("terms-bench")}
RECORDED = list(map(json.loads, Path(__file__).with_name(f"league-{LEAGUE_VERSION}.jsonl").read_text().splitlines()))
each_task = pytest.mark.parametrize("name", TASKS)


def recorded(name):
    """Each game's record, with what `League.case` and `League.member` take."""
    for row in (row for row in RECORDED if row["task"] == name):
        scenario = Scenario("recorded", "recorded", row["facts"])
        yield (
            row,
            League(row["kind"]),
            (TASKS[name].seated(scenario), scenario, random_persona(row["seed"]), row["seed"]),
        )


def as_recorded(seats, move):
    """The agent's side of the records was played with the packages of the plain rule."""
    return seats.move(MOVES.index(move), by_belief=False).act


def short(act):
    return list(act.terms.values()) if act.offers else act.kind


def assert_as_recorded(game, row):
    said = game.said[len(game.cases[0].said) :]
    acts, answers = ([short(act) for role, act, _ in said if (role == game.role) == own] for own in (True, False))
    assert (acts, answers, game.reward) == (row["acts"], row["answers"], row["se"])


@each_task
def test_one_table_plays_as_recorded(name):
    for row, league, drawn in recorded(name):
        game = Game.reset(league.case(*drawn))
        for move in row["moves"]:
            game = game.step(as_recorded(game.seats, move))
        assert_as_recorded(game, row)


@each_task
def test_a_batch_plays_as_recorded(name):
    rows, cases = zip(*((row, league.case(*drawn)) for row, league, drawn in recorded(name)), strict=True)
    for places, game in batches(cases):
        for turn in range(TASKS[name].max_turns):
            moves = [[*rows[place]["moves"], *["talk"] * turn][turn] for place in places]
            game = game.step(game.seats.move(np.array(list(map(MOVES.index, moves))), by_belief=False))
        assert game.reward.tolist() == [rows[place]["se"] for place in places]
        for table, place in enumerate(places):
            assert_as_recorded(game.of_table((table,)), rows[place])


@each_task
async def test_a_dialogue_in_words_plays_as_recorded(name):
    class Replaying:
        async def decide(self, dialogue, view, seed):
            return Decision(as_recorded(view.seats, next(moves)))

    for row, league, (task, scenario, persona, seed) in recorded(name):
        moves, agent = iter(row["moves"]), Player(Replaying(), Voice(task, Reader(task)))
        episode = await at_the_table(task, scenario, agent, league.member(task, scenario, persona, seed, {}))
        first = [each.act for each in episode.opening.messages[len(task.spec.opening) :]]
        answers = [*first, *(turn.reply_act for turn in episode.turns if turn.reply_act)]
        assert (list(map(short, answers)), episode.scores.get("se", 0.0)) == (row["answers"], row["se"])
