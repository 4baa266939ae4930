"""The DPO objective."""

import torch

_FADING_SHARE_OF_STEPS = 0.6


def share_of_reference(step: int, steps: int) -> float:
    """In the first round on moves, the reference fades until every letter is as likely as any other. The letter that a
    chat model likes to start with says nothing about the move, and a policy that is held to that liking goes on playing
    it. With no reference from the first step, a small model was slower to heed the figures."""
    return max(0.0, 1 - step / (_FADING_SHARE_OF_STEPS * steps))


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
