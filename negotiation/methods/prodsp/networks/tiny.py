"""The tiny planner, which is the package planner of `game.planner` in a folder. It plays on numpy alone."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from negotiation.core.protocols import Plan
from negotiation.game.planner import PLACES, STRATEGY, Choices, PackagePlanner, Weights, acting, chosen, inputs_at
from negotiation.game.rows import Array
from negotiation.game.seats import Seats
from negotiation.game.table import Acts

NAME = "tiny"
OF_PACKAGES = "tiny-packages"
WEIGHTS, CONFIG = "model.safetensors", "config.json"


def config_in(folder: Path) -> dict[str, Any] | None:
    """The folder's config.json, or None unless it holds a tiny planner of either kind."""
    config: dict[str, Any] = json.loads((folder / CONFIG).read_bytes()) if (folder / CONFIG).is_file() else {}
    return config if config.get("model_type") in (NAME, OF_PACKAGES) else None


def is_of_moves(folder: Path) -> bool:
    """Whether the folder holds the tiny planner of format 2."""
    return (config_in(folder) or {}).get("model_type") == NAME


def save_tiny(folder: Path, weights: Weights, strategies: Sequence[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_file(dict(weights), folder / WEIGHTS)
    (folder / CONFIG).write_text(json.dumps({"model_type": OF_PACKAGES, "strategies": [*strategies]}, indent=2))


class TinyPlanner:
    """The tiny planner in play. It plans in a dialogue or a batch, and is also a rule that makes its likeliest move.
    It has `strategies` only if it was trained against opponents that read words."""

    def __init__(self, folder: Path, config: Mapping[str, Any]) -> None:
        self.strategies = tuple(config["strategies"])
        self.load_weights(load_file(folder / WEIGHTS), 0)

    def load_weights(self, weights: Weights, version: int) -> None:
        self.weights, self.version = weights, version

    def __call__(self, seats: Seats) -> Acts:
        return PackagePlanner(self.weights)(seats)

    def choose(self, seats: Seats, draws: Array | None) -> tuple[Choices, Acts]:
        choices = chosen(self.weights, inputs_at(seats), draws)
        return choices, acting(seats, choices.plans)

    def input_of(self, seats: Seats) -> Array:
        return np.asarray(inputs_at(seats)[0])

    async def plan(self, history: Array, seed: int, greedy: bool = False) -> Plan:
        draws = None if greedy else np.random.default_rng(seed).random((1, PLACES))
        _, (picks,), (log_prob,), _ = chosen(self.weights, history[None], draws)
        return Plan(self.strategies[picks[STRATEGY] :][:1], float(log_prob), self.version, tuple(picks.tolist()))
