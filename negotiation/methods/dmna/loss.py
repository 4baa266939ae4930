"""The DPO objective."""

import torch


def dpo_sums(
    log_probs: torch.Tensor,
    reference: torch.Tensor,
    pairs: torch.Tensor,
    beta: float,
    weights: torch.Tensor | float = 1.0,
) -> dict[str, torch.Tensor]:
    """Sigmoid loss, accuracy and reward margin, each summed over `pairs`: rows of (chosen, rejected) indices into the
    replies' log-probabilities. The caller divides, since only it knows how many pairs the whole step has."""
    rewards = beta * (log_probs - reference)
    margins = rewards[pairs[:, 0]] - rewards[pairs[:, 1]]
    return {
        "loss": -(weights * torch.nn.functional.logsigmoid(margins)).sum(),
        "accuracy": (weights * (margins > 0)).sum(),
        "margin": (weights * margins).sum(),
    }
