"""metrics.json: the figures of a run, with the protocol and the warnings that belong beside them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from negotiation.agents.catalogue import built_in_designs, parts_of
from negotiation.agents.judges.checks import CheckResult
from negotiation.config import DataSettings, Settings
from negotiation.config.design import DesignSettings
from negotiation.config.recipes import leaves
from negotiation.core.episode import OUTCOMES, Episode, is_agents_failure
from negotiation.core.errors import UserError
from negotiation.evaluation.comparison import compare
from negotiation.evaluation.metrics import metric_named, use_metrics
from negotiation.evaluation.report.leaderboard import exports
from negotiation.evaluation.report.page import ReportSource, render_report
from negotiation.evaluation.report.redaction import Redaction, Subject
from negotiation.evaluation.report.summary import about, finding, on_training
from negotiation.evaluation.stage.agent import AgentResult
from negotiation.evaluation.stage.borrowed import Borrowed
from negotiation.evaluation.stage.further import judges_in, remember_metrics, remembered_metrics, with_other_judges
from negotiation.evaluation.stage.stored import EvaluationResult, read_episodes
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.formats import FORMAT_VERSION
from negotiation.stages.base import Result, untold_warning, validation_note
from negotiation.stages.endpoints import failure_of
from negotiation.tasks import load_task

_FEW_EPISODES = 100
_NEVER_CHECKED = {
    "judge": "The judge was never checked, since the task has no known cases.",
    "critic": "The critics were never checked, since the task has no known cases.",
}
Episodes = Mapping[str, Sequence[Episode]]


@dataclass(frozen=True)
class PlayedAgent:
    """Where an agent's episodes are."""

    folder: RunFolder
    agent: str

    @property
    def result(self) -> AgentResult:
        return AgentResult.of(self.folder, f"eval/{self.agent}")

    @property
    def critics(self) -> int:
        return int(self.folder.stages[f"eval/{self.agent}"]["fingerprint"].get("reflexion.critics", 0))

    @property
    def parts(self) -> DesignSettings:
        designs = self.result.design.get("designs") or self.folder.manifest["settings"].get("designs", {})
        return (
            parts_of(self.agent, Settings(designs=designs))
            if self.agent in designs or ":" in self.agent
            else built_in_designs().get(self.agent, DesignSettings())
        )


def published(folder: RunFolder, settings: Settings) -> dict[str, Any]:
    """Write the figures, the leaderboard and the report. Returns what metrics.json holds."""
    remember_metrics(folder, settings.eval, played := read_episodes(folder))
    episodes, metrics = _measured(folder, played)
    manifest, anchor = folder.manifest, EvaluationResult.of(folder, "eval").anchor
    source = ReportSource(folder.root.name, anchor, folder, manifest["settings"], manifest["versions"])
    write_results(folder, metrics, episodes, source, redaction_for([folder], settings.report.private))
    return metrics


def write_results(
    folder: RunFolder, metrics: Mapping[str, Any], episodes: Episodes, source: ReportSource, redaction: Redaction
) -> None:
    """metrics.json is for its owner, and the rest to be passed on."""
    folder.write_json("metrics.json", metrics)
    # The settings first, so that their servers are known by name wherever else they occur.
    source = replace(source, settings=redaction.data(source.settings))
    shown = redaction.data(metrics)
    for name, text in (tables := exports(shown)).items():
        folder.write_text(f"leaderboard/{name}", text)
    played = {redaction.name(name): own for name, own in episodes.items()}
    folder.write_text("report.html", render_report(replace(source, tables=list(tables)), shown, played, redaction))


def redaction_for(folders: Sequence[RunFolder], private: bool) -> Redaction:
    subjects = [_subject(each) for each in folders]
    names = {
        name
        for each in folders
        for key, name in leaves(each.manifest["settings"])
        if key.endswith((".name", ".comet", "_model", "weights")) and name
    }
    relative = sorted(
        (name for name in names if "/" in name and "://" not in name and Path(name).is_dir()), key=len, reverse=True
    )
    return Redaction(max(subjects, key=lambda each: each.is_the_users), private, relative)


