"""FeHED (Zhou et al., 2020): a finite-state transducer follows the strategies and another the acts, and each state
stands for what tends to come next."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from negotiation.agents.responding import Example
from negotiation.methods.baselines.networks.parts import WIDTH, Blueprint
from negotiation.methods.baselines.networks.structured import Structured, Turns, tracks_of

_STATES, _LEAST_VISITS = 100, 20
# The turns that tell states apart, and the states that are then read.
_DEPTH, _READ = 3, 6


def _incoming(turns: Turns, labels: int) -> set[int]:
    """The labels of the latest turns, each numbered with its age. One more label marks a turn that is there."""
    return {age * (labels + 1) + each for age, turn in enumerate(turns[::-1][:_DEPTH]) for each in (*turn, labels)}


def learned_transducer(steps: Sequence[tuple[Turns, list[int]]], labels: int) -> dict[str, Any]:
    """From one state, it keeps splitting by the incoming label that most lowers the entropy of what follows."""
    from sklearn.tree import DecisionTreeClassifier

    before, after = np.zeros((len(steps), _DEPTH * (labels + 1)), bool), np.zeros((len(steps), labels), bool)
    for row, (turns, following) in enumerate(steps):
        before[row, list(_incoming(turns, labels))] = after[row, following] = True
    splitter = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=_STATES, min_samples_leaf=_LEAST_VISITS, random_state=0
    )
    tree, states = splitter.fit(before, after).tree_, splitter.apply(before)
    return {
        "splits": np.stack([tree.feature, tree.children_left, tree.children_right], 1).tolist(),
        "outputs": {str(state): after[states == state].mean(0).round(4).tolist() for state in np.unique(states)},
    }


def output_after(turns: Turns, transducer: dict[str, Any], labels: int) -> list[float]:
    incoming, state = _incoming(turns, labels), 0
    while (output := transducer["outputs"].get(str(state))) is None:
        label, without, having = transducer["splits"][state]
        state = having if label in incoming else without
    return list(output)


class Fehed(Structured):
    def __init__(self, blueprint: Blueprint, size: int) -> None:
        super().__init__(blueprint, size, WIDTH)
        self.labels = len(blueprint.strategies), len(blueprint.acts)
        self.readers = nn.ModuleList(nn.GRU(count, WIDTH, batch_first=True) for count in self.labels)

    @classmethod
    def fit(cls, examples: Sequence[Example], blueprint: Blueprint) -> dict[str, Any]:
        tracks = [tracks_of(each.context, blueprint) for each in examples]
        chosen = ([blueprint.strategies.index(name) for name in each.strategies] for each in examples)
        strategies = [(turns, own) for (turns, _), own in zip(tracks, chosen, strict=True)]
        acts = [(turns[:-1], turns[-1] if turns else []) for _, turns in tracks]
        sizes = len(blueprint.strategies), len(blueprint.acts)
        return {"transducers": [*map(learned_transducer, (strategies, acts), sizes)]}

    def structure(self, track: int, dialogues: Sequence[Turns]) -> Tensor:
        transducer, labels = self.blueprint.fitted["transducers"][track], self.labels[track]
        outputs = [
            [output_after(turns[: max(0, len(turns) - age)], transducer, labels) for age in reversed(range(_READ))]
            for turns in dialogues
        ]
        # As log-odds, rare labels differ as much as common ones.
        state: Tensor = self.readers[track](self.tensor(outputs).logit(0.005) / 2)[0][:, -1]
        return state
