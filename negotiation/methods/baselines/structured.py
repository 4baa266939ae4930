"""FeHED and DialoGraph, which read the structure of the strategies and acts so far, beside a hierarchy of turns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from negotiation.methods.baselines.parts import (
    WIDTH,
    Blueprint,
    Conditioned,
    Conditioner,
    Encode,
    GraphAttention,
    Hierarchy,
    States,
    head,
)
from negotiation.methods.baselines.responding import Context, Example

Turns = list[list[int]]
"""The labels of each turn, by their places."""


def tracks_of(context: Context, blueprint: Blueprint) -> tuple[Turns, Turns]:
    """The dialogue so far as a track of strategies, and a track of acts."""
    return _places(context.labels, blueprint.strategies), _places([(each,) for each in context.acts], blueprint.acts)


def _places(turns: Sequence[Sequence[str]], known: Sequence[str]) -> Turns:
    return [[known.index(each) for each in turn if each in known] for turn in turns]


class Structured(Conditioner):
    is_told_the_strategy = takes_sets = True

    def __init__(self, blueprint: Blueprint, size: int, track_width: int) -> None:
        super().__init__(blueprint, size)
        width = 2 * track_width + WIDTH * blueprint.has_text
        self.strategy = head(width, len(blueprint.strategies))
        if blueprint.has_text:
            self.hierarchy, self.summary = Hierarchy(size, blueprint.max_tokens), nn.Linear(width, size)

    def structure(self, track: int, dialogues: Sequence[Turns]) -> Tensor:
        raise NotImplementedError

    def forward(self, contexts: Sequence[Context], encode: Encode, truth: Sequence[Example] | None) -> Conditioned:
        tracks = zip(*(tracks_of(each, self.blueprint) for each in contexts), strict=True)
        state = torch.cat([self.structure(track, dialogues) for track, dialogues in enumerate(tracks)], 1)
        if not self.blueprint.has_text:
            return Conditioned(None, self.strategy(state))
        turns, said = self.hierarchy(contexts, encode)
        state = torch.cat([state, said], 1)
        return Conditioned(States.joined(turns, States.single(self.summary(state))), self.strategy(state))


_STATES, _LEAST_VISITS = 100, 20
# The turns that tell states apart, and the states that are then read.
_DEPTH, _READ = 3, 6


def _incoming(turns: Turns, labels: int) -> set[int]:
    """The labels of the latest turns, each numbered with its age. One more label marks a turn that is there."""
    return {age * (labels + 1) + each for age, turn in enumerate(turns[::-1][:_DEPTH]) for each in (*turn, labels)}


def learned_transducer(steps: Sequence[tuple[Turns, list[int]]], labels: int) -> dict[str, Any]:
    """Learns a transducer by splitting states on the incoming label that most lowers the entropy of what follows."""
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
    """FeHED (Zhou et al., 2020): a finite-state transducer follows the strategies and another the acts, and each state
    stands for what tends to come next."""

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


_LAYERS, _KEPT, _TURNS = 2, 0.8, 10


class _Graph(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        # Two more: the start, and a turn without labels.
        self.label, self.age = nn.Embedding(labels + 2, WIDTH), nn.Embedding(_TURNS + 1, WIDTH)
        self.attention = nn.ModuleList(GraphAttention(WIDTH) for _ in range(_LAYERS))
        self.fitness = nn.ModuleList(nn.Linear(WIDTH, 1) for _ in range(_LAYERS))

    def forward(self, dialogues: Sequence[Turns]) -> Tensor:
        start, empty = self.label.num_embeddings - 2, self.label.num_embeddings - 1
        latest = ([[start], *turns][: -_TURNS - 2 : -1] for turns in dialogues)
        rows = [
            torch.tensor([(each, age) for age, turn in enumerate(turns) for each in turn or [empty]])
            for turns in latest
        ]
        labels, ages = pad_sequence(rows, batch_first=True, padding_value=-1).to(self.age.weight.device).unbind(-1)
        nodes, there = self.label(labels.clamp(min=0)) + self.age(ages.clamp(min=0)), labels >= 0
        earlier, itself = ages.unsqueeze(1) > ages.unsqueeze(2), torch.eye(labels.shape[1], device=labels.device).bool()
        readouts = []
        for attend, fitness in zip(self.attention, self.fitness, strict=True):
            nodes = attend(nodes, earlier & there.unsqueeze(1) | itself)
            # Each node now stands for its neighbourhood, and only the fittest go on.
            scores = fitness(nodes).squeeze(-1).sigmoid()
            ranks = scores.masked_fill(~there, -1).argsort(dim=1, descending=True, stable=True).argsort(1)
            nodes, there = nodes * scores.unsqueeze(-1), ranks < (_KEPT * there.sum(1, keepdim=True)).ceil()
            readouts.append(torch.cat([States(nodes, there).mean, States(nodes, there).max], 1))
        return torch.stack(readouts).sum(0)


class DialoGraph(Structured):
    """DialoGraph (Joshi et al., 2021): each label of each turn is a node, with edges to the later ones. Graph attention
    and pooling make one vector of the strategies' graph, and one of the acts'."""

    def __init__(self, blueprint: Blueprint, size: int) -> None:
        super().__init__(blueprint, size, 2 * WIDTH)
        self.graphs = nn.ModuleList(_Graph(len(each)) for each in (blueprint.strategies, blueprint.acts))

    def structure(self, track: int, dialogues: Sequence[Turns]) -> Tensor:
        state: Tensor = self.graphs[track](dialogues)
        return state
