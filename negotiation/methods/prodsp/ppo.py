"""PPO on the planner, as it runs on each worker. A turn is one action, with its whole plan's log-probability."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from io import BytesIO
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
from negotiation.methods.prodsp.games import Validation
from negotiation.methods.prodsp.networks import load_planner
from negotiation.methods.prodsp.networks.network import Layout, PlannerNetwork, Scores
from negotiation.methods.prodsp.networks.storage import load_network, save_planner
from negotiation.methods.prodsp.ppo_job import PpoJob, is_validated
from negotiation.methods.prodsp.rollouts import History, Play
from negotiation.methods.prodsp.solo import Solo, SoloLearner
from negotiation.runtime.store.storage import Place, handed_over
from negotiation.stages.participants import planner_in, updates_in
from negotiation.stages.training.tunable import Figures, Weights, relative_rates

if TYPE_CHECKING:
    from negotiation.stages.training.learner import Learner
    from negotiation.stages.training.worker import Worker

_NO_SPREAD = 1e-8


def train(job: PpoJob, worker: "Worker") -> dict[str, Any]:
    from negotiation.stages.training.learner import Learner

    return _Ppo(job, worker, partial(Learner, worker=worker)).run(worker.run.saved, worker.run.storage / "best.npz")


def train_here(job: PpoJob, folder: Path) -> dict[str, Any]:
    threads = torch.get_num_threads()
    with Solo() as alone:
        # On tensors this small, threads only wait for each other.
        torch.set_num_threads(1)
        alone.callback(torch.set_num_threads, threads)
        return _Ppo(job, alone, SoloLearner).run(folder, None)


class _Turn(NamedTuple):
    tokens: list[int]
    plan: list[int]
    log_prob: float


class Target(NamedTuple):
    advantage: float
    value: float


class _Ppo:
    """The training loop. Every worker holds the whole batch, so its steps do not depend on how many there are."""

    def __init__(self, job: PpoJob, worker: "Worker | Solo", learner: Callable[..., "Learner | SoloLearner"]) -> None:
        self._job, self._ppo, self._worker = job, job.ppo, worker
        self._policy = self._start()
        model = _ActorCritic(self._policy).eval()
        tuned, rate = list(self._policy.tuned_parameters().values()), job.ppo.learning_rate
        groups = relative_rates(tuned, rate) if self._policy.relative_rates else [{"params": tuned, "lr": rate}]
        groups.append({"params": list(model.value_head.parameters()), "lr": job.ppo.value_learning_rate})
        self._learner = learner(model, groups)
        self._reference = self._start().requires_grad_(False).to(self._learner.device)

    def run(self, folder: Path, kept: Place | None) -> dict[str, Any]:
        """Makes the updates that are left, and saves in `folder` the best weights or, without validation, the last."""
        job, worker, updates = self._job, self._worker, self._ppo.updates
        # Every worker takes part in gathering the weights, and only the first gets them.
        start, history = self._learner.weights_of(self._policy), self._learner.resume()
        self._publish(weights := self._learner.weights_of(self._policy), len(history))
        validation, best = job.validation, None
        if validation and worker.rank == 0 and (se := validation(self._start())):
            best = _Best(se, start, kept, validation)
        worker.show(job.label, "updates", len(history), updates, history)
        with job.rollouts() if worker.rank == 0 else nullcontext() as play:
            for version in range(len(history), updates):
                trajectories, reported = self._collect(play, weights, history)
                pace = 1 - version / updates if validation else 1.0
                history.append({**reported, "step": version + 1, **self._update(trajectories, version, pace)})
                self._publish(weights := self._learner.weights_of(self._policy), len(history))
                if best and is_validated(len(history), updates):
                    history[-1][f"validation_{best.measure}"] = best.consider(weights, len(history))
                worker.show(job.label, "updates", len(history), updates, history)
                if len(history) < updates:
                    self._learner.checkpoint_if_due(history)
        if worker.rank == 0:
            self._save(best.weights if best else weights, folder)
        return {"steps": len(history), "history": history} | ({"validation": best.summary} if best else {})

    def _collect(
        self, play: Play | None, weights: Weights, history: History
    ) -> tuple[list[Sequence[Step]], dict[str, float]]:
        """Plays an update's episodes on the first worker, which alone has `play`, and gives them to every worker."""
        played: Any = None
        try:
            played = play(weights, history) if play else None
        except UserError as error:
            played = error
        if isinstance(played := self._worker.gather(played)[0], UserError):
            # A budget or a server has stopped the run. The updates so far were paid for.
            self._learner.checkpoint(history)
            raise played
        trajectories, reported = played
        # A mean over no episodes is NaN, which JSON cannot hold.
        finite = {name: float(value) for name, value in reported.items() if math.isfinite(value)}
        return list(filter(None, trajectories)), finite

    def _update(self, trajectories: Sequence[Sequence[Step]], version: int, pace: float) -> dict[str, float]:
        ppo, seed, layout = self._ppo, self._job.seed, self._policy.layout
        steps = [step for trajectory in trajectories for step in trajectory]
        counts: dict[str, float] = {"episodes": len(trajectories), "samples": len(steps)}
        if not steps:
            return counts
        check_steps(steps, layout, version)
        turns = [
            _Turn(tokens, [layout.strategies.index(strategy) for strategy in step.plan.strategies], step.plan.logprob)
            for tokens, step in zip(self._policy.tokenize([step.history for step in steps]), steps, strict=True)
        ]
        before = self._learner.measure(turns, self._assess, ppo.batch_size)
        targets = targets_for(trajectories, before["value"], before["reference_log_prob"], ppo)
        if ppo.shuffled:
            targets = random_for(seed, "shuffled", version).sample(targets, len(targets))
        # Minibatches of even size: a last one of one or two turns would get a full step of Adam.
        samples, count, means = list(zip(turns, targets, strict=True)), math.ceil(len(turns) / ppo.batch_size), []
        for epoch in range(ppo.epochs):
            order = random_for(seed, "minibatches", version, epoch).sample(samples, len(samples))
            means += [self._learner.step(order[first::count], self._losses, pace) for first in range(count)]
        return {
            **counts,
            "reward": sum(step.reward for step in steps) / len(trajectories),
            "kl": fmean(before["kl"]),
            "entropy": fmean(before["entropy"]),
            "explained_variance": explained_variance(before["value"], [target.value for target in targets]),
            "first_ratio_error": max(before["ratio_error"]),
            **{name: fmean(mean[name] for mean in means) for name in means[0]},
        }

    def _assess(self, turns: Sequence[_Turn]) -> Figures:
        scores, values, ratios = self._scored(turns)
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
        scores, values, ratios = self._scored([turn for turn, _ in samples])
        advantages, returns = self._tensor([target for _, target in samples]).T
        policy_loss = clipped_loss(ratios, advantages, ppo.clip)
        value_loss = (values - returns).square()
        return {
            "loss": policy_loss + ppo.value_weight * value_loss - ppo.entropy_weight * entropy(scores.log_probs),
            "value_loss": value_loss,
            "clip_fraction": ((ratios - 1).abs() > ppo.clip).float(),
        }

    def _scored(self, turns: Sequence[_Turn]) -> tuple[Scores, torch.Tensor, torch.Tensor]:
        """The scores, the values, and the ratio of each plan's probability now to that when it was played."""
        plans = self._tensor([turn.plan for turn in turns])
        scores, values = self._learner.engine([turn.tokens for turn in turns], plans)
        return scores, values, (scores.of(plans).sum(1) - self._tensor([turn.log_prob for turn in turns])).exp()

    def _tensor(self, rows: Sequence[Any]) -> torch.Tensor:
        return torch.tensor(rows, device=self._learner.device)

    def _publish(self, weights: Weights, version: int) -> None:
        """In self-play, gives an update's weights to the opponents that play with them."""
        job = self._job
        if job.meets_itself and weights:
            planner_in(load_planner, job.start, True).load_weights(weights, version)
        if job.earlier and weights:
            # A run that was stopped may have got further than the checkpoint that it resumes from.
            for stale in (number for number in updates_in(job.earlier) if number >= version):
                (job.earlier / str(stale)).delete()
            if is_validated(version, job.ppo.updates):
                job.earlier.fs.create_dir(job.earlier.path)
                with handed_over(job.earlier / str(version)) as folder:
                    self._save(weights, folder)

    def _start(self) -> PlannerNetwork:
        return load_network(self._job.start.on_disk())

    def _save(self, weights: Weights, folder: Path) -> None:
        # A fresh copy is in float32 and whole, whatever DeepSpeed has made of the policy.
        (copy := self._start()).load_weights(weights)
        save_planner(copy, folder)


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


