"""The commands as the command line and Python programs call them. Each resumes what an earlier call left undone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

from negotiation.commands.borrowing import borrow
from negotiation.commands.resolve import require_usable, resolve, resolve_for_training, training_stages, workspace_for
from negotiation.commands.results import compare, published, seeds_in
from negotiation.commands.settings import over_run, require_same_judge
from negotiation.commands.tabling import tabulated
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.episode import Episode
from negotiation.core.errors import UserError
from negotiation.evaluation.metrics import own_metrics
from negotiation.evaluation.stage.agent import AgentResult, Borrowed, table_of
from negotiation.evaluation.stage.episode_job import EpisodeJob, EpisodeSpec
from negotiation.evaluation.stage.further import Rejudging
from negotiation.evaluation.stage.stage import Evaluation
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.llm.client.chat import connect
from negotiation.llm.client.endpoint import Endpoint
from negotiation.llm.engines.weights import require_weights
from negotiation.methods import METHODS
from negotiation.runtime.curves import require_trackers
from negotiation.runtime.progress import say
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.base import Stage
from negotiation.stages.endpoints import finish, probe_servers, serving
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Workspace


@dataclass(frozen=True)
class Schedule:
    """A command's stages, in order. `mined` are those whose results it takes as they are."""

    setup: Setup
    stages: Sequence[Stage]
    trains: bool = True
    mined: Sequence[Stage] = ()

    def __post_init__(self) -> None:
        if self.trains and self.setup.settings.weights:
            raise UserError("`weights` is for `negotiate eval`, which trains nothing. Leave it out.")

    def estimate(self) -> list[tuple[str, dict[str, int]]]:
        """Counts the model calls by role, for each part of the work. It refuses the files that the run would refuse."""
        self.read_data()
        parts = [part for stage in self.stages for part in stage.estimate()]
        return [(label, {role: round(count) for role, count in calls.items() if count}) for label, calls in parts]

    def read_data(self) -> None:
        """Reads every stage's data now, so that a mistake in a file shows before any work."""
        for stage in self.stages:
            _ = stage.fingerprint, stage.extent

    def require_models(self, workspace: Workspace) -> None:
        """Checks every stage's servers and weights now. A last stage on its own finds them soon enough."""
        left = [stage for stage in self.stages if not workspace.folder.has(stage.outputs[-1])]
        if all(stage is self.stages[-1] for stage in left):
            return
        roles = reduce(or_, (stage.called for stage in (*left, self.stages[-1])))
        probe_servers(workspace, roles)
        names = [stage.weights_to_tune for stage in left]
        names += [role.model.name for role in roles.by_name.values() if not (role.output or role.model.base_url)]
        for name in dict.fromkeys(filter(None, names)):
            require_weights(name)

    def follow(self, workspace: Workspace) -> None:
        """Runs the stages. Whatever would stop a later one stops the command first, before hours are spent."""
        folder = workspace.folder
        if self.trains:
            if folder.links:
                other = borrowed.name if (borrowed := Borrowed.of(folder)) else "a sweep's other trials"
                raise UserError(f"{folder.name} shares its training with {other}. Choose another `out`.")
            folder.require_match("warmup", {"warmup.source": self.setup.settings.warmup.source}, ["warmup"])
        if not all(folder.has(stage.outputs[-1]) for stage in self.mined):
            raise UserError(f"{folder.name} has no pairs. Run `negotiate mine` first, or set data.pairs.")
        self.read_data()
        require_trackers(workspace.curves)
        for stage in self.stages:
            folder.require_match(stage.name, stage.fingerprint, stage.outputs)
        self.require_models(workspace)
        for stage in self.stages:
            stage.run(workspace)


def for_run(settings: Settings) -> Schedule:
    setup = resolve_for_training(settings)
    if setup.is_named("policy") and any(design.writer == "policy" for design in setup.designs.values()):
        raise UserError(
            "`run` evaluates the policy that it trains, and models.policy.name names another. Leave it out, or "
            "use `mine` and `train`, load the policy on your server, and then `eval`."
        )
    return Schedule(setup, [*training_stages(setup), Evaluation.of(setup)])


