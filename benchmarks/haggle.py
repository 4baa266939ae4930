"""Random play of `haggle` on one core, beside OpenSpiel's `bargaining`, which is the same game with other pools.

On both sides a game starts from one of 1,000 ready-made instances, picked at random. Each move is drawn evenly among
all whole packages and, once there is an offer, accepting it. The mover's observation and legal moves are made before
each move, and both players' payoffs at the end. All of that is timed, and making the instances is not.
OpenSpiel's observation is 93 flags, which it returns as a list. Ours is the environments' nine numbers and their mask.
"""

from random import Random
from typing import Any

import numpy as np

from benchmarks.common import REPEATS, Runs, seconds
from negotiation.agents.acts.seat import empty_table
from negotiation.commands.environments.play import observed
from negotiation.game.position import Position
from negotiation.game.seats import Seats
from negotiation.tasks import load_task
from negotiation.tasks.generators import haggle_cases

_INSTANCES, _PEERS_GAMES, _BATCH, _BATCHES = 1000, 10_000, 4096, 50


class Haggle:
    """The ready-made instances: each role's positions as one batch, and the count of each item."""

    def __init__(self) -> None:
        task, scenarios = load_task("haggle", binding=True), haggle_cases("train")[:_INSTANCES]
        self.table, self.opener = empty_table(task), task.spec.opens
        self.positions = {
            role: Position.stacked([task.deal.position(each, role) for each in scenarios]) for role in task.spec.roles
        }
        counts = [task.deal.counts(each) for each in scenarios]
        self.counts = {item: np.array([each[item] for each in counts]) for item in counts[0]}

    def play(self, games: int, random: np.random.Generator) -> tuple[int, list[np.ndarray]]:
        """The number of moves made at open tables, and each role's payoffs as shares of the 10 points."""
        chosen = random.integers(_INSTANCES, size=games)
        positions = {role: each.of_tables(chosen) for role, each in self.positions.items()}
        options = {item: counts[chosen] + 1 for item, counts in self.counts.items()}
        packages = np.prod(list(options.values()), axis=0)
        table, role, moves = self.table, self.opener, 0
        while open_tables := np.count_nonzero(np.broadcast_to(table.is_open, games)):
            seats = Seats(table, role, positions[role])
            observed(seats)
            # No deal pays 0, so every package is a legal offer.
            terms = {item: (random.random(games) * each).astype(int) for item, each in options.items()}
            accepts = random.random(games) * (packages + 1) < 1
            table = table.after(role, seats.accepting(accepts, seats.offering(terms)))
            role, moves = table.other(role), moves + open_tables
        return moves, [each.gain(table.terms) * table.agreed for each in positions.values()]


def _openspiels_moves(game: Any, random: Random) -> int:
    state, moves = game.new_initial_state(), 0
    state.apply_action(random.randrange(_INSTANCES))
    while not state.is_terminal():
        state.observation_tensor()
        state.apply_action(random.choice(state.legal_actions()))
        moves += 1
    state.returns()
    return moves


def _one_run(ours: Haggle, theirs: Any, seed: int) -> dict[str, float]:
    random, generator, their_moves, moves = Random(seed), np.random.default_rng(seed), [], []
    their_seconds = seconds(lambda: their_moves.extend(_openspiels_moves(theirs, random) for _ in range(_PEERS_GAMES)))
    spent = seconds(lambda: moves.extend(ours.play(_BATCH, generator)[0] for _ in range(_BATCHES)))
    return {
        "OpenSpiel, moves a second": sum(their_moves) / their_seconds,
        "OpenSpiel, moves a game": sum(their_moves) / _PEERS_GAMES,
        "moves a second": sum(moves) / spent,
        "moves a game": sum(moves) / (_BATCH * _BATCHES),
        "speed-up": sum(moves) / spent / (sum(their_moves) / their_seconds),
    }


def random_play() -> Runs:
    import pyspiel

    ours, theirs = Haggle(), pyspiel.load_game("bargaining", {"max_num_instances": _INSTANCES})
    return (_one_run(ours, theirs, seed) for seed in REPEATS)
