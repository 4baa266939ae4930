"""PPO on the planner, as it runs on each worker."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from negotiation.config.training import PpoSettings
from negotiation.core.errors import UserError
from negotiation.core.protocols import Step
from negotiation.core.seeds import random_for
from negotiation.methods.prodsp.networks.network import Layout, PlannerNetwork, Scores
from negotiation.methods.prodsp.networks.storage import load_planner, save_planner
from negotiation.methods.prodsp.ppo_job import Best, Play, PpoJob, is_validated
from negotiation.methods.prodsp.solo import Solo, SoloLearner
from negotiation.runtime.store.storage import Place
from negotiation.stages.training.tunable import Figures, relative_rates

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


if TYPE_CHECKING:
    from negotiation.stages.training.learner import Learner
    from negotiation.stages.training.worker import Worker


class _Turn(NamedTuple):
    tokens: list[int]
    plan: list[int]
    log_prob: float


def train(job: PpoJob, worker: "Worker") -> dict[str, Any]:
    from negotiation.stages.training.learner import Learner

    trainer = _Trainer(job, worker, partial(Learner, worker=worker))
    return _improve(job, trainer, worker, worker.run.saved, worker.run.storage / "best.npz")


def train_here(job: PpoJob, folder: Path) -> dict[str, Any]:
    threads = torch.get_num_threads()
    with Solo() as alone:
        # On tensors this small, threads only wait for each other.
        torch.set_num_threads(1)
        alone.callback(torch.set_num_threads, threads)
        return _improve(job, _Trainer(job, alone, SoloLearner), alone, folder, None)


def _improve(
    job: PpoJob, trainer: "_Trainer", worker: "Worker | Solo", folder: Path, kept: Place | None
) -> dict[str, Any]:
    updates, weights = job.ppo.updates, partial(trainer.learner.weights_of, trainer.policy)

    def publish(version: int) -> None:
        # Every worker takes part in gathering the weights.
        if job.self_play and (latest := weights()) and worker.rank == 0:
            job.self_play.publish(latest, version, is_validated(version, updates))

    start, history = weights(), trainer.learner.resume()
    publish(len(history))
    se = job.validation(job.start) if job.validation and worker.rank == 0 else None
    best = Best(se, start, kept, getattr(job.validation, "meets_itself", False)) if se else None
    measure = getattr(job.validation, "measure", "se")
    worker.show(job.label, "updates", len(history), updates, history)
    with job.rollouts() if worker.rank == 0 else nullcontext() as play:
        for version in range(len(history), updates):
            trajectories, reported = trainer.collect(play, history)
            pace = 1 - version / updates if job.validation else 1.0
            history.append({**reported, "step": version + 1, **trainer.update(trajectories, version, pace)})
            publish(len(history))
            if job.validation and is_validated(len(history), updates):
                latest = weights()
                history[-1] |= {f"validation_{measure}": best.consider(latest, len(history))} if best else {}
            worker.show(job.label, "updates", len(history), updates, history)
            if len(history) < updates:
                trainer.learner.checkpoint_if_due(history)
    last = weights()
    if worker.rank == 0:
        # A fresh copy is in float32 and whole, whatever DeepSpeed has made of the trainer's.
        (copy := load_planner(job.start.on_disk())).load_weights(best.weights if best else last)
        save_planner(copy, folder)
    return {"steps": len(history), "history": history} | (
        {"validation": best.summary | {"measure": measure}} if best else {}
    )


class _ActorCritic(torch.nn.Module):
    def __init__(self, policy: PlannerNetwork) -> None:
        super().__init__()
        self.policy = policy
        self.value_head = torch.nn.Linear(policy.width, 1)
        # Random values would drown the rewards of the first updates.
        for parameter in self.value_head.parameters():
            torch.nn.init.zeros_(parameter)

    def forward(self, histories: Sequence[Sequence[int]], plans: torch.Tensor) -> tuple[Scores, torch.Tensor]:
        scores = self.policy(histories, plans)
        # At unit length, one rate for the head suits every model.
        return scores, self.value_head(functional.normalize(scores.state, dim=-1)).squeeze(-1)


class _Trainer:
    """Every worker holds the whole batch, so advantages and minibatches do not depend on how many there are."""

    def __init__(self, job: PpoJob, worker: "Worker | Solo", learner: Callable[..., "Learner | SoloLearner"]) -> None:
        self._ppo, self._seed, self._worker = job.ppo, job.seed, worker
        self.policy = load_planner(job.start.on_disk())
        model = _ActorCritic(self.policy).eval()
        tuned, rate = list(self.policy.tuned_parameters().values()), job.ppo.learning_rate
        groups = relative_rates(tuned, rate) if self.policy.relative_rates else [{"params": tuned, "lr": rate}]
        groups.append({"params": list(model.value_head.parameters()), "lr": job.ppo.value_learning_rate})
        self.learner = learner(model, groups)
        self._reference = load_planner(job.start.on_disk()).requires_grad_(False).to(self.learner.device)

    def collect(
        self, play: Play | None, history: Sequence[Mapping[str, float]]
    ) -> tuple[list[Sequence[Step]], dict[str, float]]:
        """What the first worker, which alone has `play`, got with the current weights."""
        weights = self.learner.weights_of(self.policy)
        played: Any = None
        try:
            played = play(weights, history) if play else None
        except UserError as error:
            played = error
        if isinstance(played := self._worker.gather(played)[0], UserError):
            # A budget or a server has stopped the run. The updates so far were paid for.
            self.learner.checkpoint(history)
            raise played
        trajectories, reported = played
        return [trajectory for trajectory in trajectories if trajectory], _finite(reported)

    def update(self, trajectories: Sequence[Sequence[Step]], version: int, pace: float) -> dict[str, float]:
        steps = [step for trajectory in trajectories for step in trajectory]
        counts: dict[str, float] = {"episodes": len(trajectories), "samples": len(steps)}
        if not steps:
            return counts
        check_steps(steps, self.policy.layout, version)
        turns = self._encode(steps)
        before = self.learner.measure(turns, self._assess, self._ppo.batch_size)
        targets = targets_for(trajectories, before["value"], before["reference_log_prob"], self._ppo)
        if self._ppo.shuffled:
            targets = random_for(self._seed, "shuffled", version).sample(targets, len(targets))
        return {
            **counts,
            "reward": sum(step.reward for step in steps) / len(trajectories),
            "kl": fmean(before["kl"]),
            "entropy": fmean(before["entropy"]),
            "explained_variance": explained_variance(before["value"], [target.value for target in targets]),
            "first_ratio_error": max(before["ratio_error"]),
            **self._optimise(list(zip(turns, targets, strict=True)), version, pace),
        }

    def _optimise(self, samples: Sequence[tuple[_Turn, Target]], version: int, pace: float) -> dict[str, float]:
        # Of even size: a last minibatch of one or two turns would get a full step of Adam.
        count = math.ceil(len(samples) / self._ppo.batch_size)
        means = []
        for epoch in range(self._ppo.epochs):
            order = random_for(self._seed, "minibatches", version, epoch).sample(samples, len(samples))
            means += [self.learner.step(order[first::count], self._losses, pace) for first in range(count)]
        return {name: fmean(mean[name] for mean in means) for name in means[0]}

    def _encode(self, steps: Sequence[Step]) -> list[_Turn]:
        strategies = self.policy.layout.strategies
        return [
            _Turn(tokens, [strategies.index(strategy) for strategy in step.plan.strategies], step.plan.logprob)
            for tokens, step in zip(self.policy.tokenize([step.history for step in steps]), steps, strict=True)
        ]

    def _assess(self, turns: Sequence[_Turn]) -> Figures:
        scores, values, ratios = self._run(turns)
        plans = self._tensor([turn.plan for turn in turns])
        reference = self._reference([turn.tokens for turn in turns], plans)
        return {
            "value": values,
            "reference_log_prob": reference.of(plans).sum(1),
            "kl": kl_divergence(scores.log_probs, reference.log_probs),
            "entropy": entropy(scores.log_probs),
            "ratio_error": (ratios - 1).abs(),
        }

    def _losses(self, samples: Sequence[tuple[_Turn, Target]]) -> Figures:
        ppo = self._ppo
        scores, values, ratios = self._run([turn for turn, _ in samples])
        advantages, returns = self._tensor([target for _, target in samples]).T
        policy_loss = clipped_loss(ratios, advantages, ppo.clip)
        value_loss = (values - returns).square()
        return {
            "loss": policy_loss + ppo.value_weight * value_loss - ppo.entropy_weight * entropy(scores.log_probs),
            "value_loss": value_loss,
            "clip_fraction": ((ratios - 1).abs() > ppo.clip).float(),
        }

    def _run(self, turns: Sequence[_Turn]) -> tuple[Scores, torch.Tensor, torch.Tensor]:
        """The scores, the values, and the ratio of each plan's probability now to that when it was played."""
        plans = self._tensor([turn.plan for turn in turns])
        scores, values = self.learner.engine([turn.tokens for turn in turns], plans)
        return scores, values, (scores.of(plans).sum(1) - self._tensor([turn.log_prob for turn in turns])).exp()

    def _tensor(self, rows: Sequence[Any]) -> torch.Tensor:
        return torch.tensor(rows, device=self.learner.device)


def _finite(figures: Mapping[str, float]) -> dict[str, float]:
    """A mean over no episodes is NaN, which JSON cannot hold."""
    return {name: float(value) for name, value in figures.items() if math.isfinite(value)}