def for_mining(settings: Settings) -> Schedule:
    """Schedules all that comes before the last round of DPO."""
    setup = resolve_for_training(settings.model_copy(update={"data": settings.data.model_copy(update={"pairs": None})}))
    return Schedule(setup, METHODS["tuned"].stages(setup.training)[:-1])


def for_training(settings: Settings) -> Schedule:
    setup = resolve_for_training(settings)
    stages = training_stages(setup)
    return Schedule(setup, [each for each in stages if not each.mines], mined=[each for each in stages if each.mines])


def for_evaluation(settings: Settings) -> Schedule:
    """Schedules the evaluation, after the warm-up that its agents need if the folder has none."""
    if settings.weights:
        # A dry run has made no links, and reads the weights where they are.
        out = settings.out if Borrowed.of(RunFolder(settings.out)) else settings.weights
        setup = resolve(settings.model_copy(update={"out": out}))
        return Schedule(setup, [Evaluation.of(setup)], trains=False)
    warmup = METHODS["warmed"]
    setup = resolve(settings, [warmup])
    writers = [each for design in setup.designs.values() for each in setup.rests_on(design) if each.role]
    lacking = any("warmup" in each.stages for each in writers) and not RunFolder(settings.out).has("warmup")
    return Schedule(setup, [*(warmup.stages(setup) if lacking else []), Evaluation.of(setup)], trains=False)


def with_each_seed(asked: Settings) -> list[Settings]:
    """Returns the settings of each seed's run, in a folder of its own. A folder of such runs keeps to its seeds."""
    is_a_run = (folder := RunFolder(asked.out)).has("run.json")
    seeds = asked.seeds or (() if is_a_run else seeds_in(folder))
    if seeds and asked.weights:
        raise UserError("`weights` are those of one seed. Evaluate each into a folder of its own, and compare those.")
    if seeds and not asked.seeds and "seed" in asked.model_fields_set:
        raise UserError(f"{asked.out} has a run for each of several seeds. Give seeds=[{asked.seed}].")
    if seeds and is_a_run:
        raise UserError(f"{asked.out} is a run with one seed. For `seeds`, choose another `out`.")
    each = [{"seed": seed, "seeds": (), "out": f"{asked.out.rstrip('/')}/seed-{seed}"} for seed in seeds]
    return [with_values(asked, values) for values in each] or [asked]


def _across_seeds(command: Callable[[Settings], dict[str, Any]], settings: Settings) -> dict[str, Any]:
    if (runs := with_each_seed(settings)) == [settings]:
        return command(settings)
    for each in runs:
        say(f"Seed {each.seed}, in {each.out}")
        command(each)
    return compare([each.out for each in runs], settings.out, settings.report.private)


def run(settings: Settings) -> dict[str, Any]:
    """Train what the agents need, evaluate them and report. Returns what metrics.json holds."""
    if settings.table.rows:
        return tabulated(settings, run)
    return _across_seeds(lambda each: _evaluated(for_run(each)), settings)


def evaluate(settings: Settings) -> dict[str, Any]:
    """Play the agents and report. Returns what metrics.json holds."""
    return _across_seeds(lambda each: _evaluated(for_evaluation(borrow(each))), settings)


def mine(settings: Settings) -> Path | str:
    """Mine preference pairs, after any warm-up and earlier rounds. Returns their folder, or its URI: with `seeds`, the
    last one's."""
    return [_last_output(for_mining(each)) for each in with_each_seed(settings)][-1]


def train(settings: Settings) -> Path | str:
    """Train what the agents need, with the pairs that are there. Returns the last result's folder, or its URI."""
    if not for_training(settings).stages:
        raise UserError(f"There is nothing to train for agents={list(settings.agents)}.")
    return [_last_output(for_training(each)) for each in with_each_seed(settings)][-1]


def write_report(settings: Settings) -> dict[str, Any]:
    """Write metrics.json and report.html again from what the folder holds. Returns what metrics.json holds."""
    return _across_seeds(_reported, settings)


def score(settings: Settings) -> dict[str, Any]:
    """Score the stored episodes by `models.judge` or by `eval.metrics`, and report. Returns what metrics.json holds."""
    return _across_seeds(_scored, settings)


