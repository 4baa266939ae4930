"""A rule that moves as a chat model's policy does, so that rollouts can go on with that policy and call no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from negotiation.agents.deciding import planned_move
from negotiation.binding.seat import parts_of
from negotiation.core.dialogue import Act
from negotiation.deals.batch import Acts, Array, Seats
from negotiation.deals.menu import MOVES, SHARES, View

_LEAST_STATES_A_LEAF = 4


def _figures(view: View) -> list[float]:
    """Those that the policy's prompt shows, before they are rounded."""
    seen = view.figures
    own, theirs = seen.room if seen.own is None else seen.own, -1.0 if seen.theirs is None else seen.theirs
    return [seen.max_turns - seen.turn, own, theirs, own - theirs, seen.moves[0] if seen.moves else -1.0]


def _figures_at_once(seats: Seats) -> list[Array]:
    scales, span = seats.scales, seats.scales.span
    own, theirs = seats.asking / span, np.nan_to_num(scales.margin(seats.theirs) / span, nan=-1.0)
    moved = np.nan_to_num(seats.offered / span - scales.gain(seats.before) / span, nan=-1.0)
    return list(np.broadcast_arrays(seats.max_turns - seats.turn, own, theirs, own - theirs, moved))


@dataclass(frozen=True)
class StandIn:
    """A decision tree. A node is a move, or else a figure, its threshold, and the nodes for below and above it."""

    nodes: Sequence[str | Sequence[float]]

    @classmethod
    def fitted(cls, views: Sequence[View], moves: Sequence[str]) -> Self:
        from sklearn.tree import DecisionTreeClassifier

        fit = DecisionTreeClassifier(min_samples_leaf=_LEAST_STATES_A_LEAF, random_state=0)
        tree = fit.fit(list(map(_figures, views)), moves).tree_
        splits = zip(tree.feature, tree.threshold, tree.children_left, tree.children_right, strict=True)
        return cls(
            [
                list(map(float, split)) if split[2] > 0 else str(fit.classes_[counts.argmax()])
                for split, counts in zip(splits, tree.value, strict=True)
            ]
        )

    def __call__(self, view: View) -> Act:
        figures, node = _figures(view), self.nodes[0]
        while not isinstance(node, str):
            figure, threshold, below, above = node
            node = self.nodes[int(below if figures[int(figure)] <= threshold else above)]
        return planned_move(view, node)[1]

    def at_once(self, seats: Seats) -> Acts:
        figures = np.array(_figures_at_once(seats))
        figure, threshold, below, above, moves = self._columns
        node = np.zeros(figures.shape[1:], int)
        while (moves[node] < 0).any():
            asked = np.take_along_axis(figures, figure[node][None], 0)[0]
            node = np.where(asked <= threshold[node], below[node], above[node])
        talks, leaves, would_accept = (moves[node] == MOVES.index(name) for name in ("talk", "leave", "accept"))
        accepts = would_accept & (seats.offered >= 0)
        offer = seats.closing(np.array([SHARES.get(move, 0.0) for move in MOVES])[moves[node]])
        return Acts(np.where(talks | leaves | accepts, np.nan, offer), accepts, leaves)

    @cached_property
    def _columns(self) -> tuple[Array, ...]:
        """A leaf leads to itself, and a split has no move."""
        rows = [
            (0, 0.0, place, place, MOVES.index(parts_of(node)[0])) if isinstance(node, str) else (*node, -1)
            for place, node in enumerate(self.nodes)
        ]
        figure, threshold, *others = np.array(rows).T
        return figure.astype(int), threshold, *(each.astype(int) for each in others)
