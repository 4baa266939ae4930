"""A run's further metrics: the user's own, and those of other judges. Their values join each episode's scores."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import PurePosixPath
from typing import Self

from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.judges.outcome import Judging, verdict_prompts
from negotiation.agents.protocols import protocol_of
from negotiation.config.evaluation import EvalSettings
from negotiation.core.episode import Episode, Metric, Turn
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Models
from negotiation.core.seeds import derive_seed, digest
from negotiation.core.spec import keyed, unkeyed
from negotiation.evaluation.metrics import built_in_metrics, own_metrics, rating_of
from negotiation.evaluation.stage.agent import table_of
from negotiation.evaluation.stage.episode_job import rated
from negotiation.evaluation.stage.stored import EvaluationResult, as_row, from_row
from negotiation.runtime.progress import Progress, say
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import decoded, encoded, episodes_with, new_shard_name
from negotiation.stages.base import Calls, Stage, begin, note_servers
from negotiation.stages.endpoints import check_judge_once, serving
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Work, Workspace, fan_out
from negotiation.tasks import Task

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


@dataclass(frozen=True)
class JudgingJob:
    arena: Arena
    judging: Judging
    decides: bool
    rates: bool
    seed: int

    async def __call__(self, episode: Episode, models: Models) -> Episode:
        """With the seeds that the first judge had."""
        arena, seed = self.arena.seated(episode.opening.scenario), derive_seed(self.seed, "episode", episode.index)
        task = arena.task
        if self.decides and episode.turns and not episode.agent_failed:
            episode = await self._decided(arena, episode, models, seed)
        stood = zip(episode.turns, episode.dialogues(task.agent, task.counterpart), strict=False)
        if self.rates:
            turns = await asyncio.gather(*(rated(arena, turn, before, models, seed) for turn, before in stood))
        else:
            turns = [replace(turn, quality={}) for turn in episode.turns]
        return replace(episode, turns=tuple(turns))

    async def _decided(self, arena: Arena, episode: Episode, models: Models, seed: int) -> Episode:
        """It ends where this judge would have ended it. One that the first judge ended, and this one would not have,
        cannot go on, and is a failure."""
        task, judge, turns = arena.task, self.judging.judge(arena.task, models["judge"]), list[Turn]()
        for number, (turn, after) in enumerate(
            zip(episode.turns, episode.dialogues(task.agent, task.counterpart)[1:], strict=True)
        ):
            try:
                verdict = await judge.verdict(task.view(after, None), derive_seed(derive_seed(seed, number), "judge"))
            except ItemStopped:
                verdict = None
            turns.append(replace(turn, verdict=verdict))
            if verdict and verdict.status == "success":
                broken = task.has_a_deal and task.deal.breaks_limit(episode.opening.scenario, task.agent, verdict)
                return protocol_of(task).scored(
                    replace(episode, turns=tuple(turns), stop="violation" if broken else "success")
                )
            if verdict and verdict.status == "failure":
                return protocol_of(task).scored(replace(episode, turns=tuple(turns), stop="walk_away"))
        stop = "walk_away" if episode.stop == "walk_away" else "turn_cap" if turns[-1].verdict else "verdict_unreadable"
        was_cut_short = episode.success is None and episode.stop != "verdict_unreadable"
        return protocol_of(task).scored(
            replace(episode, turns=tuple(turns), stop=episode.stop if was_cut_short else stop)
        )


@dataclass(frozen=True, kw_only=True)
class Rejudging(Stage):
    """It is out of date once any agent's episodes are."""

    judging: Judging
    rates: bool = keyed("eval.quality")
    task: Task
    job: JudgingJob = unkeyed()
    episodes: Mapping[str, Sequence[Episode]] = unkeyed()

    @classmethod
    def of(cls, setup: Setup, folder: RunFolder, episodes: Mapping[str, Sequence[Episode]]) -> Self:
        protocol, settings = EvaluationResult.of(folder, "eval").protocol, setup.settings
        task = replace(setup.task, max_turns=protocol.max_turns)
        task = task.reading([*verdict_prompts(task), "quality"], ["quality"])
        roles, judging = setup.roles(["judge"]), Judging.of(settings)
        decides, rates = protocol.estimator != "exact", settings.eval.quality and bool(task.spec.quality)
        name = JUDGED + digest(roles["judge"].identity, judging.fingerprint)[:8]
        job = JudgingJob(replace(setup.arena, task=task), judging, decides, rates, protocol.seed)
        after = ["eval", *(f"eval/{agent}" for agent in episodes)]
        return cls(
            name=name,
            outputs=[name],
            after=after,
            roles=roles,
            judging=judging,
            rates=rates,
            task=task,
            job=job,
            episodes=episodes,
        )

    def estimate(self) -> list[Calls]:
        turns = sum(len(episode.turns) for own in self.episodes.values() for episode in own)
        return [("score", {"judge": turns * (self.job.decides + self.rates * len(self.job.arena.task.spec.quality))})]

    def run(self, workspace: Workspace) -> None:
        folder, todo = workspace.folder, list[Episode]()
        begin(workspace, self)
        folder.record(self.name, judge=self.roles["judge"].identity, decides=self.job.decides)
        for agent, own in self.episodes.items():
            (shards := folder.shards(table_of(agent, self.name))).set_damaged_aside()
            done = {row["index"] for row in shards.rows(["index"])}
            todo += [each for each in own if each.index not in done]
        if not todo:
            return say("Already judged.")
        with serving(workspace, self.roles) as endpoints:
            note_servers(workspace, self, endpoints, ["judge"])
            check_judge_once(workspace, self.name, self.job.arena.task, self.judging, endpoints)
            work = Work(self.name, self.job, partial(self._save, folder), lambda each: f"{each.agent} {each.index}")
            fan_out(workspace, work, todo, endpoints, Progress("Judging", len(todo), "episodes"))

    def _save(self, folder: RunFolder, judged: list[Episode]) -> None:
        schema = episodes_with(self.job.arena.task.outcome.score_names)
        for agent in {each.agent for each in judged}:
            rows = [encoded(as_row(each)) for each in judged if each.agent == agent]
            folder.shards(table_of(agent, self.name)).write(new_shard_name(), rows, schema)
