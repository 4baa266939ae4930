"""A tiny planner of moves: two small layers over the decider's figures. It plays on numpy alone."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from negotiation.core.protocols import Plan

NAME = "tiny"
WEIGHTS, CONFIG = "model.safetensors", "config.json"
_FIGURE = re.compile(r"([a-z]+) (-?\d+)")


def features(history: str) -> list[float]:
    """From the exact figures, each on a scale of about 1."""
    shown = {name: int(figure) for name, figure in _FIGURE.findall(history.partition(" mind: ")[0])}
    turn, left, room, theirs = shown["turn"], shown["of"] - shown["turn"], shown["room"], shown.get("theirs")
    own = shown.get("own", room)
    distances = (room, own, theirs or 0, own - (theirs or 0), shown.get("total", 0))
    steps = (shown.get("conceded", 0), shown.get("moved", 0), shown.get("before", 0))
    marks = (turn == 1, left == 0, left == 1, theirs is None, theirs is not None and theirs >= 0, "moved" in shown)
    return [
        2 * turn / shown["of"] - 1,
        *(max(-3.0, min(3.0, each / 30)) for each in distances),
        *(max(-3.0, min(3.0, each / 8)) for each in steps),
        *map(float, marks),
    ]


def config_in(folder: Path) -> dict[str, Any] | None:
    """None unless the folder holds a tiny planner."""
    config: dict[str, Any] = json.loads((folder / CONFIG).read_bytes()) if (folder / CONFIG).is_file() else {}
    return config if config.get("model_type") == NAME else None


class TinyPlanner:
    exact = True

    def __init__(self, folder: Path, config: Mapping[str, Any]) -> None:
        self.strategies = tuple(config["planner"]["strategies"])
        self.load_weights(load_file(folder / WEIGHTS), 0)

    def load_weights(self, weights: Mapping[str, np.ndarray[Any, Any]], version: int) -> None:
        self._weights, self.version = weights, version

    async def plan(self, history: str, seed: int, greedy: bool = False) -> Plan:
        weights, state = self._weights, np.array(features(history), dtype=np.float32)
        for layer in ("first", "second"):
            state = np.tanh(weights[f"{layer}.weight"] @ state + weights[f"{layer}.bias"])
        logits = weights["head.weight"] @ state + weights["head.bias"]
        log_probs = logits - np.logaddexp.reduce(logits)
        (index,) = (
            [int(logits.argmax())] if greedy else Random(seed).choices(range(len(logits)), np.exp(log_probs).tolist())
        )
        return Plan((self.strategies[index],), float(log_probs[index]), self.version)
