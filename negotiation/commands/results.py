"""Writing metrics.json, the leaderboard and the report: of one run, or of several that `negotiate compare` pools."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from negotiation.config import DataSettings, Settings
from negotiation.config.recipes import leaves
from negotiation.core.episode import Episode, Metric
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest
from negotiation.evaluation import comparison
from negotiation.evaluation.comparison import Episodes, Results
from negotiation.evaluation.metrics import use_metrics
from negotiation.evaluation.report.exports import exports
from negotiation.evaluation.report.page import ReportSource, render_report
from negotiation.evaluation.report.redaction import Redaction
from negotiation.evaluation.report.summary import PlayedAgent, described, notes_on, notes_on_run, notes_on_weights
from negotiation.evaluation.stage.further import remember_metrics, remembered_metrics, with_other_judges
from negotiation.evaluation.stage.stored import EvaluationResult, Subject, read_episodes
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.formats import FORMAT_VERSION
from negotiation.tasks import load_task

# These are the agent's own, or follow the machine, or only add metrics.
_NOT_THE_PROTOCOL = re.compile(r"seed|eval\.quality|engine\..*|.*\.steer")
_OF_MODELS_AT_THE_TABLE = re.compile(r"generation\..*|votes\..*")
_NOT_THE_DESIGN = re.compile(r"seed|train\.workers")


def published(folder: RunFolder, settings: Settings) -> dict[str, Any]:
    """Writes the figures, the leaderboard and the report. Returns what metrics.json holds."""
    remember_metrics(folder, settings.eval, played := read_episodes(folder))
    episodes, metrics = _measured(folder, played)
    manifest, anchor = folder.manifest, EvaluationResult.of(folder, "eval").anchor
    source = ReportSource(folder.root.name, anchor, folder, manifest["settings"], manifest["versions"])
    write_results(folder, metrics, episodes, source, redaction_for([folder], settings.report.private))
    return metrics


def write_results(
    folder: RunFolder, metrics: Results, episodes: Episodes, source: ReportSource, redaction: Redaction
) -> None:
    """Writes metrics.json for its owner, and the rest redacted, to be passed on."""
    folder.write_json("metrics.json", metrics)
    # The settings first, so that their servers are known by name wherever else they occur.
    source = replace(source, settings=redaction.data(source.settings))
    shown = redaction.data(metrics)
    for name, text in (tables := exports(shown)).items():
        folder.write_text(f"leaderboard/{name}", text)
    played = {redaction.name(name): own for name, own in episodes.items()}
    folder.write_text("report.html", render_report(replace(source, tables=list(tables)), shown, played, redaction))


def redaction_for(folders: Sequence[RunFolder], private: bool) -> Redaction:
    names = {
        name
        for each in folders
        for key, name in leaves(each.manifest["settings"])
        if key.endswith((".name", ".comet", "_model", "weights")) and name
    }
    relative = [name for name in names if "/" in name and "://" not in name and Path(name).is_dir()]
    subject = max(map(_subject, folders), key=lambda each: each.is_the_users)
    return Redaction(subject, private, sorted(relative, key=len, reverse=True))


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
    """The episodes with any further judge's scores, and what metrics.json holds."""
    evaluation, played = EvaluationResult.of(folder, "eval"), {name: PlayedAgent(folder, name) for name in episodes}
    use_metrics(())
    episodes, judged = with_other_judges(folder, episodes)
    use_metrics([*remembered_metrics(folder), *judged])
    metrics = {"format_version": FORMAT_VERSION, "protocol": evaluation.protocol.model_dump()}
    metrics |= comparison.compare(episodes, evaluation.episodes)
    metrics |= described(metrics, {name: [each] for name, each in played.items()})
    agents = {name: each.result for name, each in played.items()}
    return episodes, metrics | {
        "notes": notes_on_run(folder, episodes, metrics),
        "corpus": {name: agent.corpus for name, agent in agents.items() if agent.corpus},
        "corpus_intervals": {name: agent.corpus_intervals for name, agent in agents.items() if agent.corpus},
        "shown": {name: agent.shown for name, agent in agents.items() if agent.shown},
    }


@dataclass
class _Pooled:
    """One agent, with each of its seeds. `weights` are by seed."""

    played: list[PlayedAgent] = field(default_factory=list)
    episodes: dict[int, Sequence[Episode]] = field(default_factory=dict)
    weights: dict[int, str | None] = field(default_factory=dict)


def compare(runs: Sequence[str], to: str = "comparison", private: bool = False) -> dict[str, Any]:
    """Writes metrics.json, report.html and the tables to the folder `to`, and returns what metrics.json holds."""
    folders = [each for run in runs for each in runs_in(str(run))]
    if not folders:
        raise UserError("Name the runs to compare.")
    if (target := RunFolder(str(to))).has("run.json"):
        raise UserError(f"{to} is a run, whose own report this would replace. Give another folder with --to.")
    for one, other in combinations(folders, 2):
        _require_same_protocol(one, other)
    pooled, further = _pooled(folders)
    sizes = {EvaluationResult.of(each, "eval").episodes for each in folders}
    count = min(sizes)
    episodes = {
        name: [each for played in own.episodes.values() for each in played if each.index < count]
        for name, own in pooled.items()
    }
    notes = [f"The runs differ in size, so only the first {count} episodes of each count."] * (len(sizes) > 1)
    notes += [f"{each.root.name}: {note}" for each in folders for note in notes_on_weights(each)]
    seeds = {name: sorted(own.episodes) for name, own in pooled.items()}
    if single := [name for name, own in seeds.items() if len(own) == 1]:
        notes.append(f"With one seed, an interval says nothing of how training varies: {', '.join(single)}.")
    use_metrics(further)
    figures = comparison.compare(episodes, count, between_runs=True) | {"seeds": seeds}
    return publish_pooled(target, figures, {name: own.played for name, own in pooled.items()}, episodes, notes, private)


