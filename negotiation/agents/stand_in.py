"""A rule that moves as a chat model's policy does, so that rollouts can go on with that policy and call no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from negotiation.agents.deciding import planned_move
from negotiation.core.dialogue import Act
from negotiation.deals.menu import View

_LEAST_STATES_A_LEAF = 4


def _figures(view: View) -> list[float]:
    """Those that the policy's prompt shows, before they are rounded."""
    seen = view.figures
    own, theirs = seen.room if seen.own is None else seen.own, -1.0 if seen.theirs is None else seen.theirs
    return [seen.max_turns - seen.turn, own, theirs, own - theirs, seen.moves[0] if seen.moves else -1.0]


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
