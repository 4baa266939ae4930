"""Which move a simulation tries next."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from negotiation.agents.search.tree import Node
from negotiation.core.seeds import derive_seed

SelectionRule = Callable[[Node[Any], Mapping[str, float], float, int], str]
"""From a node, the prior of each move that may be tried there, the value of the state reached and a seed."""


@dataclass(frozen=True)
class Arm:
    """A move as a user's rule sees it. Until it has `visits`, its `q` is the value of the state."""

    move: str
    visits: int
    q: float
    prior: float


@dataclass(frozen=True)
class Puct:
    """An unvisited move starts at `initial_q`, or else at the value of its state."""

    c_p: float
    initial_q: float | None = None

    def __call__(self, node: Node[Any], priors: Mapping[str, float], value: float, seed: int) -> str:
        unvisited = value if self.initial_q is None else self.initial_q
        visited = {child.path[-1]: child for child in node.visited()}
        total = sum(child.visits for child in visited.values())

        def score(move: str) -> tuple[float, float, int]:
            q, visits = (child.q, child.visits) if (child := visited.get(move)) else (unvisited, 0)
            # Before any visit every score is equal: the prior decides, and then the seed, not the order of the list.
            tie_break = derive_seed(seed, node.path, move)
            return q + self.c_p * priors[move] * math.sqrt(total) / (1 + visits), priors[move], tie_break

        return max(priors, key=score)
