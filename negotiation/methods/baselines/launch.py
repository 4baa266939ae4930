"""Tuning a baseline on Ray Train, in the caller's `ray_session()`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from negotiation.agents.responding import Example
from negotiation.config import TrainSettings
from negotiation.config.training import ResponderSettings
from negotiation.runtime.store.storage import Place


@dataclass(frozen=True)
class ResponderJob:
    kind: str
    examples: tuple[Example, ...]
    strategies: tuple[str, ...]
    responder: ResponderSettings
    train: TrainSettings
    seed: int


def train_responder(
    kind: str,
    examples: Sequence[Example],
    strategies: Sequence[str],
    out: Place,
    work: Place,
    responder: ResponderSettings,
    train: TrainSettings,
    seed: int,
) -> dict[str, Any]:
    from negotiation.stages.training.ray_train import run_on_workers

    job = ResponderJob(kind, tuple(examples), tuple(strategies), responder, train, seed)
    return run_on_workers("negotiation.methods.baselines.trainer:train", job, out, work, train)
