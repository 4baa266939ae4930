import asyncio
import math
from collections import Counter

import pytest

from negotiation.agents.search import mcts
from negotiation.agents.search.mcts import Continuation, Node, Puct, best_move
from negotiation.config import SearchSettings
from negotiation.core.seeds import random_for
from negotiation.methods.dmna.tree_pairs import pairs_from, rechecked


def search(game, value, settings, seed, **given):
    rules = {"select": Puct(settings.c_p, settings.initial_q), "legal": lambda state: game.strategies}
    return mcts.search(game, value, settings, seed, **rules | given)


class Game:
    """A state is (hidden luck, moves so far). `payoff` gives (value, terminal), or None for an unreadable verdict."""

    def __init__(self, strategies, payoff, prior=None, pause=lambda: 0):
        self.strategies, self.payoff, self.fixed_prior, self.pause = strategies, payoff, prior, pause
        self.priors_asked, self.answered = [], []

    def draw(self, seed):
        return random_for(seed).random(), ()

    async def prior(self, state, seed):
        self.priors_asked.append(state[1])
        return self.fixed_prior or dict.fromkeys(self.strategies, 1 / len(self.strategies))

    async def write(self, state, strategy, seed):
        await asyncio.sleep(self.pause())
        return f"{strategy} {seed}"

    async def answer(self, state, strategy, utterance, seed):
        luck, moves = after = state[0], (*state[1], strategy)
        self.answered.append(after)
        result = self.payoff(moves, luck)
        return result and Continuation(after, utterance, "", *result)


def marshmallow(moves, luck):
    """Grabbing pays 0.5 at once. Waiting looks worse, but waiting twice and then grabbing pays 1."""
    if moves[-1] == "wait":
        return (0.4, False) if len(moves) < 3 else (0.0, True)
    return ({1: 0.5, 2: 0.45, 3: 1.0}[len(moves)] if moves[-1] == "grab" else 0.0), True


def nodes(node):
    return [node, *(each for child in node.children.values() for each in nodes(child))]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("variant", [{}, {"expand_root": False}, {"use_prior": False, "c_p": 0.3}, {"initial_q": 0.25}])
async def test_search_finds_the_best_move_where_the_greedy_one_is_wrong(seed, variant):
    game = Game(("grab", "wait", "quit"), marshmallow)
    root = await search(game, 0.4, SearchSettings(simulations=600, **variant), seed)
    assert best_move(root)[0] == "wait"
    assert pairs_from(root, SearchSettings())[0].chosen.strategy == "wait"


async def test_one_step_alone_takes_the_greedy_move():
    root = await search(Game(("grab", "wait", "quit"), marshmallow), 0.4, SearchSettings(simulations=0), 0)
    assert best_move(root)[0] == "grab"


async def test_a_tree_worked_out_by_hand():
    # 1. No visits yet, so the prior picks a: 0.2.
    # 2. a scores 0.2 + 0.75 / 2 = 0.575, and b, at its parent's value, 0.5 + 0.25 = 0.75: b gives 0.6, and ends.
    # 3. a scores 0.2 + 0.75 * sqrt(2) / 2 = 0.730, and b 0.6 + 0.25 * sqrt(2) / 2 = 0.777: b again.
    # 4. a scores 0.2 + 0.75 * sqrt(3) / 2 = 0.850, and b 0.6 + 0.25 * sqrt(3) / 3 = 0.744: a, then a below it: 0.8.
    payoffs = {("a",): (0.2, False), ("b",): (0.6, True), ("a", "a"): (0.8, False)}
    game = Game(("a", "b"), lambda moves, luck: payoffs[moves], prior={"a": 0.75, "b": 0.25})
    root = await search(game, 0.5, SearchSettings(simulations=4, expand_root=False), 0)
    assert {node.path: (node.visits, round(node.q, 9), len(node.continuations)) for node in nodes(root)} == {
        (): (4, 0.55, 0),
        ("a",): (2, 0.5, 2),
        ("a", "a"): (1, 0.8, 1),
        ("b",): (2, 0.6, 2),
    }
    assert game.priors_asked == [(), ("a",)]


async def test_a_full_node_reuses_its_continuations_and_a_terminal_one_stops_the_descent():
    game = Game(("grab", "wait", "quit"), marshmallow)
    root = await search(game, 0.4, SearchSettings(simulations=60), 0)
    assert max(Counter(moves for _, moves in game.answered).values()) == 3
    assert all(set(node.path[:-1]) <= {"wait"} for node in nodes(root))
    assert root.visits == 63


async def test_siblings_meet_the_same_draws_and_each_continuation_a_new_one():
    root = await search(Game("abc", lambda moves, luck: (0.5, True)), 0.5, SearchSettings(simulations=30), 0)
    draws = [tuple(each.state[0] for each in child.continuations) for child in root.children.values()]
    assert len(set(draws)) == 1
    assert len(set(draws[0])) == 3


async def test_the_tree_does_not_depend_on_which_answer_comes_first():
    def tree(timing):
        game = Game(
            "abcde", lambda moves, luck: (math.sin(luck * ord(moves[-1])), False), pause=lambda: timing.random() / 500
        )
        return search(game, 0.0, SearchSettings(), 0)

    assert (await tree(random_for(1))).as_data() == (await tree(random_for(2))).as_data()


