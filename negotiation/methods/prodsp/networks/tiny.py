"""A tiny planner of moves: two small layers over the decider's figures. It plays on numpy alone."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from negotiation.agents.acts.seat import parts_of
from negotiation.core.protocols import Plan
from negotiation.game.columns import Column, least, most, negated, rounded
from negotiation.game.seats import MOVES, Figures, Seats, in_points, is_known, known_or
from negotiation.game.table import Acts

NAME = "tiny"
WEIGHTS, CONFIG = "model.safetensors", "config.json"
INPUTS = 16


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
        *(1.0 * each for each in (*marks, seen.last_word)),
    ]


def weights_in(folder: Path) -> dict[str, np.ndarray[Any, Any]]:
    """Reads the weights. A planner of format 2 had no input for the last word, and gives that no weight."""
    weights: dict[str, np.ndarray[Any, Any]] = load_file(folder / WEIGHTS)
    first = weights["first.weight"]
    return weights | {"first.weight": np.pad(first, ((0, 0), (0, INPUTS - first.shape[1])))}


def config_in(folder: Path) -> dict[str, Any] | None:
    """The folder's config.json, or None unless it holds a tiny planner."""
    config: dict[str, Any] = json.loads((folder / CONFIG).read_bytes()) if (folder / CONFIG).is_file() else {}
    return config if config.get("model_type") == NAME else None


class TinyPlanner:
    """The tiny planner in play. It plans in a dialogue, and is also a rule on columns that makes its likeliest move."""

    input_of = staticmethod(features)

    def __init__(self, folder: Path, config: Mapping[str, Any]) -> None:
        self.strategies = tuple(config["planner"]["strategies"])
        self._moves = np.array([MOVES.index(parts_of(label)[0]) for label in self.strategies])
        self.load_weights(weights_in(folder), 0)

    def load_weights(self, weights: Mapping[str, np.ndarray[Any, Any]], version: int) -> None:
        self._weights, self.version = weights, version

    def _logits(self, inputs: Any) -> Any:
        weights, state = self._weights, np.asarray(inputs, dtype=np.float32)
        for layer in ("first", "second"):
            state = np.tanh(state @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"])
        return state @ weights["head.weight"].T + weights["head.bias"]

    def __call__(self, seats: Seats) -> Acts:
        moves = self._moves[self._logits(np.stack(np.broadcast_arrays(*features(seats.figures)), -1)).argmax(-1)]
        return seats.move(moves if moves.ndim else int(moves))

    async def plan(self, history: Sequence[float], seed: int, greedy: bool = False) -> Plan:
        logits = self._logits(history)
        log_probs = logits - np.logaddexp.reduce(logits)
        (index,) = (
            [int(logits.argmax())] if greedy else Random(seed).choices(range(len(logits)), np.exp(log_probs).tolist())
        )
        return Plan((self.strategies[index],), float(log_probs[index]), self.version)
