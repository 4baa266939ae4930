"""Tune a planner. Unless `here`, that needs the caller's `ray_session()`. docs/training.md describes them."""

from collections.abc import Sequence
from typing import Any

from negotiation.agents.plans import PlanExample
from negotiation.config import TrainSettings
from negotiation.config.training import PlannerSettings, PpoSettings
from negotiation.core.errors import UserError
from negotiation.llm.engines.weights import find_weights, identity_of
from negotiation.methods.prodsp.self_play import SelfPlay
from negotiation.methods.prodsp.training.jobs import PpoJob, Rollouts, SupervisedJob
from negotiation.runtime.store.storage import Place, handed_over
from negotiation.stages.training.ray_train import run_on_workers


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
    if not examples:
        raise UserError("There are no labelled messages to tune the planner on.")
    if unknown := {strategy for example in (*examples, *valid) for strategy in example.plan} - set(strategies):
        raise UserError(f"The planner's examples use {min(unknown)!r}, which is not one of the task's strategies.")
    start = find_weights(planner.name).base
    job = SupervisedJob(tuple(examples), tuple(valid), tuple(strategies), start, planner, train, seed)
    return run_on_workers("negotiation.methods.prodsp.training.supervised:train", job, out, work, train)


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
        from negotiation.methods.prodsp.training.ppo import train_here

        with handed_over(out) as folder:
            return train_here(job, folder)
    return run_on_workers("negotiation.methods.prodsp.training.ppo:train", job, out, work, train)
