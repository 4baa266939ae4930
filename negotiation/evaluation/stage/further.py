"""A run's further metrics: the user's own, and those of other judges. Their values join each episode's scores."""

from dataclasses import dataclass, replace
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
from negotiation.core.spec import Fingerprint, Spec, keyed, unkeyed
from negotiation.evaluation.comparison import Episodes
from negotiation.evaluation.metrics import built_in_metrics, own_metrics, rating_of
from negotiation.evaluation.stage.agent import done_in, save_by_agent, table_of
from negotiation.evaluation.stage.episode_job import rated
from negotiation.evaluation.stage.stored import EvaluationResult, as_row, from_row
from negotiation.runtime.progress import Progress, say
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import decoded, episodes_with
from negotiation.stages.base import Calls, Stage, begin, note_servers
from negotiation.stages.endpoints import check_judge_once, serving
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Work, Workspace, fan_out
from negotiation.tasks import Task

JUDGED = "judged/"


def remember_metrics(folder: RunFolder, settings: EvalSettings, episodes: Episodes) -> None:
    """Records the user's metrics in place of the earlier ones, once they have worked. `eval.metrics=[]` removes all."""
    if "metrics" in settings.model_fields_set and (settings.metrics or "metrics" in folder.stages["eval"]):
        for metric, played in product(own_metrics(settings), episodes.values()):
            for episode in played:
                metric.of(episode)
        folder.record("eval", metrics=settings.model_dump(mode="json", include={"metrics", "arguments"}))


def remembered_metrics(folder: RunFolder) -> list[Metric]:
    """Loads the user's metrics of a run, or warns: a report can also be made where their module is missing."""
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
    """The episodes with each further judge's values among their scores, and a metric for each such value."""
    metrics: dict[str, Metric] = {}
    scores = {(agent, each.index): dict(each.scores) for agent, own in episodes.items() for each in own}
    goals = [each for each in built_in_metrics().values() if each.group == "goal"]
    for (stage, judge), agent in product(judges_in(folder).items(), episodes):
        rows = {row["index"]: row for row in folder.shards(table_of(agent, stage)).rows()}
        for again in (from_row(decoded(rows[each.index])) for each in episodes[agent] if each.index in rows):
            ratings = map(rating_of, again.turns[0].quality if again.turns else ())
            for metric in (*goals * folder.stages[stage]["decides"], *ratings):
                if (value := metric.of(again)) is not None:
                    scores[agent, again.index][name := f"{metric.name} by {judge}"] = value
                    metrics.setdefault(name, _beside(metric, name, judge))
    found = {name: [replace(each, scores=scores[name, each.index]) for each in own] for name, own in episodes.items()}
    return found, list(metrics.values())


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


@dataclass(frozen=True, kw_only=True)
class JudgingJob(Spec):
    """Judges a stored episode again, with the seeds that the first judge had."""

    arena: Arena = unkeyed()
    judging: Judging
    decides: bool = unkeyed()
    rates: bool = keyed("eval.quality")
    seed: int = unkeyed()

    def also_rests_on(self) -> Fingerprint:
        return self.arena.task.fingerprint

    async def __call__(self, episode: Episode, models: Models) -> Episode:
        arena, seed = self.arena.seated(episode.opening.scenario), derive_seed(self.seed, "episode", episode.index)
        if self.decides and episode.turns and not episode.agent_failed:
            episode = protocol_of(arena.task).scored(await self._decided(arena.task, episode, models, seed))
        if self.rates:
            return await rated(arena, episode, models, seed)
        return replace(episode, turns=tuple(replace(turn, quality={}) for turn in episode.turns))

    async def _decided(self, task: Task, episode: Episode, models: Models, seed: int) -> Episode:
        """Ends the episode where this judge would have. One that the first judge ended, and this one would not have,
        cannot go on, and is a failure."""
        judge, turns = self.judging.judge(task, models["judge"]), list[Turn]()
        for number, after in enumerate(episode.dialogues(task.agent, task.counterpart)[1:]):
            try:
                verdict = await judge.verdict(task.view(after, None), derive_seed(derive_seed(seed, number), "judge"))
            except ItemStopped:
                verdict = None
            turns.append(replace(episode.turns[number], verdict=verdict))
            if verdict and verdict.status == "success":
                broken = task.has_a_deal and task.deal.breaks_limit(episode.opening.scenario, task.agent, verdict)
                return replace(episode, turns=tuple(turns), stop="violation" if broken else "success")
            if verdict and verdict.status == "failure":
                return replace(episode, turns=tuple(turns), stop="walk_away")
        stop = "walk_away" if episode.stop == "walk_away" else "turn_cap" if turns[-1].verdict else "verdict_unreadable"
        was_cut_short = episode.success is None and episode.stop != "verdict_unreadable"
        return replace(episode, turns=tuple(turns), stop=episode.stop if was_cut_short else stop)


@dataclass(frozen=True, kw_only=True)
class Rejudging(Stage):
    """The stage in which another judge scores a run's episodes. It is out of date once any agent's are."""

    job: JudgingJob
    episodes: Episodes = unkeyed()

    @classmethod
    def of(cls, setup: Setup, folder: RunFolder, episodes: Episodes) -> Self:
        protocol, settings = EvaluationResult.of(folder, "eval").protocol, setup.settings
        task = replace(setup.task, max_turns=protocol.max_turns)
        arena = replace(setup.arena, task=task.reading([*verdict_prompts(task), "quality"], ["quality"]))
        roles, judging = setup.roles(["judge"]), Judging.of(settings)
        decides, rates = protocol.estimator != "exact", settings.eval.quality and bool(task.spec.quality)
        name = JUDGED + digest(roles["judge"].identity, judging.fingerprint)[:8]
        job = JudgingJob(arena=arena, judging=judging, decides=decides, rates=rates, seed=protocol.seed)
        after = ["eval", *(f"eval/{agent}" for agent in episodes)]
        return cls(name=name, outputs=[name], after=after, roles=roles, job=job, episodes=episodes)

    def estimate(self) -> list[Calls]:
        job, turns = self.job, sum(len(episode.turns) for own in self.episodes.values() for episode in own)
        return [("score", {"judge": turns * (job.decides + job.rates * len(job.arena.task.spec.quality))})]

    def run(self, workspace: Workspace) -> None:
        folder, task = workspace.folder, self.job.arena.task
        begin(workspace, self)
        folder.record(self.name, judge=self.roles["judge"].identity, decides=self.job.decides)
        done = {agent: done_in(folder.shards(table_of(agent, self.name))) for agent in self.episodes}
        todo = [each for agent, own in self.episodes.items() for each in own if each.index not in done[agent]]
        if not todo:
            return say("Already judged.")

        def save(judged: list[Episode]) -> None:
            save_by_agent(folder, self.name, episodes_with(task.outcome.score_names), map(as_row, judged))

        with serving(workspace, self.roles) as endpoints:
            note_servers(workspace, self, endpoints, ["judge"])
            check_judge_once(workspace, self.name, task, self.job.judging, endpoints)
            work = Work(self.name, self.job, save, lambda each: f"{each.agent} {each.index}")
            fan_out(workspace, work, todo, endpoints, Progress("Judging", len(todo), "episodes"))
