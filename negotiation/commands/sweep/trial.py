"""A sweep's trials, on Ray Tune. Each stage of a trial's training is in a folder that other trials may share."""

import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from negotiation.commands.resolve import workspace_for
from negotiation.commands.results import metrics_of, published
from negotiation.commands.running import Schedule, for_run
from negotiation.commands.sweep.space import Values
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest
from negotiation.core.spec import Fingerprint
from negotiation.evaluation.ranking import headline
from negotiation.evaluation.stage.stage import Evaluation
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.llm.client.endpoint import Ledger
from negotiation.methods.dmna.mining import NoPairs
from negotiation.runtime.progress import say
from negotiation.runtime.resources import grow_towards, require_resources, times_that_fit
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.formats import as_in_format_1
from negotiation.stages.base import Recorded, Result, Stage
from negotiation.stages.endpoints import hosting_for
from negotiation.stages.roles import Roles
from negotiation.stages.workspace import Workspace


@dataclass(frozen=True)
class Trial:
    """`base` has the sweep's folder as its `out`. Folders are named by all that decides their content."""

    base: Settings
    values: Mapping[str, Any]
    split: str = "valid"

    @property
    def agent(self) -> str:
        return self.base.sweep.agent or self.base.agents[-1]

    @cached_property
    def schedule(self) -> Schedule:
        own = {"out": self._path("trials"), "eval.split": self.split}
        return for_run(
            with_values(self.base, {**self.values, **own} | ({"agents": [self.agent]} if self.split == "valid" else {}))
        )

    @property
    def evaluation(self) -> Evaluation:
        return cast(Evaluation, self.schedule.stages[-1])

    @cached_property
    def folders(self) -> dict[str, str]:
        """By stage."""
        found: dict[str, str] = {}
        for stage in self.schedule.stages[:-1]:
            found[stage.name] = self._stage_folder(stage, [found[name] for name in stage.after if name in found])
        evaluation, entrants = self.evaluation, self.evaluation.entrants

        def content(of: Callable[[Recorded], Fingerprint]) -> tuple[object, ...]:
            return list(found.values()), of(evaluation), [(of(each), each.code) for each in entrants], evaluation.count

        return found | {
            "eval": self._named("trials/" if self.split == "valid" else "test/", [evaluation, *entrants], content)
        }

    @property
    def folder(self) -> str:
        return self.folders["eval"]

    def _stage_folder(self, stage: Stage, before: Sequence[str]) -> str:
        return self._named(
            f"stages/{stage.name}-",
            [stage],
            lambda of: ((of(stage), *stage.extent) if stage.extent else of(stage), before),
        )

    def _named(
        self,
        prefix: str,
        parts: Sequence[Recorded],
        content: Callable[[Callable[[Recorded], Fingerprint]], tuple[object, ...]],
    ) -> str:
        """An address is in no fingerprint, but one that is swept stands for another model."""
        addresses = sorted(
            (role.section, role.model.base_url)
            for each in parts
            for role in each.roles.by_name.values()
            if role.model.base_url in self.addresses
        )

        def name(of: Callable[[Recorded], Fingerprint]) -> str:
            return prefix + digest(*content(of), *addresses)[:10]

        earlier = RunFolder(self._path(old := name(lambda each: as_in_format_1(each.name, each.fingerprint))))
        return (
            old
            if all(earlier.holds(each.name, each.fingerprint) for each in parts)
            else name(lambda each: each.fingerprint)
        )

    @property
    def addresses(self) -> set[str]:
        return {str(value).rstrip("/") for name, value in self.values.items() if name.endswith("base_url") and value}

    def _path(self, folder: str) -> str:
        return f"{self.base.out.rstrip('/')}/{folder}"

    def play(self, ledger: Ledger | None) -> dict[str, Any]:
        """Returns what its metrics.json holds. A trial that needs a stage under way in another waits for it."""
        made: dict[str, RunFolder] = {}
        for stage in self.schedule.stages:
            with workspace_for(self.schedule.setup, self._path(self.folders[stage.name]), ledger).working(
                wait=True
            ) as own:
                for name, folder in made.items():
                    if stage is self.evaluation or name in stage.after:
                        own.folder.borrow(folder, name)
                stage.run(own)
                made[stage.name] = own.folder
                metrics = published(own.folder, self.base) if stage is self.evaluation else {}
        return metrics

    def result(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        """Its row in the table. Training is counted in full, whether or not other trials shared it."""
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
        """An earlier result with the figures of its episodes, so that all trials are scored by the same rules."""
        folder = RunFolder(self._path(result["folder"]))
        if not folder.has("episodes"):
            return result
        agents = metrics_of(folder, read_episodes(folder))["agents"]
        return result | {"headline": headline(agents), "figures": agents[self.agent]}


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


def trials_at_once(workspace: Workspace, trial: Trial) -> int:
    """As many of `sweep.concurrent` as fit. With more, their engines, trainers and actors would starve each other."""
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
    """A server's limit holds across the trials."""
    roles = {role: settings.models.of(role) for role, own in settings.models if own}
    limits = {role: model.concurrency for role, model in roles.items()}
    shares = {
        f"models.{role}.concurrency": max(1, limit // trials) if roles[role].base_url else limit
        for role, limit in limits.items()
    }
    return with_values(settings, shares)


@dataclass(frozen=True)
class Trainable:
    settings: Settings
    ledger: Ledger | None
    score: Callable[[TrialRow], float | None]
    folder: Path = field(default_factory=Path.cwd)
    """The command's working folder, where relative paths start. A Ray that was already running has another."""

    def __call__(self, config: dict[str, Any]) -> dict[str, Any]:
        # A node that lacks it has the job's uploaded files as its working folder.
        with chdir(self.folder if self.folder.is_dir() else Path.cwd()):
            return self._played(config)

    def _played(self, config: dict[str, Any]) -> dict[str, Any]:
        trial = Trial(self.settings, config.get("values", config))
        try:
            result = trial.result(trial.play(self.ledger))
        except UserError as error:
            result = {"values": trial.values, "folder": trial.folder, "error": str(error)}
            result["complete"] = isinstance(error, NoPairs)
        score = self.score(result)
        # As text, since Tune would flatten it.
        return {"result": json.dumps(result), "score": float("nan") if score is None else score}


def run_trials(
    trainable: Trainable,
    points: Sequence[Values],
    search: Any,
    count: int,
    at_once: int,
    storage: str,
    keep: Callable[[TrialRow], None],
) -> None:
    """Either the listed `points`, or `count` of the searcher's."""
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
