"""PPO on the planner, as it runs on each worker. A turn is one action, with its whole plan's log-probability."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from io import BytesIO
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.nn import functional

from negotiation.core.errors import UserError
from negotiation.core.protocols import Step
from negotiation.core.seeds import random_for
from negotiation.game.planner import Choices
from negotiation.game.rows import Array
from negotiation.methods.prodsp.experience import NO_SPREAD, Experience, targets_for
from negotiation.methods.prodsp.games import Validation
from negotiation.methods.prodsp.networks import load_planner
from negotiation.methods.prodsp.networks.network import PlannerNetwork, Scores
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

_ENOUGH_FOR_FIGURES = 256


def train(job: PpoJob, worker: "Worker") -> dict[str, Any]:
    from negotiation.stages.training.learner import Learner

    return _Ppo(job, worker, partial(Learner, worker=worker)).run(worker.run.saved, worker.run.storage / "best.npz")


def train_here(job: PpoJob, folder: Path, cores: int = 1) -> dict[str, Any]:
    """Trains in this process. Its steps may use the `cores` on which actors play between them."""
    threads = torch.get_num_threads()
    with Solo() as alone:
        torch.set_num_threads(min(threads, cores))
        alone.callback(torch.set_num_threads, threads)
        return _Ppo(job, alone, SoloLearner).run(folder, None)


class _Ppo:
    """The training loop. Every worker holds the whole batch, so its steps do not depend on how many there are."""

    def __init__(self, job: PpoJob, worker: "Worker | Solo", learner: Callable[..., "Learner | SoloLearner"]) -> None:
        self._job, self._ppo, self._worker = job, job.ppo, worker
        self._policy = self._start()
        model = _ActorCritic(self._policy).eval()
        tuned, rate = list(self._policy.tuned_parameters().values()), job.ppo.learning_rate
        groups = relative_rates(tuned, rate) if self._policy.relative_rates else [{"params": tuned, "lr": rate}]
        if model.value_head:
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
        if validation and worker.rank == 0 and (se := validation(load_planner(job.start.on_disk()))):
            best = _Best(se, start, kept, validation)
        worker.show(job.label, "updates", len(history), updates, history)
        with job.rollouts() if worker.rank == 0 else nullcontext() as play:
            for version in range(len(history), updates):
                played, reported = self._collect(play, weights, history)
                pace = 1 - version / updates if job.decays else 1.0
                history.append({**reported, "step": version + 1, **self._update(played, version, pace)})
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
    ) -> tuple[Experience | None, dict[str, float]]:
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
        turns, reported = played
        # A mean over no episodes is NaN, which JSON cannot hold.
        finite = {name: float(value) for name, value in reported.items() if math.isfinite(value)}
        return turns if isinstance(turns, Experience) else experience_of(turns, self._policy, len(history)), finite

    def _update(self, played: Experience | None, version: int, pace: float) -> dict[str, float]:
        if played is None:
            return {"episodes": 0, "samples": 0}
        ppo, seed, choices, turns = self._ppo, self._job.seed, played.choices, range(len(played.step))
        # Where the planner has valued its turns already, some of them are enough for the figures.
        needs_all = choices.values is None or ppo.kl_weight
        assessed = turns if needs_all else turns[:: math.ceil(len(turns) / _ENOUGH_FOR_FIGURES)]
        before = self._learner.measure(assessed, partial(self._assess, choices), ppo.batch_size)
        values = np.array(before["value"] if needs_all else choices.values, float)
        reference = np.array(before["reference_log_prob"] if needs_all else choices.log_probs)
        targets = np.stack(targets_for(played, values, reference, ppo), 1)
        fit = explained_variance(values, targets[:, 1])
        if ppo.shuffled:
            targets = targets[random_for(seed, "shuffled", version).sample(turns, len(turns))]
        # Minibatches of even size: a last one of one or two turns would get a full step of Adam.
        count, losses, means = math.ceil(len(turns) / ppo.batch_size), partial(self._losses, choices, targets, pace), []
        for epoch in range(ppo.epochs):
            order = random_for(seed, "minibatches", version, epoch).sample(turns, len(turns))
            means += [self._learner.step(order[first::count], losses, pace) for first in range(count)]
        episodes = int((played.step == 0).sum())
        return {
            "episodes": episodes,
            "samples": len(turns),
            "reward": float(played.rewards.sum()) / episodes,
            "kl": fmean(before["kl"]),
            "entropy": fmean(before["entropy"]),
            "explained_variance": fit,
            "first_ratio_error": max(before["ratio_error"]),
            **{name: fmean(mean[name] for mean in means) for name in means[0]},
        }

    def _assess(self, choices: Choices, turns: Sequence[int]) -> Figures:
        scores, values, ratios = self._scored(choices, places := np.array(turns))
        reference = self._reference(choices.inputs[places], plans := self._tensor(choices.plans[places]))
        return {
            "value": values,
            "reference_log_prob": reference.of(plans).sum(1),
            "kl": kl_divergence(scores.log_probs, reference.log_probs),
            "entropy": entropy(scores.log_probs),
            "ratio_error": (ratios - 1).abs(),
        }

    def _losses(self, choices: Choices, targets: Array, pace: float, turns: Sequence[int]) -> Figures:
        ppo = self._ppo
        scores, values, ratios = self._scored(choices, places := np.array(turns))
        advantages, returns = self._tensor(targets[places]).float().T
        policy_loss, value_loss = clipped_loss(ratios, advantages, ppo.clip), (values - returns).square()
        return {
            "loss": policy_loss + ppo.value_weight * value_loss - pace * ppo.entropy_weight * entropy(scores.log_probs),
            "value_loss": value_loss,
            "clip_fraction": ((ratios - 1).abs() > ppo.clip).float(),
        }

    def _scored(self, choices: Choices, turns: Array) -> tuple[Scores, torch.Tensor, torch.Tensor]:
        """The scores, the values, and the ratio of each plan's probability now to that when it was played."""
        plans = self._tensor(choices.plans[turns])
        scores, values = self._learner.engine(choices.inputs[turns], plans)
        return scores, values, (scores.of(plans).sum(1) - self._tensor(choices.log_probs[turns]).float()).exp()

    def _tensor(self, rows: Array) -> torch.Tensor:
        return torch.as_tensor(rows, device=self._learner.device)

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
        self.value_head = None if policy.has_a_critic else torch.nn.Linear(policy.width, 1)
        # Random values would drown the rewards of the first updates.
        for parameter in self.value_head.parameters() if self.value_head else ():
            torch.nn.init.zeros_(parameter)

    def forward(self, histories: Array, plans: torch.Tensor) -> tuple[Scores, torch.Tensor]:
        scores = self.policy(histories, plans)
        if self.value_head is None:
            return scores, scores.state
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


