"""What a baseline adds to the encoder-decoder, and the layers that several of them use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from negotiation.methods.baselines.responding import Context, Example

WIDTH = 96
"""The width of a baseline's own layers."""
_TURNS_READ = 4


@dataclass(frozen=True)
class Blueprint:
    """What a baseline's folder records beside the weights. Where a turn may have many strategies, they are `sets`.
    `fitted` is what the baseline has worked out from the training examples before any step."""

    kind: str
    strategies: Sequence[str]
    acts: Sequence[str]
    sets: bool
    has_text: bool
    max_tokens: int
    reply_tokens: int
    comet: str | None = None
    fitted: dict[str, Any] = field(default_factory=dict)


class States(NamedTuple):
    """Vectors by example and place, and which places are there."""

    vectors: Tensor
    mask: Tensor

    @classmethod
    def single(cls, vector: Tensor) -> "States":
        return cls(vector.unsqueeze(1), torch.ones(len(vector), 1, dtype=torch.bool, device=vector.device))

    @classmethod
    def joined(cls, *parts: "States") -> "States":
        return cls(torch.cat([each.vectors for each in parts], 1), torch.cat([each.mask for each in parts], 1))

    @property
    def mean(self) -> Tensor:
        return (self.vectors * self.mask.unsqueeze(-1)).sum(1) / self.mask.sum(1, keepdim=True).clamp(min=1)

    @property
    def max(self) -> Tensor:
        return self.vectors.masked_fill(~self.mask.unsqueeze(-1), -torch.inf).amax(1)


Encode = Callable[[Sequence[str], int], States]
"""Encodes texts, given the most tokens to read of each."""


class Conditioned(NamedTuple):
    """The `memory` that the decoder attends to, and the strategies' `logits`, unless the decoder gives those."""

    memory: States | None
    logits: Tensor | None
    loss: Tensor | float = 0.0


class Conditioner(nn.Module):
    """A baseline's own layers, which make what the decoder attends to. `size` is the encoder-decoder's width."""

    is_told_the_strategy: ClassVar = False
    """The decoder attends to a vector for the strategies: in training the true ones, and in play the chosen ones."""
    takes_sets: ClassVar = False

    def __init__(self, blueprint: Blueprint, size: int) -> None:
        super().__init__()
        self.blueprint = blueprint

    @classmethod
    def fit(cls, examples: Sequence[Example], blueprint: Blueprint) -> dict[str, Any]:
        return {}

    def forward(self, contexts: Sequence[Context], encode: Encode, truth: Sequence[Example] | None) -> Conditioned:
        raise NotImplementedError

    def tensor(self, values: Any) -> Tensor:
        like = next(self.parameters())
        made = torch.as_tensor(values, device=like.device)
        return made.to(like.dtype) if made.is_floating_point() else made


def head(size: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(size), nn.Linear(size, WIDTH), nn.Tanh(), nn.Linear(WIDTH, outputs))


class GraphAttention(nn.Module):
    """A graph attention layer (Veličković et al., 2018). `edges[example, to, from]` must hold each node's own loop."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.message, self.ends = nn.Linear(size, size), nn.Linear(size, 2, bias=False)

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        receiving, sending = self.ends(messages := self.message(nodes)).unbind(-1)
        scores = nn.functional.leaky_relu(receiving.unsqueeze(2) + sending.unsqueeze(1), 0.2)
        return nodes + nn.functional.elu(scores.masked_fill(~edges, -torch.inf).softmax(-1) @ messages)


class Hierarchy(nn.Module):
    """A vector for each of the latest turns, and a recurrent network over those."""

    def __init__(self, size: int, max_tokens: int) -> None:
        super().__init__()
        self.tokens = max_tokens // _TURNS_READ
        self.norm, self.turns = nn.LayerNorm(size), nn.GRU(size, WIDTH, batch_first=True)

    def forward(self, contexts: Sequence[Context], encode: Encode) -> tuple[States, Tensor]:
        latest = [text for each in contexts for text in (("",) * _TURNS_READ + each.utterances)[-_TURNS_READ:]]
        vectors = encode(latest, self.tokens).mean.unflatten(0, (len(contexts), _TURNS_READ))
        states = States(vectors, torch.ones_like(vectors[..., 0], dtype=torch.bool))
        return states, self.turns(self.norm(vectors))[0][:, -1]


class Joint(Conditioner):
    """BlenderBot-Joint (Liu et al., 2021): the decoder writes a token for the strategy, and then the reply."""

    def forward(self, contexts: Sequence[Context], encode: Encode, truth: Sequence[Example] | None) -> Conditioned:
        return Conditioned(encode([each.history for each in contexts], self.blueprint.max_tokens), None)
