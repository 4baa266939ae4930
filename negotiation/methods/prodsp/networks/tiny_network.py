"""The tiny planner as torch trains it."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file

from negotiation.game.seats import Figures
from negotiation.methods.prodsp.networks.network import Layout, PlannerNetwork, Scores
from negotiation.methods.prodsp.networks.tiny import CONFIG, INPUTS, NAME, WEIGHTS, features

_WIDTH = 48


class TinyNetwork(PlannerNetwork):
    relative_rates = False

    def __init__(self, layout: Layout, seed: int = 0) -> None:
        super().__init__(None, layout, _WIDTH)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed % 2**64)
            self.first, self.second = torch.nn.Linear(INPUTS, _WIDTH), torch.nn.Linear(_WIDTH, _WIDTH)
            self.head = torch.nn.Linear(_WIDTH, len(layout.strategies))
        with torch.no_grad():
            # At first every move is about as likely as any other.
            for parameter in self.head.parameters():
                parameter *= 0.1

    def inputs_of(self, figures: Figures, is_open: np.ndarray[Any, Any]) -> Sequence[Any]:
        return list(np.stack(np.broadcast_arrays(*features(figures), is_open)[:-1], -1)[is_open].tolist())

    def tokenize(self, histories: Sequence[Any]) -> list[list[Any]]:
        return list(histories)

    def forward(self, histories: Sequence[Sequence[Any]], plans: torch.Tensor | None) -> Scores:
        state = self.second(self.first(self.head.weight.new_tensor(histories)).tanh()).tanh()
        return Scores(self.head(state).log_softmax(-1).unsqueeze(1), state)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_file(self.state_dict(), folder / WEIGHTS)
        (folder / CONFIG).write_text(json.dumps({"model_type": NAME, "planner": asdict(self.layout)}, indent=2))
