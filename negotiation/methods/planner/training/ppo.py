"""PPO on the planner, as it runs on each worker."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch.nn import functional

from negotiation.core.errors import UserError
from negotiation.core.protocols import Step
from negotiation.core.seeds import random_for
from negotiation.engines.planners.network import PlannerNetwork, Scores
from negotiation.engines.planners.storage import load_planner
from negotiation.methods.planner.training.experience import Target, check_steps, targets_for
from negotiation.methods.planner.training.jobs import Play, PpoJob
from negotiation.methods.planner.training.learner import Figures, Learner, relative_rates
from negotiation.methods.planner.training.objective import clipped_loss, entropy, explained_variance, kl_divergence
from negotiation.training.worker import Worker


class _Turn(NamedTuple):
    tokens: list[int]
    plan: list[int]
    log_prob: float


def train(job: PpoJob, worker: Worker) -> dict[str, Any]:
    trainer = _Trainer(job, worker)
    history = trainer.learner.resume()
    worker.show(job.label, "updates", len(history), job.ppo.updates)
    with job.rollouts() if worker.rank == 0 else nullcontext() as play:
        for version in range(len(history), job.ppo.updates):
            trajectories, reported = trainer.collect(play, history)
            history.append({**reported, "step": version + 1, **trainer.update(trajectories, version)})
            worker.show(job.label, "updates", len(history), job.ppo.updates)
            if len(history) < job.ppo.updates:
                trainer.learner.checkpoint_if_due(history)
    trainer.learner.save(trainer.policy, partial(load_planner, job.start.on_disk()))
    return {"steps": len(history), "history": history}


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

    def __init__(self, job: PpoJob, worker: Worker) -> None:
        self._ppo, self._seed, self._worker = job.ppo, job.seed, worker
        self.policy = load_planner(job.start.on_disk())
        model = _ActorCritic(self.policy).eval()
        groups = relative_rates(self.policy.tuned_parameters().values(), job.ppo.learning_rate)
        groups.append({"params": list(model.value_head.parameters()), "lr": job.ppo.value_learning_rate})
        self.learner = Learner(model, groups, worker)
        self._reference = load_planner(job.start.on_disk()).requires_grad_(False).to(self.learner.engine.device)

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

    def update(self, trajectories: Sequence[Sequence[Step]], version: int) -> dict[str, float]:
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
            **self._optimise(list(zip(turns, targets, strict=True)), version),
        }

    def _optimise(self, samples: Sequence[tuple[_Turn, Target]], version: int) -> dict[str, float]:
        # Of even size: a last minibatch of one or two turns would get a full step of Adam.
        count = math.ceil(len(samples) / self._ppo.batch_size)
        means = []
        for epoch in range(self._ppo.epochs):
            order = random_for(self._seed, "minibatches", version, epoch).sample(samples, len(samples))
            means += [self.learner.step(order[first::count], self._losses) for first in range(count)]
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
        return torch.tensor(rows, device=self.learner.engine.device)


def _finite(figures: Mapping[str, float]) -> dict[str, float]:
    """A mean over no episodes is NaN, which JSON cannot hold."""
    return {name: float(value) for name, value in figures.items() if math.isfinite(value)}
