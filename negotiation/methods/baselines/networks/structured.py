"""What FeHED and DialoGraph share: the structure of the strategies and acts so far, beside a hierarchy of turns."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from negotiation.agents.responding import Context, Example
from negotiation.methods.baselines.networks.parts import (
    WIDTH,
    Blueprint,
    Conditioned,
    Conditioner,
    Encode,
    Hierarchy,
    States,
    head,
)

Turns = list[list[int]]
"""The labels of each turn, by their places."""


def tracks_of(context: Context, blueprint: Blueprint) -> tuple[Turns, Turns]:
    """Of the strategies, and of the acts."""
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
