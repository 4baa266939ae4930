"""What a small network's steps share, with DeepSpeed or without."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import torch

Figures = Mapping[str, torch.Tensor]
"""Named vectors with one number for each item of a batch."""

MAX_GRAD_NORM = 1.0
_SMALLEST_SIZE = 1e-3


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
