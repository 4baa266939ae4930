"""What the driver hands to the planner's training workers. A job's repr decides which checkpoint it resumes."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from negotiation.agents.plans import PlanExample
from negotiation.config import TrainSettings
from negotiation.config.training import PlannerSettings, PpoSettings
from negotiation.core.protocols import Step
from negotiation.methods.prodsp.self_play import SelfPlay
from negotiation.runtime.store.storage import Place

Play = Callable[[Any, Sequence[Mapping[str, float]]], tuple[Sequence[Sequence[Step]], Mapping[str, float]]]
"""From the planner's weights and the figures of the updates so far, whose number is the weights' version, to the
trajectories played with them and figures to log."""

Rollouts = Callable[[], AbstractContextManager[Play]]

_VALIDATIONS = 10


def is_validated(update: int, updates: int) -> bool:
    """Whether the planner is validated after this update: at the start, and after each tenth of them."""
    return not update or (updates - update) % math.ceil(updates / _VALIDATIONS) == 0


@dataclass(frozen=True)
class SupervisedJob:
    examples: tuple[PlanExample, ...]
    valid: tuple[PlanExample, ...]
    strategies: tuple[str, ...]
    start: str
    planner: PlannerSettings
    train: TrainSettings
    seed: int


@dataclass(frozen=True)
class PpoJob:
    start: Place = field(repr=False)
    # Its repr holds memory and server addresses, which differ after a restart.
    rollouts: Rollouts = field(repr=False)
    start_digest: str
    ppo: PpoSettings
    train: TrainSettings
    seed: int
    label: str = field(repr=False)
    validation: Callable[[Place], Callable[[Any], float] | None] | None = field(default=None, repr=False)
    """Under binding acts: from the starting planner to what gives the mean `se` of some weights."""
    self_play: SelfPlay | None = field(default=None, repr=False)
