"""From played trajectories to what a PPO step learns from."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from negotiation.config.training import PpoSettings
from negotiation.core.protocols import Step
from negotiation.methods.prodsp.networks.network import Layout
from negotiation.methods.prodsp.training.objective import gae, normalised, penalised


class Target(NamedTuple):
    advantage: float
    value: float


def check_steps(steps: Sequence[Step], layout: Layout, version: int) -> None:
    """The ratios are only right for plans that the current weights drew."""
    for step in steps:
        plan = step.plan
        if plan.version != version:
            raise ValueError(f"A plan was drawn by version {plan.version} of the planner, and PPO is at {version}.")
        if len(plan.strategies) != layout.lookahead or not set(plan.strategies) <= set(layout.strategies):
            raise ValueError(f"The planner cannot have drawn the plan {plan.strategies}.")
        if not math.isfinite(step.reward):
            raise ValueError(f"A turn's reward is {step.reward}.")


def targets_for(
    trajectories: Sequence[Sequence[Step]],
    values: Sequence[float],
    reference_log_probs: Sequence[float],
    ppo: PpoSettings,
) -> list[Target]:
    """`values`, `reference_log_probs` and the result have an entry for each turn of each trajectory, end to end."""
    advantages: list[float] = []
    for trajectory in trajectories:
        turns = slice(len(advantages), len(advantages) + len(trajectory))
        rewards = [
            penalised(step.reward, step.plan.logprob, reference, ppo.kl_weight)
            for step, reference in zip(trajectory, reference_log_probs[turns], strict=True)
        ]
        advantages += gae(rewards, values[turns], ppo.discount, ppo.gae_lambda)
    # Over the whole batch: within one dialogue, normalising would erase its outcome.
    return [
        Target(scaled, value + advantage)
        for scaled, advantage, value in zip(normalised(advantages), advantages, values, strict=True)
    ]
