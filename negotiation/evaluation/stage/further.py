"""A run's further metrics: the user's own, and those of other judges. Their values join each episode's scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import PurePosixPath

from negotiation.config.evaluation import EvalSettings
from negotiation.core.episode import Episode
from negotiation.core.errors import UserError
from negotiation.core.metric import Metric
from negotiation.evaluation.metrics import built_in_metrics, rating_of
from negotiation.evaluation.own_code import own_metrics
from negotiation.evaluation.rows import from_row
from negotiation.evaluation.stage.agent import table_of
from negotiation.runtime.progress import say
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import decoded

Episodes = Mapping[str, Sequence[Episode]]
JUDGED = "judged/"


def remember_metrics(folder: RunFolder, settings: EvalSettings, episodes: Episodes) -> None:
    """Those that are named replace the ones before, once they have worked, and `eval.metrics=[]` removes them."""
    if "metrics" in settings.model_fields_set and (settings.metrics or "metrics" in folder.stages["eval"]):
        for metric, played in product(own_metrics(settings), episodes.values()):
            for episode in played:
                metric.of(episode)
        folder.record("eval", metrics=settings.model_dump(mode="json", include={"metrics", "arguments"}))


def remembered_metrics(folder: RunFolder) -> list[Metric]:
    """A report can be made anywhere, also where the user's module is not."""
    try:
        return own_metrics(EvalSettings(**folder.stages["eval"].get("metrics", {})))
    except UserError as error:
        say(f"Warning: your metrics of {folder.name} are left out. {error}")
        return []


def judges_in(folder: RunFolder) -> dict[str, str]:
    """By stage, each further judge's short name."""
    named = {
        stage: PurePosixPath(record["judge"].partition(" with extra_body")[0]).name
        for stage, record in folder.stages.items()
        if stage.startswith(JUDGED) and "judge" in record
    }
    alike = list(named.values())
    return {
        stage: name if alike.count(name) == 1 else f"{name} {stage.removeprefix(JUDGED)}"
        for stage, name in named.items()
    }


def with_other_judges(folder: RunFolder, episodes: Episodes) -> tuple[Episodes, list[Metric]]:
    metrics: dict[str, Metric] = {}
    for stage, judge in judges_in(folder).items():
        goals = [
            each for each in built_in_metrics().values() if each.group == "goal" and folder.stages[stage]["decides"]
        ]
        found = {}
        for agent, own in episodes.items():
            again = {row["index"]: from_row(decoded(row)) for row in folder.shards(table_of(agent, stage)).rows()}
            found[agent] = [_with(each, again.get(each.index), goals, judge, metrics) for each in own]
        episodes = found
    return episodes, list(metrics.values())


def _with(
    episode: Episode, again: Episode | None, goals: list[Metric], judge: str, metrics: dict[str, Metric]
) -> Episode:
    scores = dict(episode.scores)
    for metric in (*goals, *map(rating_of, again.turns[0].quality if again.turns else ())) if again else ():
        if again and (value := metric.of(again)) is not None:
            scores[name := f"{metric.name} by {judge}"] = value
            metrics.setdefault(name, _beside(metric, name, judge))
    return replace(episode, scores=scores)


def _beside(metric: Metric, name: str, judge: str) -> Metric:
    return replace(
        metric,
        name=name,
        label=f"{metric.label}, by {judge}",
        of=lambda episode: episode.scores.get(name),
        meaning=f"as {judge} judged the same dialogues.",
        headline=False,
        listed=lambda episode: False,
        # Which episodes it applies to is this judge's to say.
        applies=lambda episode: name in episode.scores or (metric.name != "at_success" and metric.applies(episode)),
    )