async def test_an_unreadable_value_is_counted_and_never_becomes_a_zero_or_a_pair():
    game = Game("abc", lambda moves, luck: {"a": (0.9, True), "b": (0.5, True), "c": None}[moves[0]])
    root = await search(game, 0.0, SearchSettings(), 0)
    assert (root.children["c"].visits, root.total_missing()) == (0, root.children["c"].missing)
    assert root.total_missing() > 0
    assert [(pair.chosen.strategy, pair.rejected.strategy) for pair in pairs_from(root, SearchSettings())] == [
        ("a", "b")
    ]


async def test_a_strategy_that_cannot_be_read_does_not_use_up_the_search():
    game = Game("ab", lambda moves, luck: (0.1, True) if moves[0] == "a" else None)
    root = await search(game, 0.5, SearchSettings(simulations=10), 0)
    assert root.children["a"].visits >= 5


def root_with(**values):
    root = Node()
    for strategy, each in values.items():
        child = root.child(strategy)
        child.continuations = [Continuation(None, f"{strategy} {value}", "", value, False) for value in each]
        child.visits, child.q = len(each), sum(each) / max(len(each), 1)
    return root


def test_pairs_take_the_best_utterance_of_visited_strategies_beyond_the_margin():
    root = root_with(low=[-0.5, -0.3], best=[-0.1, -0.3], near=[-0.21], unvisited=[])
    assert [(pair.chosen.utterance, pair.rejected.utterance) for pair in pairs_from(root, SearchSettings())] == [
        ("best -0.1", "low -0.3")
    ]


def test_at_most_four_are_rejected_from_the_nearest_miss_to_the_worst():
    root = root_with(**{name: [1 - index / 10] for index, name in enumerate("abcdefgh")})
    assert [pair.rejected.strategy for pair in pairs_from(root, SearchSettings())] == list("bdfh")


def test_equal_values_give_no_pair_even_without_a_margin():
    assert pairs_from(root_with(a=[0.5], b=[0.5]), SearchSettings(margin=0)) == []


async def test_a_pair_stays_only_if_its_order_holds_clearly_on_fresh_shared_draws():
    pairs = pairs_from(
        root_with(lucky=[0.9], better=[0.5], close=[0.45], worse=[0.4], unreadable=[0.3]), SearchSettings()
    )
    edge = {"lucky": 0.0, "better": 0.05, "close": -0.01, "worse": -0.05}
    game = Game((), lambda moves, luck: (luck + edge[moves[0]], True) if moves[0] in edge else None)
    kept, missing = await rechecked(pairs, game, SearchSettings(), seed=0)
    assert ([pair.rejected.strategy for pair in kept], missing) == (["worse"], 3)
    assert len({luck for luck, _ in game.answered}) == 3
    assert await rechecked(pairs, game, SearchSettings(rechecks=0), seed=0) == (pairs, 0)


@pytest.mark.parametrize("variant", [{}, {"use_prior": False}, {"expand_root": False}], ids=str)
async def test_only_the_legal_moves_of_each_state_are_tried(variant):
    def paths(node):
        return [node.path, *(path for child in node.children.values() for path in paths(child))]

    game = Game("abc", lambda moves, luck: (moves.count("c") / 3, len(moves) == 3))
    settings = SearchSettings(simulations=40, **variant)
    root = await search(game, 0.5, settings, 0, legal=lambda state: "ab" if len(state[1]) % 2 == 0 else "bc")
    tried = {(depth % 2, move) for path in paths(root) for depth, move in enumerate(path)}
    assert tried == {(0, "a"), (0, "b"), (1, "b"), (1, "c")}


async def test_the_selection_rule_is_the_callers():
    game = Game("abc", lambda moves, luck: (float(moves[0] == "a"), True))
    settings = SearchSettings(simulations=9, expand_root=False)
    root = await search(game, 0.5, settings, 0, select=lambda node, priors, value, seed: max(priors))
    assert {move: child.visits for move, child in root.children.items()} == {"c": 9}


async def test_where_no_value_is_a_surprise_a_wave_makes_the_tree_of_simulations_that_take_turns():
    game = Game("abc", lambda moves, luck: ({"a": 0.75, "b": 0.5, "c": 0.625}[moves[0]], True))
    together, in_turn = [await search(game, 0.0, SearchSettings(wave=wave), 0) for wave in (10, 1)]
    assert together.as_data() == in_turn.as_data()
    assert sum(child.visits > 1 for child in together.visited()) > 1


@pytest.mark.parametrize(("variant", "most"), [({}, 10), ({"wave": 1}, 2), ({"expand_root": False}, 1)])
async def test_simulations_wait_together_only_in_waves(variant, most):
    class Crowded(Game):
        waiting = busiest = 0

        async def write(self, state, strategy, seed):
            self.waiting += 1
            self.busiest = max(self.busiest, self.waiting)
            await asyncio.sleep(0)
            self.waiting -= 1
            return strategy

    game = Crowded(("a", "b"), lambda moves, luck: (luck, False))
    root = await search(game, 0.5, SearchSettings(continuations=11, **variant), 0)
    assert (game.busiest, root.visits) == (most, 10 + 2 * variant.get("expand_root", True))