class _Best:
    """The weights that have done best in validation, perhaps the untrained ones. They are `kept` for a resumed run."""

    def __init__(self, se: Callable[[Weights], float], start: Weights, kept: Place | None, cases: Validation) -> None:
        self._se, self._kept, self._untrained = se, kept, start if cases.meets_itself else None
        self.weights, self.step, self.measure = start, 0, cases.measure
        self.se = self.start = se(start)
        if kept and kept.exists():
            stored = dict(np.load(BytesIO(kept.read())))
            self.step, self.se, self.weights = int(stored.pop("step")), float(stored.pop("se")), stored

    def consider(self, weights: Weights, step: int) -> float:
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
    def summary(self) -> dict[str, Any]:
        return {"start": self.start, "kept": self.se, "step": self.step, "measure": self.measure}


def check_steps(steps: Sequence[Step], layout: Layout, version: int) -> None:
    """Raises unless the current weights drew every plan, since the ratios are right for no others."""
    for step in steps:
        plan = step.plan
        if plan.version != version:
            raise ValueError(f"A plan was drawn by version {plan.version} of the planner, and PPO is at {version}.")
        if len(plan.strategies) != layout.lookahead or not set(plan.strategies) <= set(layout.strategies):
            raise ValueError(f"The planner cannot have drawn the plan {plan.strategies}.")
        if not math.isfinite(step.reward):
            raise ValueError(f"A turn's reward is {step.reward}.")


