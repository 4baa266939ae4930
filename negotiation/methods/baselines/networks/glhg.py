"""GLHG (Peng et al., 2022): a graph joins the global cause, the local intention and the history's tokens."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from negotiation.agents.responding import Context, Example
from negotiation.methods.baselines.networks.parts import (
    WIDTH,
    Blueprint,
    Conditioned,
    Conditioner,
    Encode,
    GraphAttention,
    States,
    head,
)

_LAYERS, _PROBLEM_WEIGHT = 2, 0.5
_CAUSE, _INTENTION = 0, 1


class Glhg(Conditioner):
    """The paper's model names no strategy. Here one is read from the graph, and the decoder is not told it."""

    def __init__(self, blueprint: Blueprint, size: int) -> None:
        super().__init__(blueprint, size)
        self.problems: list[str] = blueprint.fitted["problems"]
        self.into, self.back = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, WIDTH)), nn.Linear(WIDTH, size)
        # The pretrained decoder first meets the encoder's own states.
        nn.init.zeros_(self.back.weight)
        self.layers = nn.ModuleList(GraphAttention(WIDTH) for _ in range(_LAYERS))
        self.problem, self.strategy = head(WIDTH, 1 + len(self.problems)), head(size, len(blueprint.strategies))

    @classmethod
    def fit(cls, examples: Sequence[Example], blueprint: Blueprint) -> dict[str, Any]:
        return {"problems": sorted({each.problem for each in examples if each.problem})}

    def forward(self, contexts: Sequence[Context], encode: Encode, truth: Sequence[Example] | None) -> Conditioned:
        tokens = self.blueprint.max_tokens
        cause = encode([each.situation for each in contexts], tokens // 4).max
        intention = encode([each.inferences[1] for each in contexts], tokens // 4).max
        history = encode([each.history for each in contexts], tokens)
        nodes = States.joined(States.single(cause), States.single(intention), history)
        edges, graph = self._edges(contexts, nodes.mask), self.into(nodes.vectors)
        for layer in self.layers:
            graph = layer(graph, edges)
        memory = States(nodes.vectors + self.back(graph), nodes.mask)
        logits = self.strategy(memory.mean)
        if truth is None:
            return Conditioned(memory, logits)
        problems = self.tensor(
            [1 + self.problems.index(each.problem) if each.problem in self.problems else 0 for each in truth]
        )
        loss = nn.functional.cross_entropy(self.problem(graph[:, _CAUSE]), problems, ignore_index=0, reduction="none")
        return Conditioned(memory, logits, _PROBLEM_WEIGHT * loss)

    def _edges(self, contexts: Sequence[Context], there: torch.Tensor) -> torch.Tensor:
        """The cause meets every node, and the intention the latest exchange, with which the history begins."""
        count, places = there.shape[1], self.tensor(range(there.shape[1]))
        # Some four characters a token.
        latest = self.tensor([2 + len(each.history.partition(" me: ")[0]) // 4 for each in contexts])
        edges = torch.zeros(len(contexts), count, count, dtype=torch.bool, device=there.device)
        edges[:, _CAUSE], edges[:, _INTENTION] = there, there & (places < latest.unsqueeze(1))
        return edges | edges.transpose(1, 2) | (places == places.unsqueeze(1))
