"""A small network that can be tuned, with DeepSpeed or without: its weights, and its learning rates."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import torch

Weights = Mapping[str, np.ndarray[Any, Any]]
"""The tuned parameters by name. Ray shares numpy arrays between the processes of a node without a copy."""

Figures = Mapping[str, torch.Tensor]
"""Named vectors with one number for each item of a batch."""

MAX_GRAD_NORM = 1.0
_SMALLEST_SIZE = 1e-3


class Tunable(torch.nn.Module):
    """A network whose tuned weights can be sent to the processes that play with it."""

    def tuned_parameters(self) -> dict[str, torch.nn.Parameter]:
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}

    def weights(self) -> Weights:
        return {
            name: parameter.detach().to("cpu", torch.float32, copy=True).numpy()
            for name, parameter in self.tuned_parameters().items()
        }

    def load_weights(self, weights: Weights) -> None:
        parameters = self.tuned_parameters()
        if {name: array.shape for name, array in weights.items()} != {n: p.shape for n, p in parameters.items()}:
            raise ValueError("These weights belong to another planner.")
        with torch.no_grad():
            for name, parameter in parameters.items():
                # torch.from_numpy would warn about the read-only arrays that Ray hands out.
                parameter.copy_(torch.tensor(weights[name]))


def relative_rates(parameters: Iterable[torch.nn.Parameter], rate: float) -> list[dict[str, Any]]:
    """Optimiser groups in which each tensor's rate is `rate` times its root mean square, to the nearest power of 2.

    T5 was pretrained with such steps, and its tensors differ in size by a factor of several hundred: one absolute rate
    either wrecks the small ones or leaves the large ones as they are.
    """
    by_size: dict[int, list[torch.nn.Parameter]] = {}
    for parameter in parameters:
        size = max(parameter.detach().square().mean().sqrt().item(), _SMALLEST_SIZE)
        by_size.setdefault(round(math.log2(size)), []).append(parameter)
    return [{"params": by_size[power], "lr": rate * 2.0**power} for power in sorted(by_size)]


@torch.no_grad()
def add_tags(model: Any, tokenizer: Any, strategies: Iterable[str], grow: Callable[[int], object]) -> None:
    """Gives each strategy a token, which starts as the mean of its name's pieces. `grow` resizes the vocabulary."""
    # The tiny planner trains without transformers, which takes seconds to import.
    from transformers import AddedToken

    known = tokenizer.get_vocab()
    pieces = {
        tag: tokenizer(re.sub(r"[\W_]+", " ", tag).strip() or tag, add_special_tokens=False)["input_ids"]
        for each in strategies
        if (tag := f"[{each}]") not in known
    }
    tokenizer.add_tokens([AddedToken(tag, normalized=False) for tag in pieces])
    if len(tokenizer) > model.config.vocab_size:
        grow(len(tokenizer))
    for table in {model.get_input_embeddings().weight, model.get_output_embeddings().weight}:
        for tag, ids in pieces.items():
            table[tokenizer.convert_tokens_to_ids(tag)] = table[ids].mean(0)