def experience_of(dialogues: Sequence[Sequence[Step]], network: PlannerNetwork, version: int) -> Experience | None:
    """The steps of some dialogues as arrays. The current weights must have drawn them, or the ratios would be wrong."""
    if not (steps := [step for own in dialogues for step in own]):
        return None
    for step in steps:
        if step.plan.version != version:
            raise ValueError(
                f"A plan was drawn by version {step.plan.version} of the planner, and PPO is at {version}."
            )
        if not math.isfinite(step.reward):
            raise ValueError(f"A turn's reward is {step.reward}.")
    case, number = np.array([(place, each) for place, own in enumerate(dialogues) for each in range(len(own))]).T
    return Experience(network.choices_of(steps), np.array([step.reward for step in steps]), case, 0 * case, number)


def clipped_loss(ratios: torch.Tensor, advantages: torch.Tensor, clip: float) -> torch.Tensor:
    """Each turn's loss, from the ratio of its plan's probability now to that when it was played."""
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


def entropy(log_probs: torch.Tensor) -> torch.Tensor:
    """The entropy summed over each plan's places. Over sampled plans, that averages the entropy of whole plans."""
    return -(log_probs.exp() * log_probs).sum((-2, -1))


def kl_divergence(log_probs: torch.Tensor, reference: torch.Tensor) -> torch.Tensor:
    """The divergence from the reference, summed over each plan's places like `entropy`."""
    return (log_probs.exp() * (log_probs - reference)).sum((-2, -1))


def explained_variance(values: Array, returns: Array) -> float:
    """1 for a perfect value head and 0 for a constant one. Also 0 when the returns leave nothing to explain."""
    total = float(np.var(returns))
    return 1 - float(np.var(np.subtract(returns, values))) / total if total >= NO_SPREAD else 0.0
