"""A rule that moves as a chat model's policy does, so that rollouts can go on with that policy and call no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from negotiation.agents.acts.seat import parts_of
from negotiation.game.columns import Column
from negotiation.game.seats import MOVES, Figures, Seats, known_or
from negotiation.game.table import Acts

_LEAST_STATES_A_LEAF = 4


def _inputs(seen: Figures) -> list[Column]:
    """The figures that the policy's prompt shows, before they are rounded."""
    own, theirs = known_or(seen.own, seen.room), known_or(seen.theirs, -1.0)
    moved = known_or(next(iter(seen.moves), None), -1.0)
    return [seen.max_turns - seen.turn - seen.last_word, own, theirs, own - theirs, moved]


@dataclass(frozen=True)
class Surrogate:
    """A decision tree. A node is a move, or else a figure, its threshold, and the nodes for below and above it."""

    nodes: Sequence[str | Sequence[float]]

    @classmethod
    def fitted(cls, seen: Sequence[Figures], moves: Sequence[str]) -> Self:
        from sklearn.tree import DecisionTreeClassifier

        fit = DecisionTreeClassifier(min_samples_leaf=_LEAST_STATES_A_LEAF, random_state=0)
        tree = fit.fit(list(map(_inputs, seen)), moves).tree_
        splits = zip(tree.feature, tree.threshold, tree.children_left, tree.children_right, strict=True)
        return cls(
            [
                list(map(float, split)) if split[2] > 0 else str(fit.classes_[counts.argmax()])
                for split, counts in zip(splits, tree.value, strict=True)
            ]
        )

    def __call__(self, seats: Seats) -> Acts:
        figures = np.array(np.broadcast_arrays(*_inputs(seats.figures)))
        figure, threshold, below, above, moves = self._columns
        node = np.zeros(figures.shape[1:], int)
        while (moves[node] < 0).any():
            asked = np.take_along_axis(figures, figure[node][None], 0)[0]
            node = np.where(asked <= threshold[node], below[node], above[node])
        return seats.move(moves[node] if node.ndim else int(moves[node]))

    @cached_property
    def _columns(self) -> tuple[Any, ...]:
        """A leaf leads to itself, and a split has no move."""
        rows = [
            (0, 0.0, place, place, MOVES.index(parts_of(node)[0])) if isinstance(node, str) else (*node, -1)
            for place, node in enumerate(self.nodes)
        ]
        figure, threshold, *others = np.array(rows).T
        return figure.astype(int), threshold, *(each.astype(int) for each in others)
