"""A sweep's trials, on Ray Tune. Each stage of a trial's training is in a folder that other trials may share."""

import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from negotiation.commands.resolve import workspace_for
from negotiation.commands.results import metrics_of, published
from negotiation.commands.running import Schedule, for_run
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest
from negotiation.core.spec import Fingerprint
from negotiation.evaluation.comparison import headline
from negotiation.evaluation.stage.stage import Evaluation
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.llm.client.endpoint import Ledger
from negotiation.methods.dmna.mining import NoPairs
from negotiation.runtime.progress import say
from negotiation.runtime.resources import grow_towards, require_resources, times_that_fit
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.formats import as_in_format_1
from negotiation.stages.base import Recorded, Result, Stage
from negotiation.stages.endpoints import Roles, hosting_for
from negotiation.stages.workspace import Workspace

Values = dict[str, Any]
TrialRow = dict[str, Any]

_QUIET_TUNE = {
    # A trial reads the recipe's relative paths.
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    # The newer reporter prints its own tables whatever the verbosity.
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
}


@dataclass(frozen=True)
class Trial:
    """One run with some `values` changed. `base` has the sweep's folder as its `out`."""

    base: Settings
    values: Mapping[str, Any]
    split: str = "valid"

    @property
    def agent(self) -> str:
        return self.base.sweep.agent or self.base.agents[-1]

    @cached_property
    def schedule(self) -> Schedule:
        own = {"out": self._path("trials"), "eval.split": self.split}
        agents = {"agents": [self.agent]} if self.split == "valid" else {}
        return for_run(with_values(self.base, {**self.values, **own, **agents}))

    @property
    def evaluation(self) -> Evaluation:
        return cast(Evaluation, self.schedule.stages[-1])

    @cached_property
    def folders(self) -> dict[str, str]:
        """Each stage's folder. One that format 1 named keeps that name, if it holds the same work."""
        found: dict[str, str] = {}
        for stage in self.schedule.stages:
            old = self._name(stage, found, lambda each: as_in_format_1(each.name, each.fingerprint))
            earlier = RunFolder(self._path(old))
            is_there = all(earlier.holds(each.name, each.fingerprint) for each in self._records(stage))
            found[stage.name] = old if is_there else self._name(stage, found, lambda each: each.fingerprint)
        return found

    @property
    def folder(self) -> str:
        return self.folders["eval"]

    def _records(self, stage: Stage) -> list[Recorded]:
        return [stage, *self.evaluation.entrants] if stage is self.evaluation else [stage]

    def _name(self, stage: Stage, before: Mapping[str, str], of: Callable[[Recorded], Fingerprint]) -> str:
        """Names a stage's folder by a digest of all that decides its content."""
        # An address is in no fingerprint, but one that is swept stands for another model.
        roles = [role for each in self._records(stage) for role in each.roles.by_name.values()]
        swept = sorted((role.section, role.model.base_url) for role in roles if role.model.base_url in self.addresses)
        if stage is self.evaluation:
            agents = [(of(each), each.known["code"]) for each in self.evaluation.entrants]
            content = digest(list(before.values()), of(stage), agents, self.evaluation.count, *swept)
            return f"{'trials' if self.split == 'valid' else 'test'}/{content[:10]}"
        own = (of(stage), *stage.extent) if stage.extent else of(stage)
        content = digest(own, [before[name] for name in stage.after if name in before], *swept)
        return f"stages/{stage.name}-{content[:10]}"

    @property
    def addresses(self) -> set[str]:
        return {str(value).rstrip("/") for name, value in self.values.items() if name.endswith("base_url") and value}

    def _path(self, folder: str) -> str:
        return f"{self.base.out.rstrip('/')}/{folder}"

    def play(self, ledger: Ledger | None) -> dict[str, Any]:
        """Runs the trial, and returns what its metrics.json holds. It waits for a stage under way in another trial."""
        made: dict[str, RunFolder] = {}
        for stage in self.schedule.stages:
            workspace = workspace_for(self.schedule.setup, self._path(self.folders[stage.name]), ledger)
            with workspace.working(wait=True) as own:
                for name, folder in made.items():
                    if stage is self.evaluation or name in stage.after:
                        own.folder.borrow(folder, name)
                stage.run(own)
                made[stage.name] = own.folder
                metrics = published(own.folder, self.base) if stage is self.evaluation else {}
        return metrics

    def result(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        """Makes the trial's row of the table. Training is counted in full, even if other trials shared it."""
        folder = RunFolder(self._path(self.folder))
        results = [Result.of(folder, stage) for stage in folder.stages]
        mining = sum(used["calls"] for each in results for used in each.summary.get("usage", {}).values())
        rollouts = sum(row.get("model_calls", 0) for each in results for row in each.summary.get("history", []))
        return {
            "values": dict(self.values),
            "folder": self.folder,
            "headline": headline(metrics["agents"]),
            "figures": metrics["agents"][self.agent],
            "training_calls": round(mining + rollouts),
            "complete": not any(each.set_aside for each in results),
        }

    def scored_again(self, result: dict[str, Any]) -> dict[str, Any]:
        """Scores an earlier row again from its episodes, so that all trials are scored by the same rules."""
        folder = RunFolder(self._path(result["folder"]))
        if not folder.has("episodes"):
            return result
        agents = metrics_of(folder, read_episodes(folder))["agents"]
        return result | {"headline": headline(agents), "figures": agents[self.agent]}


def trials_at_once(workspace: Workspace, trial: Trial) -> int:
    """Counts how many of `sweep.concurrent` trials fit. With more, they would starve each other."""
    from negotiation.stages.training.ray_train import training_demand

    settings, trains = trial.schedule.setup.settings, len(trial.schedule.stages) > 1
    # What the trial will tune, it will host too, over the model that it starts from.
    roles = trial.evaluation.called
    hosted = {
        name: replace(role, named=role.named.model_copy(update={"base_url": None}), output=None)
        for name, role in roles.by_name.items()
        if role.output
    }
    playing = Counter(hosting_for(workspace, roles | Roles(hosted)).demand) + Counter(CPU=settings.workers)
    training = Counter(training_demand(settings.train) if trains else {})
    plans = any(each.design.planner for each in trial.evaluation.entrants)
    demand = (playing | training) + Counter(CPU=1 + settings.train.workers * plans)
    require_resources("One trial, with its engines, trainers and workers,", demand)
    try:
        grow_towards({name: amount * settings.sweep.concurrent for name, amount in demand.items()})
    except UserError as error:
        say(f"Going on with the nodes that are there. {error}")
    fitting = min(settings.sweep.concurrent, max(1, times_that_fit(demand)))
    if fitting < settings.sweep.concurrent:
        say(f"The cluster has room for {fitting} trials at once, each needing {dict(demand)}.")
    return fitting


def sharing_servers(settings: Settings, trials: int) -> Settings:
    """Divides each server's `concurrency` among the trials, so that its limit holds across them."""
    models = {role: settings.models.of(role) for role, own in settings.models if own}
    shares = {
        f"models.{role}.concurrency": max(1, model.concurrency // trials) if model.base_url else model.concurrency
        for role, model in models.items()
    }
    return with_values(settings, shares)


def played_on_tune(
    settings: Settings, ledger: Ledger | None, score: Callable[[TrialRow], float | None], cwd: Path, config: Values
) -> dict[str, Any]:
    """Plays one trial in Tune's worker. Relative paths start at `cwd`, since a running Ray may have another folder."""
    # A node that lacks it has the job's uploaded files as its working folder.
    with chdir(cwd if cwd.is_dir() else Path.cwd()):
        trial = Trial(settings, config.get("values", config))
        try:
            row = trial.result(trial.play(ledger))
        except UserError as error:
            row = {"values": trial.values, "folder": trial.folder, "error": str(error)}
            row["complete"] = isinstance(error, NoPairs)
    # As text, since Tune would flatten it.
    return {"result": json.dumps(row), "score": float("nan") if (value := score(row)) is None else value}


def run_trials(
    trainable: Callable[[Values], dict[str, Any]],
    points: Sequence[Values],
    search: Any,
    count: int,
    at_once: int,
    storage: str,
    keep: Callable[[TrialRow], None],
) -> None:
    """Runs the listed `points`, or else `count` of the searcher's, and gives each row to `keep`."""
    from ray import tune

    from negotiation.runtime.applications import start_serve

    class Keeping(tune.Callback):
        def __init__(self, keep: Callable[[TrialRow], None]) -> None:
            self._keep = keep

        def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **_: Any) -> None:
            self._keep(json.loads(result["result"]))

        def __getstate__(self) -> None:
            """Tune pickles its callbacks for a restore of its own. A sweep resumes from its folder instead."""

    os.environ.update(_QUIET_TUNE)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    # Started by a trial, Serve would be placed among that trial's resources.
    start_serve()
    results = tune.Tuner(
        tune.with_resources(lambda config: trainable(config), {"cpu": 1}),
        param_space=None if search else {"values": tune.grid_search(points)},
        tune_config=tune.TuneConfig(
            search_alg=search, num_samples=count if search else 1, max_concurrent_trials=at_once, reuse_actors=True
        ),
        run_config=tune.RunConfig(
            storage_path=storage,
            verbose=0,
            callbacks=[Keeping(keep)],
            failure_config=tune.FailureConfig(max_failures=1),
        ),
    ).fit()
    if results.errors:
        raise RuntimeError(f"{len(results.errors)} trials crashed. The same command goes on.") from results.errors[0]
