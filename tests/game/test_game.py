"""What holds for the game of any task: on the shipped ones, and on random ones."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from negotiation import UserError, load_settings
from negotiation.agents.acts.deciders import ByRule
from negotiation.agents.acts.player import Player, Voice
from negotiation.agents.acts.reader import Reader
from negotiation.agents.counterparts.cases import Cases
from negotiation.agents.counterparts.league import KINDS, League
from negotiation.agents.counterparts.population import case_at
from negotiation.agents.play import dialogue_of, episode_of
from negotiation.agents.script import rewards_of_scripts
from negotiation.core.dialogue import TALK
from negotiation.game.columns import at
from negotiation.game.game import Game, batches, rewards_of
from negotiation.game.personas import random_persona
from negotiation.game.schedules import Fixed, Script
from negotiation.game.seats import MOVES
from negotiation.methods.prodsp.networks.tiny_of_moves import features
from negotiation.stages.data import load_split
from negotiation.tasks import load_task
from tests.binding.test_safety import random_task
from tests.samples import BOUND_BUYER, BOUND_SELLER, CAMPSITE, PARTS, at_the_table, offer


def with_rules(task, **rules):
    return replace(task, spec=task.spec.model_copy(update={"opening": (), **rules}), max_turns=4)


TASKS = {
    "buyer": BOUND_BUYER,
    "seller": BOUND_SELLER,
    "bench": load_task("terms-bench"),
    "terms": PARTS,
    "split": CAMPSITE,
}
TASKS |= {
    f"{opens} opens, {last} ends": with_rules(PARTS, opens=opens, last_word=last)
    for opens in PARTS.spec.roles
    for last in PARTS.spec.roles
}
SCRIPTS = [Script(*numbers) for numbers in ((0.0, 0.03, 1), (0.2, 0.2, 2), (0.7, 0.4, 7), (0.3, 0.0, 3), (0.1, 1.0, 1))]
WEIGHTS = (2, 4, 4, 3, 2, 1, 0.5, 0.3, 3, 0.1, 1)
each_task = pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)


def cases_of(task, kind="league", count=40):
    return Cases(task, League(kind), load_split(task, load_settings().data, "train").scenarios, 0).drawn(count)


def under_way(task, cases, random):
    """Each after a few moves of any kind, talk and repeats among them."""
    for case in cases:
        game = Game.reset(case)
        for _ in range(random.randrange(4)):
            if (after := game.step(game.seats.move(random.choice([0, 1, 2, 3, 4, 8])))).is_under_way:
                game = after
        yield case_at(task.played_by(case.role), dialogue_of(task, game), case.opponent)


@pytest.fixture(scope="module")
def random_cases(tmp_path_factory):
    """Of random tasks, each with a check of the agent's limits that shares no code with the product's."""
    folder, random, found = tmp_path_factory.mktemp("tasks"), Random(1), []
    while len(found) < 60:
        try:
            task, scenario, within = random_task(random, folder)
        except UserError:
            continue
        whole = task.completed(scenario, 0)
        found.append(([League("league").case(task, whole, random_persona(seed), seed) for seed in range(12)], within))
    return found


def played_at_random(cases, random):
    """Each table of a batch that made random moves, with the same moves made at that table alone. All the way, the two
    must observe the same."""
    for places, game in batches(cases):
        alone = [Game.reset(cases[place]) for place in places]
        while game.is_under_way:
            moves, figures = random.choices(range(len(MOVES)), WEIGHTS, k=len(places)), game.seats.figures
            inputs = features(figures)
            for table, each in enumerate(alone):
                if each.is_under_way:
                    assert figures.of_table((table,)) == each.seats.figures
                    assert [at(column, (table,)) for column in inputs] == features(each.seats.figures)
                    alone[table] = each.step(each.seats.move(moves[table]))
            game = game.step(game.seats.move(np.array(moves)))
        assert game.reward.tolist() == [each.reward for each in alone]
        yield from ((game.of_table((table,)), each) for table, each in enumerate(alone))


def test_in_random_tasks_a_batch_plays_as_its_tables_do_and_no_act_passes_a_limit(random_cases):
    random, deals = Random(0), 0
    for cases, within in random_cases:
        for in_the_batch, alone in played_at_random(cases, random):
            assert in_the_batch.said == alone.said
            for role, act, _ in (each for each in alone.said if each[1].terms):
                assert within(act.terms) if role == alone.role else alone.their_position.allows(act.terms)
            deals += alone.table.agreed
    assert deals > 100


@each_task
def test_a_batch_plays_as_its_tables_do_from_any_turn(task):
    fresh = cases_of(task)
    both = list(played_at_random([*fresh, *under_way(task, fresh, Random(0))], Random(1)))
    assert all(in_the_batch.said == alone.said for in_the_batch, alone in both)
    assert len({alone.reward for _, alone in both}) > 5


@each_task
def test_many_ways_to_play_a_batch_earn_what_each_earns_alone(task):
    cases = cases_of(task)
    plain = [[Game.reset(case).played_out(script).reward for case in cases] for script in SCRIPTS]
    assert rewards_of_scripts(cases, SCRIPTS).tolist() == plain
    for rule in (lambda seats: seats.move(2 + 3 * (seats.offered > 0)), Fixed(0.3)):
        first, games = np.arange(len(MOVES))[:, None], list(map(Game.reset, cases[:10]))
        plain = [
            [each.step(each.seats.move(move)).played_out(rule).reward for each in games] for move in range(len(MOVES))
        ]
        assert rewards_of(cases[:10], rule, len(MOVES), lambda seats, first=first: seats.move(first)).tolist() == plain


@each_task
def test_an_observation_does_not_change_with_the_other_sides_private_facts(task):
    changed = 0
    for number, case in enumerate(under_way(task, cases_of(task), Random(2))):
        seated = task.played_by(case.role)
        known = seated.view(case.opening, case.role)
        other = case_at(seated, replace(known, scenario=seated.completed(known.scenario, number)), case.opponent)
        one, another = Game.reset(case), Game.reset(other)
        assert (one.seats.figures, one.view.menu()) == (another.seats.figures, another.view.menu())
        changed += case.opening.scenario.facts != other.opening.scenario.facts
    assert changed > 20


@each_task
@pytest.mark.parametrize("kind", KINDS)
async def test_a_game_is_the_episode_that_is_played_in_words(task, kind):
    league, scenarios = League(kind), load_split(task, load_settings().data, "train").scenarios
    for seed, scenario in enumerate(scenarios[:4]):
        seated, persona, script = task.seated(scenario), random_persona(seed), Script(0.0, 0.05, 1)
        whole, agent = seated.completed(scenario, seed), Player(ByRule(script), Voice(seated, Reader(seated)))
        worded = await at_the_table(seated, whole, agent, league.member(seated, whole, persona, seed, {}), seed)
        played = episode_of(seated, Game.reset(league.case(seated, whole, persona, seed)).played_out(script))
        assert [(turn.act, turn.reply_act) for turn in played.turns] == [
            (turn.act, turn.reply_act) for turn in worded.turns
        ]
        assert (played.stop, played.scores) == (worded.stop, worded.scores)


@pytest.mark.parametrize(
    ("opens", "last_word", "speakers"),
    [
        ("buyer", "supplier", "bsbsbsbs"),
        ("supplier", "buyer", "sbsbsbsb"),
        ("buyer", "buyer", "bsbsbsbsb"),
        ("supplier", "supplier", "sbsbsbsbs"),
    ],
)
def test_each_side_has_its_turns_and_the_last_word_can_only_accept_or_not(opens, last_word, speakers):
    (case,) = cases_of(with_rules(PARTS, opens=opens, last_word=last_word), "timed", 1)
    game, states = Game.reset(replace(case, opponent=replace(case.opponent, e=0.01, deadline=2.0))), []
    while game.is_under_way:
        states.append(game)
        game = game.step(game.seats.move(0))
    assert "".join(role[0] for role, _, _ in game.said) == speakers and game.table.status == "expired"
    assert [act.kind for _, act, _ in game.said] == [*["offer"] * (len(speakers) - 1), "talk"]
    assert [each.seats.figures.last_word for each in states] == [*[False] * (len(states) - 1), last_word == "buyer"]
    if last_word == "buyer":
        view = states[-1].view
        assert view.legal(offer(**view.position.opening)) == TALK
        generous = states[-2].after("buyer", TALK).after("supplier", offer(**view.position.opening))
        assert generous.step(generous.view.act_of("accept")).table.terms == view.position.opening
