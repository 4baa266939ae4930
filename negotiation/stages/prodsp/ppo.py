"""Improving a supervised planner against the counterpart: by PPO, or for the baselines by REINFORCE."""

from collections import Counter
from typing import Any

from negotiation.agents.catalogue import design_of
from negotiation.config import TrainSettings
from negotiation.dialogue import Dialogue
from negotiation.errors import UserError
from negotiation.runtime.progress import say
from negotiation.runtime.resources import require_resources, supply
from negotiation.runtime.storage import Place
from negotiation.runtime.weights import identity_of
from negotiation.search.roots import agent_turns, as_dialogue, is_closed
from negotiation.seeds import digest, random_for
from negotiation.stages.checks import checked
from negotiation.stages.context import Run
from negotiation.stages.counterpart import counterpart_fingerprint, counterpart_roles
from negotiation.stages.data import stable_order
from negotiation.stages.endpoints import hosting_for, serving
from negotiation.stages.models import estimators_in_use, model_fingerprint, model_of, steering_in_use, weights_of
from negotiation.stages.prodsp.methods import PRODSP, TRIP, Method
from negotiation.stages.prodsp.rollout_job import RolloutJob, reward_of
from negotiation.stages.prodsp.rollouts import PoolRollouts
from negotiation.stages.tuning import tune_once


def rollout_roles(run: Run, method: Method) -> list[str]:
    reward = reward_of(run.settings, method)
    roles = ["reference", *(counterpart_roles(run) if reward.simulator else [])]
    return roles + ["feedback"] * reward.feedback + ["adviser"] * (method == TRIP)


def rollout_starts(run: Run, method: Method) -> list[tuple[Dialogue, str | None]]:
    """The scenarios' openings or, where the reward needs a human's reply or has no simulator, the corpus's states."""
    task, data, settings, reward = run.task, run.training_data, run.settings, reward_of(run.settings, method)
    if unknown := sorted(set(reward.weights) - set(task.feedback)):
        raise UserError(f"reward.weights: there is no aspect {unknown[0]!r}. They are {', '.join(task.feedback)}.")
    if reward.simulator and not reward.rouge_weight:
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


def _fingerprint(run: Run, method: Method) -> dict[str, Any]:
    own = (
        ["ppo", "reward"]
        if method == PRODSP
        else ["ppo.updates", "ppo.episodes", "ppo.batch_size", "ppo.shuffled", "encoder.reinforce_rate"]
    )
    fingerprint = run.setting_values("seed", "warmup.source", *own, "generation", "votes")
    fingerprint |= counterpart_fingerprint(run) | model_fingerprint(run, rollout_roles(run, method))
    prompts = [*design_of(method.agent, run.settings).prompts, "observer", "options", "quality"]
    return fingerprint | run.task.wording(prompts, ["max_turns", "quality", "feedback"])


def ppo_identity(run: Run, method: Method) -> object:
    return _fingerprint(run, method), len(rollout_starts(run, method))


def improve_planner(run: Run, method: Method) -> None:
    settings, start = run.settings, run.folder.place(method.start.output)

    def tune(out: Place, work: Place) -> dict[str, Any]:
        from negotiation.training.planner.launch import train_ppo

        roles = rollout_roles(run, method)
        with serving(run, roles) as endpoints:
            choosers = [role for role in ("judge", "feedback") if role in endpoints]
            abilities = estimators_in_use(endpoints, choosers) | steering_in_use(endpoints, "reference")
            if "judge" in endpoints:
                run.folder.record(method.stage, judge_check=checked(run, endpoints, "judge"))
            rollouts = PoolRollouts(
                RolloutJob(run.task, settings, start, method), endpoints, rollout_starts(run, method)
            )
            # A checkpoint is resumed only under the estimators that made it.
            own, train = work / digest(abilities), _beside_the_engine(run, roles)
            label = "PPO" if method == PRODSP else f"REINFORCE, {method.agent}"
            return train_ppo(start, rollouts, out, own, method.settings(settings), train, settings.seed, label)

    inputs = digest(identity_of(str(start)), weights_of(model_of(run, "reference")))
    after = ["warmup", method.start.stage]
    trained = tune_once(run, method.stage, method.output, _fingerprint(run, method), tune, inputs, after)
    say(f"{'Trained' if trained else 'Already trained'} on played dialogues: {run.folder.name}/{method.output}")


def _beside_the_engine(run: Run, roles: list[str]) -> TrainSettings:
    """Trainer, engine and actors all run at once. A planner is small, and leaves scarce GPUs to the engine."""
    from negotiation.training.ray_train import training_demand

    train, engine = run.settings.train, hosting_for(run, {role: model_of(run, role) for role in roles}).demand
    if train.device == "auto" and supply().get("GPU", 0) < engine["GPU"] + train.workers:
        train = train.model_copy(update={"device": "cpu"})
    require_resources("Training with its rollouts", Counter(engine) + Counter(training_demand(train)) + Counter(CPU=1))
    return train
