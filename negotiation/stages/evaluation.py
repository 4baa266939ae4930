"""Evaluation: every agent plays the same scenarios, personas and seeds."""

from collections.abc import Mapping
from typing import Any

from negotiation.agents.catalogue import AgentDesign
from negotiation.client.chat import Endpoint
from negotiation.config import ModelSettings
from negotiation.counterparts.personas import assigned_persona
from negotiation.errors import UserError
from negotiation.evaluation.protocol import evaluation_task
from negotiation.runtime.progress import Progress, say
from negotiation.runtime.shards import new_shard_name
from negotiation.runtime.tables import EPISODES, encoded
from negotiation.stages.checks import checked
from negotiation.stages.context import Run
from negotiation.stages.counterpart import counterpart_fingerprint, counterpart_roles
from negotiation.stages.data import stable_order
from negotiation.stages.episode_job import Case, EpisodeJob
from negotiation.stages.models import (
    estimators_in_use,
    is_tuned,
    model_fingerprint,
    model_of,
    names_a_policy,
    serving,
    steering_in_use,
    weights_of,
)
from negotiation.stages.prodsp.corpus import predict, score_predictions, unpredicted
from negotiation.stages.spread import spread


def episode_count(run: Run) -> int:
    return run.size(run.settings.eval.episodes, len(run.evaluation_data.scenarios))


def evaluation_roles(run: Run, agents: list[str]) -> list[str]:
    roles = [role for name in agents for role in run.designs[name].roles] + counterpart_roles(run)
    return list(dict.fromkeys(roles + ["judge"] * run.settings.eval.quality))


def protocol_fingerprint(run: Run) -> dict[str, Any]:
    """What all the agents of a run share. It is refused if it changes, so one table never mixes two protocols."""
    settings, task = run.settings, evaluation_task(run.settings)
    fingerprint = {"task": task.spec.name, "side": task.agent} | counterpart_fingerprint(run)
    fingerprint |= run.setting_values(
        "seed", "protocol", "eval.split", "eval.threshold", "eval.quality", "generation", "votes"
    )
    fingerprint |= {"eval.max_turns": task.max_turns, f"data.{settings.eval.split}": run.evaluation_data.content}
    if settings.eval.quality:
        fingerprint |= model_fingerprint(run, ["judge"]) | task.wording(["observer", "options", "quality"], ["quality"])
    return fingerprint | task.wording([])


def _begin_protocol(run: Run, estimators: Mapping[str, str] | None = None) -> None:
    run.folder.begin("eval", protocol_fingerprint(run) | dict(estimators or {}), ["episodes"])
    anchor = run.task.price.anchor if run.task.price else None
    source, counterpart = run.evaluation_data.source, run.task.counterpart
    run.folder.record("eval", episodes=episode_count(run), source=source, counterpart=counterpart, anchor=anchor)


def _require_own_training(run: Run, design: AgentDesign) -> None:
    """The folder's weights must be for this task and side, and a control must be the model that DPO started from."""
    made_for: dict[str, Any] = {"task": run.task.spec.name, "side": run.task.agent}
    if design.planner:
        run.folder.require_match("planner", made_for, ["planner-supervised"])
    if design.writer == "actor" or names_a_policy(run):
        return
    run.folder.require_match("warmup", made_for, ["warmup"])
    if design.writer == "reference" and not run.folder.has("warmup"):
        made_for["models.actor.name"] = weights_of(run.settings.models.of("actor"))
    run.folder.require_match("train", made_for, ["policy"])


def _begin_agent(run: Run, name: str, endpoints: Mapping[str, Endpoint] | None = None) -> None:
    design = run.designs[name]
    _require_own_training(run, design)
    fingerprint = {"reflexion.critics": design.critics} | run.setting_values("eval.guard_rewrites")
    fingerprint |= model_fingerprint(run, design.roles) | run.task.wording(design.prompts, ["critics"])
    if endpoints and design.prompt == "policy":
        fingerprint |= steering_in_use(endpoints, design.writer)
    if design.critics:
        fingerprint |= run.setting_values("reflexion.rounds")
        fingerprint |= estimators_in_use(endpoints, ["critic"]) if endpoints else {}
    after = {"actor": [], "reference": ["warmup"], "policy": [] if names_a_policy(run) else ["warmup", "train"]}
    weights, stages = weights_of(model_of(run, design.writer)), after[design.writer]
    if design.planner:
        if not run.folder.has(design.planner):
            raise UserError(f"{name} needs {run.folder.name}/{design.planner}. Run `negotiate train` with this agent.")
        stages = [*stages, "ppo" if design.planner == "planner" else "planner"]
        weights += f", {weights_of(ModelSettings(name=str(run.folder.path / design.planner)))}"
    run.folder.begin(f"eval/{name}", fingerprint, [f"episodes/{name}", f"corpus/{name}"], weights, stages)
    run.folder.record(f"eval/{name}", untuned=design.writer == "policy" and not is_tuned(run), writer=design.writer)


def play_episodes(run: Run) -> None:
    folder, settings, task = run.folder, run.settings, evaluation_task(run.settings)
    scenarios, count = stable_order(run.evaluation_data.scenarios, settings.seed), episode_count(run)
    _begin_protocol(run)
    done: set[tuple[str, int]] = set()
    for name in run.designs:
        _begin_agent(run, name)
        done |= {(name, row["index"]) for row in folder.shards(f"episodes/{name}").rows(["index"])}
    todo = [(name, index) for index in range(count) for name in run.designs if (name, index) not in done]
    folder.record_settings(settings.resolved())
    predictions = unpredicted(run)
    if not todo and not predictions:
        say(f"Already played: {count} episodes for each of {', '.join(run.designs)}.")
        return score_predictions(run)

    def case(name: str, index: int) -> Case:
        persona = assigned_persona(index, len(scenarios), settings.seed, held_out=settings.eval.split == "test")
        return Case(name, index, scenarios[index % len(scenarios)], persona)

    def save(rows: list[dict[str, Any]]) -> None:
        for name in {row["agent"] for row in rows}:
            own = [encoded(row) for row in rows if row["agent"] == name]
            folder.shards(f"episodes/{name}").write(new_shard_name(), own, EPISODES)

    playing = list(dict.fromkeys([name for name, _ in todo] + [turn.agent for turn in predictions]))
    with serving(run, evaluation_roles(run, playing)) as endpoints:
        _settle_judges(run, playing, endpoints)
        if todo:
            total, job = count * len(run.designs), EpisodeJob(task, settings, folder.path)
            progress = Progress("Evaluating", total, "episodes", done=total - len(todo))
            spread(job, (case(*each) for each in todo), endpoints, settings, save, progress)
        if predictions:
            predict(run, predictions, endpoints)
    score_predictions(run)


def _settle_judges(run: Run, playing: list[str], endpoints: Mapping[str, Endpoint]) -> None:
    """Record the estimators in use, and how the judge and each size of panel do on the known cases."""
    folder = run.folder
    if "judge" in endpoints:
        _begin_protocol(run, estimators_in_use(endpoints, ["judge"]))
    for name in playing:
        _begin_agent(run, name, endpoints)
    if "judge" in endpoints and "judge_check" not in folder.stages["eval"]:
        folder.record("eval", judge_check=checked(run, endpoints, "judge"))
    unchecked = [name for name in playing if "critic_check" not in folder.stages[f"eval/{name}"]]
    for critics in {run.designs[name].critics for name in unchecked} - {0}:
        result = checked(run, endpoints, "critic", critics)
        for name in unchecked:
            if run.designs[name].critics == critics:
                folder.record(f"eval/{name}", critic_check=result)
