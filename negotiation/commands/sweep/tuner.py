"""Trials on Ray Tune."""

import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from negotiation.commands.sweep.space import Values
from negotiation.commands.sweep.trial import Trial
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.errors import UserError
from negotiation.llm.client.endpoint import Ledger
from negotiation.methods.dmna.mining import NoPairs
from negotiation.runtime.progress import say
from negotiation.runtime.resources import grow_towards, require_resources, times_that_fit
from negotiation.stages.endpoints import hosting_for
from negotiation.stages.roles import Roles
from negotiation.stages.workspace import Workspace

Result = dict[str, Any]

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
    score: Callable[[Result], float | None]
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
    keep: Callable[[Result], None],
) -> None:
    """Either the listed `points`, or `count` of the searcher's."""
    from ray import tune

    from negotiation.runtime.applications import start_serve

    class Keeping(tune.Callback):
        def __init__(self, keep: Callable[[Result], None]) -> None:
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
