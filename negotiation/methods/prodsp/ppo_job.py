"""What the driver hands to the planner's training workers. A job's repr decides which checkpoint it resumes."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np

from negotiation.agents.guidance import PlanExample
from negotiation.config import TrainSettings
from negotiation.config.training import PlannerSettings, PpoSettings
from negotiation.core.errors import UserError
from negotiation.core.protocols import Step
from negotiation.llm.engines.weights import find_weights, identity_of
from negotiation.methods.prodsp import networks
from negotiation.runtime.store.storage import Place, handed_over
from negotiation.stages.participants import planner_in, updates_in

if TYPE_CHECKING:
    from negotiation.stages.training.tunable import Weights


@dataclass(frozen=True)
class SelfPlay:
    """It gives the weights of each update to the opponents that play with them. `earlier` draws from `updates`."""

    start: Place
    updates: Place | None

    def publish(self, weights: "Weights", version: int, is_kept: bool) -> None:
        from negotiation.methods.prodsp.networks.storage import load_planner, save_planner

        planner_in(networks.load_planner, self.start, True).load_weights(weights, version)
        if not self.updates:
            return
        # A run that was stopped may have got further than the checkpoint that it resumes from.
        for stale in (number for number in updates_in(self.updates) if number >= version):
            (self.updates / str(stale)).delete()
        if is_kept:
            (network := load_planner(self.start.on_disk())).load_weights(weights)
            self.updates.fs.create_dir(self.updates.path)
            with handed_over(self.updates / str(version)) as folder:
                save_planner(network, folder)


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


def train_planner(
    examples: Sequence[PlanExample],
    valid: Sequence[PlanExample],
    strategies: Sequence[str],
    out: Place,
    work: Place,
    planner: PlannerSettings,
    train: TrainSettings,
    seed: int,
) -> dict[str, Any]:
    """Tune `planner.name` to give each example's plan. `valid` is scored after each epoch, and decides nothing."""
    from negotiation.stages.training.ray_train import run_on_workers

    if not examples:
        raise UserError("There are no labelled messages to tune the planner on.")
    if unknown := {strategy for example in (*examples, *valid) for strategy in example.plan} - set(strategies):
        raise UserError(f"The planner's examples use {min(unknown)!r}, which is not one of the task's strategies.")
    start = find_weights(planner.name).base
    job = SupervisedJob(tuple(examples), tuple(valid), tuple(strategies), start, planner, train, seed)
    return run_on_workers("negotiation.methods.prodsp.supervised_trainer:train", job, out, work, train)


def train_ppo(
    start: Place,
    rollouts: Rollouts,
    out: Place,
    work: Place,
    ppo: PpoSettings,
    train: TrainSettings,
    seed: int,
    label: str = "PPO",
    validation: Any = None,
    here: bool = False,
    self_play: SelfPlay | None = None,
) -> dict[str, Any]:
    """Improve the planner in `start` on what `rollouts` plays. A checkpoint in `work` is resumed whatever `rollouts`
    is, so a caller that changes the environment or the reward must change `work`."""
    # Rollout actors plan in float32, and bfloat16's rounding would pass for a change of policy.
    train = train.model_copy(update={"dtype": "float32"})
    if not start.exists():
        raise UserError(f"Cannot load the planner {start}: there are no weights there.")
    job = PpoJob(start, rollouts, identity_of(str(start)), ppo, train, seed, label, validation, self_play)
    if here:
        from negotiation.methods.prodsp.ppo import train_here

        with handed_over(out) as folder:
            return train_here(job, folder)
    from negotiation.stages.training.ray_train import run_on_workers

    return run_on_workers("negotiation.methods.prodsp.ppo:train", job, out, work, train)


class Best:
    """They are `kept` beside the checkpoints, so that a run that is resumed still has them."""

    def __init__(
        self, se: Callable[["Weights"], float], start: "Weights", kept: Place | None, meets_itself: bool = False
    ) -> None:
        self._se, self._kept, self._untrained = se, kept, start if meets_itself else None
        self.weights, self.step, self.start = start, 0, se(start)
        self.se = self.start
        if kept and kept.exists():
            stored = dict(np.load(BytesIO(kept.read())))
            self.step, self.se, self.weights = int(stored.pop("step")), float(stored.pop("se")), stored

    def consider(self, weights: "Weights", step: int) -> float:
        if self._untrained is not None:
            # The opponents have learned too, and only figures against the same ones can be compared.
            self.start, self.se = self._se(self._untrained), self._se(self.weights)
        if (se := self._se(weights)) > self.se:
            self.weights, self.step, self.se = weights, step, se
            if self._kept:
                np.savez(content := BytesIO(), step=step, se=se, allow_pickle=False, **weights)
                self._kept.write(content.getvalue())
        return se

    @property
    def summary(self) -> dict[str, float]:
        return {"start": self.start, "kept": self.se, "step": self.step}
