"""PPO's arithmetic. A turn is one action: its log-probability is that of the whole plan."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

Figures = Mapping[str, torch.Tensor]
"""Named vectors with one number for each item of a batch."""

MAX_GRAD_NORM = 1.0
_NO_SPREAD = 1e-8
_SMALLEST_SIZE = 1e-3


def penalised(reward: float, log_prob: float, reference_log_prob: float, kl_weight: float) -> float:
    """Over the planner's own samples, the penalty averages `kl_weight` times its KL divergence from the reference."""
    return reward - kl_weight * (log_prob - reference_log_prob)


def gae(rewards: Sequence[float], values: Sequence[float], discount: float, gae_lambda: float) -> list[float]:
    """Generalised advantage estimates for one whole dialogue: nothing follows its last turn."""
    advantages = []
    advantage = next_value = 0.0
    for reward, value in zip(reversed(rewards), reversed(values), strict=True):
        advantage = reward + discount * next_value - value + discount * gae_lambda * advantage
        advantages.append(advantage)
        next_value = value
    return advantages[::-1]


def normalised(advantages: Sequence[float]) -> list[float]:
    mean, spread = float(np.mean(advantages)), float(np.std(advantages))
    return [(advantage - mean) / (spread + _NO_SPREAD) for advantage in advantages]


def clipped_loss(ratios: torch.Tensor, advantages: torch.Tensor, clip: float) -> torch.Tensor:
    """Each turn's loss, from the ratio of its plan's probability now to that when it was played."""
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


def entropy(log_probs: torch.Tensor) -> torch.Tensor:
    """Summed over the places of each plan; over sampled plans, that averages the entropy of whole plans."""
    return -(log_probs.exp() * log_probs).sum((-2, -1))


def kl_divergence(log_probs: torch.Tensor, reference: torch.Tensor) -> torch.Tensor:
    """Summed over the places of each plan, like `entropy`."""
    return (log_probs.exp() * (log_probs - reference)).sum((-2, -1))


def explained_variance(values: Sequence[float], returns: Sequence[float]) -> float:
    """1 for a perfect value head and 0 for a constant one. Also 0 when the returns leave nothing to explain."""
    total = float(np.var(returns))
    if total < _NO_SPREAD:
        return 0.0
    return 1 - float(np.var(np.subtract(returns, values))) / total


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
