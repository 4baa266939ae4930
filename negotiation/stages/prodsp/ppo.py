"""PPO on the supervised planner, against the counterpart."""

from pathlib import Path
from typing import Any

from negotiation.config import ModelSettings
from negotiation.dialogue import Dialogue
from negotiation.errors import UserError
from negotiation.runtime.progress import say
from negotiation.search.roots import agent_turns, as_dialogue, is_closed
from negotiation.seeds import digest, random_for
from negotiation.stages.checks import checked
from negotiation.stages.context import Run
from negotiation.stages.counterpart import counterpart_fingerprint, counterpart_roles
from negotiation.stages.data import stable_order
from negotiation.stages.models import (
    estimators_in_use,
    model_fingerprint,
    model_of,
    serving,
    steering_in_use,
    weights_of,
)
from negotiation.stages.prodsp.rollout_job import RolloutJob
from negotiation.stages.prodsp.rollouts import PoolRollouts
from negotiation.stages.tuning import tune_once


def rollout_roles(run: Run) -> list[str]:
    reward = run.settings.reward
    return ["reference", *(counterpart_roles(run) if reward.simulator else []), *["feedback"] * reward.feedback]


def rollout_starts(run: Run) -> list[tuple[Dialogue, str | None]]:
    """The scenarios' openings or, where the reward needs a human's reply or has no simulator, the corpus's states."""
    task, data, settings = run.task, run.training_data, run.settings
    if unknown := sorted(set(settings.reward.weights) - set(task.feedback)):
        raise UserError(f"reward.weights: there is no aspect {unknown[0]!r}. They are {', '.join(task.feedback)}.")
    if settings.reward.simulator and not settings.reward.rouge_weight:
        return [(task.opening(scenario), None) for scenario in stable_order(data.scenarios, settings.seed)]
    states: list[tuple[Dialogue, str | None]] = [
        (before, said.text)
        for record in sorted(data.records, key=lambda record: record.id)
        for before, said in agent_turns(task, as_dialogue(task, record))
        if said and not is_closed(task, before)
    ]
    if not states:
        raise UserError(f"reward.rouge_weight and reward.simulator=false need dialogues, and {data.source} has none.")
    return random_for(settings.seed, "starts").sample(states, len(states))


def ppo_fingerprint(run: Run) -> dict[str, Any]:
    fingerprint = run.setting_values("seed", "warmup.source", "ppo", "reward", "generation", "votes")
    fingerprint |= counterpart_fingerprint(run) | model_fingerprint(run, rollout_roles(run))
    prompts = ["policy", "plan", "strategy_request", "observer", "options", "quality"]
    return fingerprint | run.task.wording(prompts, ["max_turns", "quality", "feedback"])


def improve_planner(run: Run) -> None:
    settings, start = run.settings, run.folder.path / "planner-supervised"

    def tune(out: Path, work: Path) -> dict[str, Any]:
        from negotiation.training.planner.launch import train_ppo

        with serving(run, rollout_roles(run)) as endpoints:
            choosers = [role for role in ("judge", "feedback") if role in endpoints]
            abilities = estimators_in_use(endpoints, choosers) | steering_in_use(endpoints, "reference")
            if "judge" in endpoints:
                run.folder.record("ppo", judge_check=checked(run, endpoints, "judge"))
            rollouts = PoolRollouts(RolloutJob(run.task, settings, start), endpoints, rollout_starts(run))
            # A checkpoint is resumed only under the estimators that made it.
            return train_ppo(
                start, rollouts, out, work / digest(abilities), settings.ppo, settings.train, settings.seed
            )

    inputs = digest(weights_of(ModelSettings(name=str(start))), weights_of(model_of(run, "reference")))
    trained = tune_once(run, "ppo", "planner", ppo_fingerprint(run), tune, inputs, after=["warmup", "planner"])
    say(f"{'Trained' if trained else 'Already trained'} with PPO: {run.folder.name}/planner")