def publish_pooled(
    target: RunFolder,
    figures: dict[str, Any],
    played: Mapping[str, Sequence[PlayedAgent]],
    episodes: Episodes,
    notes: Sequence[str],
    private: bool,
    **protocol: str,
) -> dict[str, Any]:
    folders = list({each.folder.name: each.folder for own in played.values() for each in own}.values())
    evaluation = EvaluationResult.of(folders[0], "eval")
    metrics = {"format_version": FORMAT_VERSION, "protocol": evaluation.protocol.model_dump() | protocol, **figures}
    metrics |= {"corpus": {}, "shown": {}, "notes": [*notes, *notes_on(figures["counts"])]}
    metrics |= described(metrics, played)
    source = ReportSource(target.root.name, evaluation.anchor)
    write_results(target, metrics, episodes, source, redaction_for(folders, private))
    return metrics


def seeds_in(folder: RunFolder) -> list[int]:
    found = (re.fullmatch(r"seed-(-?\d+)", entry.base_name) for entry in folder.root.entries())
    return sorted(int(each[1]) for each in found if each)


def runs_in(run: str) -> list[RunFolder]:
    """The run itself or, for one with `seeds`, that of each seed."""
    if (folder := RunFolder(run)).has("run.json"):
        folders = [folder]
    else:
        folders = [RunFolder(f"{run.rstrip('/')}/seed-{seed}") for seed in seeds_in(folder)]
    for each in folders or [folder]:
        if "protocol" not in each.stages.get("eval", {}):
            raise UserError(f"{each.name} is not a run that has been evaluated.")
    return folders


def _require_same_protocol(one: RunFolder, other: RunFolder) -> None:
    first, second = ({"acts": "text"} | each.stages["eval"]["fingerprint"] for each in (one, other))
    has_no_model = all(
        EvaluationResult.of(each, "eval").protocol.estimator == "exact"
        and not any(key.startswith("models.") for key in own)
        for each, own in ((one, first), (other, second))
    )
    for key in sorted(first.keys() & second.keys(), key=lambda key: (key.startswith(("task file", "the ")), key)):
        is_beside = _NOT_THE_PROTOCOL.fullmatch(key) or (has_no_model and _OF_MODELS_AT_THE_TABLE.fullmatch(key))
        if first[key] != second[key] and not is_beside:
            raise UserError(
                f"The protocols differ, so the figures cannot be compared: {one.name} has {key} = {first[key]}, and "
                f"{other.name} has {second[key]}."
            )


def _pooled(folders: Sequence[RunFolder]) -> tuple[dict[str, _Pooled], list[Metric]]:
    """The runs' agents, and their further metrics. Agents are one if their names and making differ only by seed."""
    found: dict[tuple[str, str], _Pooled] = {}
    further: dict[str, Metric] = {}
    for folder in folders:
        episodes, judged = with_other_judges(folder, read_episodes(folder))
        further |= {each.name: each for each in (*remembered_metrics(folder), *judged)}
        seed = folder.stages["eval"]["fingerprint"]["seed"]
        for agent, own in episodes.items():
            making, weights = digest(list(_making(folder, f"eval/{agent}"))), folder.stages[f"eval/{agent}"]["inputs"]
            if (same := found.get((agent, making))) and same.weights.get(seed, weights) != weights:
                making = digest(making, weights)
            pooled = found.setdefault((agent, making), _Pooled())
            if len(own) > len(pooled.episodes.get(seed, ())):
                pooled.episodes[seed], pooled.weights[seed] = [replace(each, seed=seed) for each in own], weights
                pooled.played.append(PlayedAgent(folder, agent))
    agents, named = [agent for agent, _ in found], dict[str, _Pooled]()
    for (agent, _), pooled in found.items():
        name = agent if agents.count(agent) == 1 else f"{agent} ({_run_of(pooled.played[0].folder)})"
        named[name if name not in named else f"{name} {len(named) + 1}"] = pooled
    return named, list(further.values())


def _making(folder: RunFolder, stage: str) -> Iterator[object]:
    record = folder.stages[stage]
    yield {key: value for key, value in record["fingerprint"].items() if not _NOT_THE_DESIGN.fullmatch(key)}
    summary = record.get("summary", {})
    yield record.get("code"), summary.get("searches", 0) - summary.get("stops", {}).get("already_over", 0)
    for earlier in dict.fromkeys(record["after"]):
        yield from _making(folder, earlier) if earlier in folder.stages and earlier != "eval" else ()


def _run_of(folder: RunFolder) -> str:
    return (folder.root / "..").name if folder.root.name.startswith("seed-") else folder.root.name