def _subject(folder: RunFolder) -> Subject:
    if subject := EvaluationResult.of(folder, "eval").subject:
        return subject
    settings = folder.manifest["settings"]
    try:
        return Subject.of(load_task(settings["task"]), DataSettings(**settings["data"]))
    except UserError:
        return Subject()


def metrics_of(folder: RunFolder, episodes: Episodes) -> dict[str, Any]:
    return _measured(folder, episodes)[1]


def _measured(folder: RunFolder, episodes: Episodes) -> tuple[Episodes, dict[str, Any]]:
    evaluation, played = EvaluationResult.of(folder, "eval"), {name: PlayedAgent(folder, name) for name in episodes}
    use_metrics(())
    episodes, judged = with_other_judges(folder, episodes)
    use_metrics([*remembered_metrics(folder), *judged])
    figures, agents = compare(episodes, evaluation.episodes), {name: each.result for name, each in played.items()}
    metrics = {"format_version": FORMAT_VERSION, "protocol": evaluation.protocol.model_dump(), **figures}
    metrics |= described(metrics, {name: [each] for name, each in played.items()})
    return episodes, metrics | {
        "notes": _notes(folder, episodes, metrics),
        "corpus": {name: agent.corpus for name, agent in agents.items() if agent.corpus},
        "corpus_intervals": {name: agent.corpus_intervals for name, agent in agents.items() if agent.corpus},
        "shown": {name: agent.shown for name, agent in agents.items() if agent.shown},
    }


def described(metrics: Mapping[str, Any], played: Mapping[str, Sequence[PlayedAgent]]) -> dict[str, Any]:
    """What is said of the figures: the finding, the agents, their training, and the reasons for doubt."""
    untuned = [name for name, own in played.items() if any(each.result.untuned for each in own)]
    designs, caveats = {name: own[0].parts for name, own in played.items()}, {}
    for name, own in played.items():
        doubts = [_caveats(each, metrics["agents"][name]) for each in own]
        caveats[name] = {
            metric: list(dict.fromkeys(text for each in doubts for text in each.get(metric, ())))
            for metric in dict.fromkeys(metric for each in doubts for metric in each)
        }
    return {
        "finding": finding(metrics),
        "about": {name: about(designs[name], own[0].critics, name in untuned) for name, own in played.items()},
        "training": list(on_training({**metrics, "untuned": untuned}, designs)),
        "untuned": untuned,
        "caveats": caveats,
    }


def _caveats(played: PlayedAgent, metrics: Collection[str]) -> dict[str, list[str]]:
    """For each figure that rests on a judge or critics that failed their check or had none, the reason to doubt it."""
    folder, agent, judges = played.folder, played.result, judges_in(played.folder)
    evaluation = EvaluationResult.of(folder, "eval")
    others = {stage: [name for name in metrics if name.endswith(f" by {judge}")] for stage, judge in judges.items()}
    first = [name for name in metrics if not any(name in names for names in others.values())]
    goals, rated = ([name for name in first if metric_named(name).group == group] for group in ("goal", "quality"))
    judged = rated if evaluation.protocol.estimator == "exact" else goals + rated
    doubts: list[tuple[str, CheckResult | None, list[str], str]] = [("judge", evaluation.judge_check, judged, "")]
    doubts += [("critic", agent.critic_check, ["ref", *goals, *rated], "")] * bool(played.critics)
    doubts += [
        ("judge", Result.of(folder, stage).judge_check, names, f"{judges[stage]}: ") for stage, names in others.items()
    ]
    for stage in (behind := list(agent.after)):
        if stage in folder.stages:
            result = Result.of(folder, stage)
            behind += [earlier for earlier in result.after if earlier not in behind]
            checked = "failed its" if result.judge_check else "had no"
            context = f"The {result.teaches} learned from a judge that {checked} check. "
            was_judged = result.teaches and "judge_check" in folder.stages[stage]
            doubts += [("judge", result.judge_check, goals + rated, context)] if was_judged else []
    failed = [
        (context + (failure_of(role, check) if check else _NEVER_CHECKED[role]), names)
        for role, check, names, context in doubts
        if not (check and check["passed"])
    ]
    caveats = {metric: list(dict.fromkeys(text for text, names in failed if metric in names)) for metric in metrics}
    return {metric: texts for metric, texts in caveats.items() if texts}


