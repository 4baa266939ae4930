"""The tiny planner that folders of format 2 hold: two small layers, which pick a move of the menu. It only plays."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from negotiation.agents.acts.seat import parts_of
from negotiation.core.protocols import Plan
from negotiation.game.columns import Column, least, most, negated, rounded
from negotiation.game.observation import Figures, in_points, is_known, known_or
from negotiation.game.seats import MOVES, Seats
from negotiation.game.table import Acts
from negotiation.methods.prodsp.networks.tiny import WEIGHTS


def features(seen: Figures) -> list[Column]:
    """Its inputs, from the figures in whole points, each on a scale of about 1."""
    left, has_theirs = seen.max_turns - seen.turn, is_known(seen.theirs)
    room, own, theirs = map(in_points, (seen.room, known_or(seen.own, seen.room), known_or(seen.theirs, 0.0)))
    moves, count = [rounded(100 * known_or(each, 0.0)) for each in seen.moves], sum(map(is_known, seen.moves))
    distances = (room, own, theirs, own - theirs, (count > 2) * sum(moves))
    steps = (in_points(seen.conceded), *[*moves, 0, 0][:2])
    marks = (seen.turn == 1, left == 0, left == 1, negated(has_theirs), has_theirs & (theirs >= 0), count > 0)
    return [
        2 * seen.turn / seen.max_turns - 1,
        *(most(-3.0, least(3.0, each / 30)) for each in distances),
        *(most(-3.0, least(3.0, each / 8)) for each in steps),
        *(1.0 * each for each in marks),
    ]


class TinyPlannerOfMoves:
    """It makes its likeliest move, in a dialogue or as a rule on columns."""

    def __init__(self, folder: Path, config: Mapping[str, Any]) -> None:
        self.strategies, self._weights = tuple(config["planner"]["strategies"]), load_file(folder / WEIGHTS)
        self._moves = np.array([MOVES.index(parts_of(label)[0]) for label in self.strategies])

    def _likeliest(self, seats: Seats) -> Any:
        weights, state = self._weights, np.stack(np.broadcast_arrays(*features(seats.figures)), -1).astype(np.float32)
        for layer in ("first", "second"):
            state = np.tanh(state @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"])
        return (state @ weights["head.weight"].T + weights["head.bias"]).argmax(-1)

    def __call__(self, seats: Seats) -> Acts:
        moves = self._moves[self._likeliest(seats)]
        # It learned its moves on the packages of the plain rule.
        return seats.move(moves if moves.ndim else int(moves), by_belief=False)

    def input_of(self, seats: Seats) -> Seats:
        return seats

    async def plan(self, history: Seats, seed: int, greedy: bool = False) -> Plan:
        return Plan((self.strategies[self._likeliest(history)],), 0.0, act=self(history).act)
