"""metrics.json: the figures of a run, with the protocol and the warnings that belong beside them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from negotiation.core.episode import Episode, is_agents_failure
from negotiation.evaluation.comparison import compare
from negotiation.evaluation.metrics import metric_named
from negotiation.pipeline.evaluation.agent import AgentResult
from negotiation.pipeline.evaluation.stage import EvaluationResult
from negotiation.pipeline.evaluation.stored import read_episodes
from negotiation.report.leaderboard import exports
from negotiation.report.page import render_report
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.formats import FORMAT_VERSION
from negotiation.stage.base import Result
from negotiation.stage.checks import failure_of
from negotiation.stage.records import untold_warning
from negotiation.stage.tuning import validation_note

_FEW_EPISODES = 100


def publish(folder: RunFolder) -> dict[str, Any]:
    """Write the figures, the leaderboard and the report. Returns what metrics.json holds."""
    episodes = read_episodes(folder)
    metrics = metrics_of(folder, episodes)
    folder.write_json("metrics.json", metrics)
    for name, text in exports(metrics).items():
        folder.write_text(f"leaderboard/{name}", text)
    folder.write_text("report.html", render_report(folder, metrics, episodes))
    return metrics


def metrics_of(folder: RunFolder, episodes: Mapping[str, Sequence[Episode]]) -> dict[str, Any]:
    evaluation, agents = (
        EvaluationResult.of(folder, "eval"),
        {name: AgentResult.of(folder, f"eval/{name}") for name in episodes},
    )
    figures = compare(episodes, evaluation.episodes)
    return {
        "format_version": FORMAT_VERSION,
        "protocol": evaluation.protocol.model_dump(),
        **figures,
        "untuned": [name for name, agent in agents.items() if agent.untuned],
        "caveats": {name: _caveats(folder, agent, figures["agents"][name]) for name, agent in agents.items()},
        "notes": _notes(folder, episodes, figures["counts"]),
        "corpus": {name: agent.corpus for name, agent in agents.items() if agent.corpus},
        "shown": {name: agent.shown for name, agent in agents.items() if agent.shown},
    }


def _caveats(folder: RunFolder, agent: AgentResult, metrics: Collection[str]) -> dict[str, list[str]]:
    """For each figure that rests on a judge or on critics that failed their check, the reason to doubt it."""
    evaluation = EvaluationResult.of(folder, "eval")
    goals, rated = ([name for name in metrics if metric_named(name).group == group] for group in ("goal", "quality"))
    judged = rated if evaluation.protocol.estimator == "exact" else goals + rated
    doubts = [
        ("judge", evaluation.judge_check, judged, ""),
        ("critic", agent.critic_check, ["ref", *goals, *rated], ""),
    ]
    for stage in (behind := list(agent.after)):
        if stage in folder.stages:
            result = Result.of(folder, stage)
            behind += [earlier for earlier in result.after if earlier not in behind]
            context = f"The {result.teaches} learned from a judge that failed its check. "
            doubts += [("judge", result.judge_check, goals + rated, context)] if result.teaches else []
    failed = [
        (context + failure_of(role, check), names)
        for role, check, names, context in doubts
        if check and not check["passed"]
    ]
    caveats = {metric: list(dict.fromkeys(text for text, names in failed if metric in names)) for metric in metrics}
    return {metric: texts for metric, texts in caveats.items() if texts}


def _notes(folder: RunFolder, episodes: Mapping[str, Sequence[Episode]], counts: Mapping[str, Any]) -> list[str]:
    notes, planned = [], EvaluationResult.of(folder, "eval").episodes
    if planned < _FEW_EPISODES:
        notes.append(
            f"With {planned} episodes an agent, this run is too short to show a gain. "
            "That takes some 200 episodes an agent."
        )
    for name, count in counts.items():
        agent = AgentResult.of(folder, f"eval/{name}")
        if agent.untuned:
            notes.append(f"{name} is untuned: the run has no policy, so the actor spoke for it.")
        if count["episodes"] < planned:
            notes.append(f"{name} has played only {count['episodes']} of {planned} episodes.")
        if failures := {stop: number for stop, number in count["stops"].items() if is_agents_failure(stop)}:
            causes = ", ".join(f"{stop} {number}" for stop, number in failures.items())
            notes.append(
                f"{name}: the agent itself failed in {count['agent_failures']} of {count['episodes']} episodes, "
                f"which count as failures ({causes})."
            )
            notes += [f"{name} raised, in episode {index}: {error}" for error, index in agent.errors.items()]
        if left_out := agent.corpus.get("missing"):
            notes.append(
                f"{name}: its agreement with the corpus leaves out the {left_out} turns at which it failed. "
                "Repeat the run's `negotiate eval` to count them, which calls no model."
            )
        if count["missing"]:
            reasons = sorted({episode.stop for episode in episodes[name] if episode.success is None})
            notes.append(
                f"{name}: {count['missing']} episodes have no outcome and are left out ({', '.join(reasons)})."
            )
        if count["unreadable"]:
            notes.append(
                f"{name}: {count['unreadable']} of {count['answers']} verdicts, ratings and votes were unreadable."
            )
        if count["unknown_strategy"]:
            notes.append(f"{name}: {count['unknown_strategy']} of {count['turns']} messages had no valid strategy.")
        if not agent.script_is_tuned:
            notes.append(f"{name} is untuned: every scenario is held out, so none is left to tune it on.")
        if count["replaced"]:
            notes.append(
                f"{name}: {count['replaced']} of {count['turns']} acts were illegal or unreadable, and replaced."
            )
        if dropped := {why: number for why, number in count["wordings"].items() if why not in ("kept", "empty")}:
            causes = ", ".join(f"{why.replace('_', ' ')} {number}" for why, number in dropped.items())
            notes.append(f"{name}: {sum(dropped.values())} of {count['turns']} wordings were dropped ({causes}).")
        if count["blocked"]:
            notes.append(
                f"{name}: the limit guard stopped {count['blocked']} drafts and withheld {count['withheld']} turns."
            )
    results = {stage: Result.of(folder, stage) for stage in folder.stages}
    for stage, result in results.items():
        if (validation := result.summary.get("validation")) and not validation["step"]:
            notes.append(validation_note(folder.stages[stage]["outputs"][0], validation))
        notes += [f"Set aside in {stage}: {item}. {reason}" for item, reason in result.set_aside.items()]
    notes += dict.fromkeys(untold_warning(section) for result in results.values() for section in result.untold)
    tested = {episode.listing for rows in episodes.values() for episode in rows}
    if seen := tested & {row["listing"] for row in folder.shards("searches").rows(["listing"])}:
        notes.append(f"{len(seen)} of the {len(tested)} listings played were also mined, so they are not held out.")
    return notes
