"""PPO's arithmetic. A turn is one action: its log-probability is that of the whole plan."""

from collections.abc import Sequence

import numpy as np
import torch

_NO_SPREAD = 1e-8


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
