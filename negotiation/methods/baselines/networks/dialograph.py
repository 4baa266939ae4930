"""DialoGraph (Joshi et al., 2021): each label of each turn is a node, with edges to the later ones. Graph attention and
pooling make one vector of the strategies' graph, and one of the acts'."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from negotiation.methods.baselines.networks.parts import WIDTH, Blueprint, GraphAttention, States
from negotiation.methods.baselines.networks.structured import Structured, Turns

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
    def __init__(self, blueprint: Blueprint, size: int) -> None:
        super().__init__(blueprint, size, 2 * WIDTH)
        self.graphs = nn.ModuleList(_Graph(len(each)) for each in (blueprint.strategies, blueprint.acts))

    def structure(self, track: int, dialogues: Sequence[Turns]) -> Tensor:
        state: Tensor = self.graphs[track](dialogues)
        return state