def targets_for(
    trajectories: Sequence[Sequence[Step]], values: Sequence[float], reference: Sequence[float], ppo: PpoSettings
) -> list[Target]:
    """Each turn's advantage and return. `values` and the `reference`'s log-probabilities are by turn, end to end."""
    advantages: list[float] = []
    for trajectory in trajectories:
        turns = slice(len(advantages), len(advantages) + len(trajectory))
        # Over the planner's own samples, the penalty averages `kl_weight` times its KL divergence from the reference.
        rewards = [
            step.reward - ppo.kl_weight * (step.plan.logprob - log_prob)
            for step, log_prob in zip(trajectory, reference[turns], strict=True)
        ]
        advantages += gae(rewards, values[turns], ppo.discount, ppo.gae_lambda)
    # Over the whole batch: within one dialogue, normalising would erase its outcome.
    mean, spread = float(np.mean(advantages)), float(np.std(advantages)) + _NO_SPREAD
    return [Target((each - mean) / spread, value + each) for each, value in zip(advantages, values, strict=True)]


def gae(rewards: Sequence[float], values: Sequence[float], discount: float, gae_lambda: float) -> list[float]:
    """Generalised advantage estimates for one whole dialogue: nothing follows its last turn."""
    advantages = []
    advantage = next_value = 0.0
    for reward, value in zip(reversed(rewards), reversed(values), strict=True):
        advantage = reward + discount * next_value - value + discount * gae_lambda * advantage
        advantages.append(advantage)
        next_value = value
    return advantages[::-1]


def clipped_loss(ratios: torch.Tensor, advantages: torch.Tensor, clip: float) -> torch.Tensor:
    """Each turn's loss, from the ratio of its plan's probability now to that when it was played."""
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


def entropy(log_probs: torch.Tensor) -> torch.Tensor:
    """The entropy summed over each plan's places. Over sampled plans, that averages the entropy of whole plans."""
    return -(log_probs.exp() * log_probs).sum((-2, -1))


def kl_divergence(log_probs: torch.Tensor, reference: torch.Tensor) -> torch.Tensor:
    """The divergence from the reference, summed over each plan's places like `entropy`."""
    return (log_probs.exp() * (log_probs - reference)).sum((-2, -1))


def explained_variance(values: Sequence[float], returns: Sequence[float]) -> float:
    """1 for a perfect value head and 0 for a constant one. Also 0 when the returns leave nothing to explain."""
    total = float(np.var(returns))
    return 1 - float(np.var(np.subtract(returns, values))) / total if total >= _NO_SPREAD else 0.0