def notes_on(counts: Mapping[str, Any]) -> Iterator[str]:
    """What the counts of each agent's episodes show."""
    for name, count in counts.items():
        if failures := {stop: number for stop, number in count["stops"].items() if is_agents_failure(stop)}:
            causes = ", ".join(f"{stop} {number}" for stop, number in failures.items())
            yield (
                f"{name}: the agent itself failed in {count['agent_failures']} of {count['episodes']} episodes, "
                f"which count as failures ({causes})."
            )
        if count["missing"]:
            reasons = sorted(stop for stop in count["stops"] if stop not in OUTCOMES and not is_agents_failure(stop))
            yield f"{name}: {count['missing']} episodes have no outcome and are left out ({', '.join(reasons)})."
        if count["unreadable"]:
            yield f"{name}: {count['unreadable']} of {count['answers']} verdicts, ratings and votes were unreadable."
        if count["unknown_strategy"]:
            yield f"{name}: {count['unknown_strategy']} of {count['turns']} messages had no valid strategy."
        if count["replaced"]:
            yield f"{name}: {count['replaced']} of {count['turns']} acts were illegal or unreadable, and replaced."
        if dropped := {why: number for why, number in count["wordings"].items() if why not in ("kept", "empty")}:
            causes = ", ".join(f"{why.replace('_', ' ')} {number}" for why, number in dropped.items())
            yield f"{name}: {sum(dropped.values())} of {count['turns']} wordings were dropped ({causes})."
        if count["blocked"]:
            yield f"{name}: the limit guard stopped {count['blocked']} drafts and withheld {count['withheld']} turns."
    used = [each for count in counts.values() for each in count["usage"].values()]
    if cached := sum(each.get("cached", 0) for each in used):
        calls = sum(each["calls"] for each in used)
        yield f"The reply cache answered {cached:,} of {calls:,} calls. They count as calls all the same."


def notes_on_weights(folder: RunFolder) -> list[str]:
    return list(borrowed.notes(folder)) if (borrowed := Borrowed.of(folder)) else []


def _notes(folder: RunFolder, episodes: Episodes, metrics: Mapping[str, Any]) -> list[str]:
    notes, planned = notes_on_weights(folder), EvaluationResult.of(folder, "eval").episodes
    if planned < _FEW_EPISODES and any("no clear difference" in each for each in metrics["training"]):
        notes.append(f"With {planned} episodes an agent, a small gain from training cannot show. That takes some 200.")
    for name, count in metrics["counts"].items():
        agent = AgentResult.of(folder, f"eval/{name}")
        if agent.untuned:
            notes.append(f"{name} is untuned: the run has no policy, so the actor spoke for it.")
        if count["episodes"] < planned:
            notes.append(f"{name} has played only {count['episodes']} of {planned} episodes.")
        if left_out := agent.corpus.get("missing"):
            notes.append(
                f"{name}: its agreement with the corpus leaves out the {left_out} turns at which it failed. "
                "Repeat the run's `negotiate eval` to count them, which calls no model."
            )
        if not agent.script_is_tuned:
            notes.append(f"{name} is untuned: every scenario is held out, so none is left to tune it on.")
    notes += notes_on(metrics["counts"])
    for name in metrics["counts"]:
        errors = AgentResult.of(folder, f"eval/{name}").errors
        notes += [f"{name} raised, in episode {index}: {error}" for error, index in errors.items()]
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