def _existing(settings: Settings) -> RunFolder:
    if not (folder := RunFolder(settings.out)).has("run.json"):
        raise UserError(f"{folder.name} is not a run folder. Set `out`.")
    return folder


def _reported(settings: Settings) -> dict[str, Any]:
    require_same_judge(settings, folder := _existing(settings))
    with folder.locked():
        return published(folder, settings)


def for_scoring(asked: Settings) -> Schedule:
    folder, setup = _existing(asked), resolve(with_values(over_run(asked), {"agents": ["standard"]}), served=True)
    episodes, names_a_judge = read_episodes(folder), "judge" in asked.models.model_fields_set
    if not (names_a_judge or own_metrics(asked.eval)):
        raise UserError("Name what is to score the episodes: models.judge, or eval.metrics.")
    if not names_a_judge:
        return Schedule(setup, [], trains=False)
    # The run may have left the ratings out, and they are what a judge is named for.
    rating = replace(setup, settings=with_values(setup.settings, {"eval.quality": asked.eval.quality}))
    stage = Rejudging.of(rating, folder, episodes)
    if not (stage.job.decides or stage.job.rates):
        raise UserError("The outcomes of this run are exact, so with eval.quality=false a judge has nothing to score.")
    return Schedule(setup, [stage], trains=False)


def _scored(settings: Settings) -> dict[str, Any]:
    schedule = for_scoring(settings)
    with workspace_for(schedule.setup).working() as workspace:
        schedule.follow(workspace)
        return published(workspace.folder, settings)


def _evaluated(schedule: Schedule) -> dict[str, Any]:
    with workspace_for(schedule.setup).working() as workspace:
        require_usable(schedule.setup, workspace.folder)
        _note_unread_words(schedule.setup, workspace.folder)
        schedule.follow(workspace)
        if (settings := schedule.setup.settings).eval.show in settings.agents:
            _record_a_dialogue(settings, str(settings.eval.show), workspace)
        return published(workspace.folder, settings)


def _note_unread_words(setup: Setup, folder: RunFolder) -> None:
    """Tells the user why a model starts for a planner that needs none to decide."""
    if setup.settings.wording == "auto" and not setup.population.reads_words:
        for name, design in setup.designs.items():
            if design.planner and design.worder and not folder.has(table_of(name)):
                say(f"Note: no opponent reads the words that a model writes for {name}. wording=template asks none.")


def _last_output(schedule: Schedule) -> Path | str:
    with workspace_for(schedule.setup).working() as workspace:
        schedule.follow(workspace)
        result = workspace.folder.place(schedule.stages[-1].outputs[-1])
        return result.location if result.remote else Path(result.path)


def _record_a_dialogue(settings: Settings, agent: str, workspace: Workspace) -> None:
    """Plays an agent's first success again with a model's words, for its record. It counts in no figure."""
    folder = workspace.folder
    if AgentResult.of(folder, f"eval/{agent}").shown:
        return
    worded = {"agents": [agent], "wording": "model", "eval.quality": False}
    evaluation = Evaluation.of(resolve(with_values(settings, worded)))
    played = folder.shards(table_of(agent)).rows(["index", "success"])
    index = min(played, key=lambda row: (not row["success"], row["index"]), default={"index": 0})["index"]
    with serving(workspace, evaluation.called) as endpoints:
        episode = finish(_played(evaluation.job(folder), evaluation.case(agent, index), endpoints))
    task = evaluation.arena.task.seated(episode.opening.scenario)
    lines = [task.fill(task.spec.setting, episode.opening.scenario, None).strip()]
    for message in episode.dialogues(task.agent, task.counterpart)[-1].messages:
        lines.append(f"{message.speaker.capitalize()}{f' ({agent})' * (message.speaker == task.agent)}: {message.text}")
    folder.record(f"eval/{agent}", shown=lines)


async def _played(job: EpisodeJob, case: EpisodeSpec, endpoints: dict[str, Endpoint]) -> Episode:
    async with connect(endpoints) as models:
        return (await job(case, models))[0]
