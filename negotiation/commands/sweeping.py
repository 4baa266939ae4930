"""A sweep: the trials on validation scenarios, then the winner alone on the test set."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from operator import or_
from pathlib import Path
from typing import Any

import yaml

from negotiation.commands.resolve import resolve, workspace_for
from negotiation.commands.settings import spelled_out
from negotiation.commands.trials import (
    Trial,
    TrialRow,
    Values,
    played_on_tune,
    run_trials,
    sharing_servers,
    trials_at_once,
)
from negotiation.config import Settings
from negotiation.config.evaluation import Range, SweepSettings
from negotiation.config.recipes import with_values
from negotiation.core.errors import UserError
from negotiation.core.seeds import derive_seed, random_for
from negotiation.core.spec import unkeyed
from negotiation.evaluation.metrics import all_metrics, metric_named
from negotiation.evaluation.report.exports import trials_csv, trials_plot
from negotiation.evaluation.report.labels import figure
from negotiation.runtime.progress import say
from negotiation.stages.base import Recorded, begin, note_servers
from negotiation.stages.endpoints import Roles, probe_servers
from negotiation.stages.workspace import Workspace

_FIXED = ("out", "agents", "eval.split", "sweep", "budget")


@dataclass(frozen=True, kw_only=True)
class _Sweep(Recorded):
    """A sweep's own record, which holds all its trials to the same models."""

    roles: Roles = unkeyed()


def sweep(settings: Settings) -> dict[str, Any]:
    """Runs a sweep. Returns the `trials`, best first, the `metric`, and the winner's `test` metrics and folder."""
    settings = _checked(settings)
    with workspace_for(resolve(settings)).working() as workspace:
        if set(workspace.folder.stages) - {"sweep"}:
            raise UserError(f"{workspace.folder.name} holds a run. Choose another `out` for the sweep.")
        results = _all_trials(settings, workspace)
        score = partial(_score, settings.sweep.metric)
        scored = sorted(
            (each for each in results if score(each) is not None),
            key=lambda each: (-(score(each) or 0), each["training_calls"], each["folder"]),
        )
        ranked = [*scored, *(each for each in results if score(each) is None)]
        metric = settings.sweep.metric or next((each["headline"] for each in scored), "sr")
        workspace.folder.write_text("trials.csv", trials_csv(ranked, metric))
        if unfinished := [each for each in results if not each["complete"]]:
            cause = unfinished[0].get("error", "Some of its items were set aside.")
            raise UserError(f"{len(unfinished)} trials are unfinished, and the same command goes on. {cause}")
        if not scored:
            raise UserError(f"No trial has a value for {metric}. {results[0].get('error', '')}".strip())
        workspace.folder.write_text("trials.svg", trials_plot(scored, metric))
        winner = Trial(settings, scored[0]["values"], "test")
        elsewhere = {"out": f"{settings.out.rstrip('/')}-best"}
        best = spelled_out(with_values(settings, {**winner.values, **elsewhere})).as_recipe()
        del best["sweep"]
        workspace.folder.write_text("best.yaml", yaml.safe_dump(best, sort_keys=False))
        say(f"Playing the best trial on the test set: {_words(winner.values)}")
        test = winner.play(workspace.ledger)
        return {
            "trials": ranked,
            "metric": metric,
            "test": test,
            "test_folder": f"{workspace.folder.name}/{winner.folder}",
        }


def sweep_calls(settings: Settings) -> list[tuple[str, dict[str, int]]]:
    """Estimates a sweep's model calls, with each shared stage once. Optuna's trials count as random ones."""
    settings = _checked(settings)
    seen, parts = set[str](), []
    for values in listed_points(settings.sweep, settings.seed):
        trial = Trial(settings, values)
        stages = [stage for stage in trial.schedule.stages if trial.folders[stage.name] not in seen]
        seen |= {*trial.folders.values()}
        estimate = replace(trial.schedule, stages=stages).estimate()
        parts += [(f"{label} ({_words(values)})", calls) for label, calls in estimate]
    return parts


def _checked(asked: Settings) -> Settings:
    """Refuses an unsound sweep, and adds its folder's protocol, splits and wording, which no trial's folder knows."""
    found = (whole := resolve(asked)).settings
    # Only manners that are not the default are named, since `best.yaml` would otherwise be served without any.
    unusual = {"manners": found.manners} if found.manners == whole.task.is_built_in else {}
    settings = asked.model_copy(update={"acts": found.acts, "data": found.data, "wording": found.wording, **unusual})
    require_space(settings.sweep)
    for values in corners(settings.sweep):
        setup = Trial(settings, values).schedule.setup
        task, data = setup.task, setup.settings.data
        if task.is_built_in and data.hold_out and data.test and not (data.train or data.valid):
            raise UserError(
                f"Invented scenarios would choose the settings for {data.test}. Set data.valid, or name that file as "
                "data.train too, and it is split three ways."
            )
    known = all_metrics(task.spec.quality)
    if settings.sweep.metric not in (None, *known):
        raise UserError(f"sweep.metric must be one of {', '.join(known)}.")
    return settings


def _score(metric: str | None, result: TrialRow) -> float | None:
    """A trial's mean on the metric, signed so that higher is better."""
    name = metric or result.get("headline", "")
    mean: float | None = result.get("figures", {}).get(name, {}).get("mean")
    return None if mean is None else metric_named(name).merit(mean)


def _words(values: Any) -> str:
    return " ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}" for name, value in values.items()
    )


def _all_trials(settings: Settings, workspace: Workspace) -> list[TrialRow]:
    space, first = settings.sweep, Trial(settings, corners(settings.sweep)[0])
    roles = reduce(or_, (stage.called for stage in first.schedule.stages))
    fixed = roles.only(name for name, role in roles.by_name.items() if role.model.base_url not in first.addresses)
    record = _Sweep(name="sweep", outputs=["trials"], after=[], roles=fixed)
    begin(workspace, record)
    workspace.record_settings()
    score, guided = partial(_score, space.metric), space.method == "optuna"
    points: list[Values] = [] if guided else listed_points(space, settings.seed)
    points = [each for place, each in enumerate(points) if each not in points[:place]]
    log: list[TrialRow] = workspace.folder.stages["sweep"].get("trials", [])
    # A trial of an earlier run counts if these settings would lead to the same folder.
    results = [
        Trial(settings, each["values"]).scored_again(each)
        for each in log
        if each["complete"]
        and (covers(space, each["values"]) if guided else each["values"] in points)
        and each["folder"] == Trial(settings, each["values"]).folder
    ]
    total = space.trials if guided else len(points)
    if results:
        say(f"Already done: {len(results)} of {total} trials.")

    def keep(result: TrialRow) -> None:
        results.append(result)
        log.append(result)
        workspace.folder.record("sweep", trials=log)
        metric = space.metric or result.get("headline", "")
        found = result.get("error") or f"{metric} {figure(metric, result['figures'].get(metric))}"
        say(f"Trial {len(results)}/{total}: {_words(result['values'])}: {found}")

    if len(results) < total:
        first.schedule.read_data()
        first.schedule.require_models(workspace)
        note_servers(workspace, record, probe_servers(workspace, fixed))
        at_once = trials_at_once(workspace, first)
        say(f"Running {total - len(results)} trials, {at_once} at a time.")
        known = [(each["values"], value) for each in results if (value := score(each)) is not None]
        search = optuna_search(space, settings.seed, known) if guided else None
        left = [each for each in points if each not in [result["values"] for result in results]]
        shared = with_values(sharing_servers(settings, at_once), {"out": workspace.folder.root.location})
        play = partial(played_on_tune, shared, workspace.ledger, score, Path.cwd())
        storage = workspace.folder.place("tune")
        run_trials(play, left, search, total - len(results), at_once, str(storage), keep)
        storage.delete()
    return results


def require_space(sweep: SweepSettings) -> None:
    if not (sweep.grid or sweep.ranges):
        raise UserError("There is nothing to sweep. Give values, such as 'sweep.grid.dpo.beta=[0.1,0.3]'.")
    for name in (*sweep.grid, *sweep.ranges):
        if name in ("seed", "seeds", "eval.seed"):
            raise UserError(
                "A sweep over seed would pick the luckiest run, and not a better setting. "
                "To see how much seeds matter, give seeds=[0,1,2] to `negotiate run`."
            )
        if name in _FIXED or name.partition(".")[0] in _FIXED:
            raise UserError(f"{name} cannot differ between the trials of a sweep.")


def listed_points(sweep: SweepSettings, seed: int) -> list[Values]:
    """Lists the whole grid, or the seeded draws. A sweep with more trials starts with those of one with fewer."""
    if sweep.method == "grid":
        return [dict(zip(sweep.grid, values, strict=True)) for values in product(*sweep.grid.values())]
    return [_drawn(sweep, derive_seed(seed, "sweep", number)) for number in range(sweep.trials)]


def corners(sweep: SweepSettings) -> list[Values]:
    """Lists each value and both ends of each range, one at a time, so that a wrong one shows before any trial."""
    options = {**sweep.grid, **{name: [each.low, each.high] for name, each in sweep.ranges.items()}}
    first = {name: values[0] for name, values in options.items()}
    return [first | {name: value} for name, values in options.items() for value in values]


def _is_whole(bounds: Range) -> bool:
    return isinstance(bounds.low, int) and isinstance(bounds.high, int)


def _drawn(sweep: SweepSettings, seed: int) -> Values:
    values = {name: random_for(seed, name).choice(options) for name, options in sweep.grid.items()}
    for name, bounds in sweep.ranges.items():
        random, low, high = random_for(seed, name), bounds.low, bounds.high + _is_whole(bounds)
        value = math.exp(random.uniform(math.log(low), math.log(high))) if bounds.log else random.uniform(low, high)
        values[name] = min(math.floor(value), bounds.high) if _is_whole(bounds) else value
    return values


def optuna_search(sweep: SweepSettings, seed: int, scored: Sequence[tuple[Mapping[str, Any], float]]) -> Any:
    """A searcher that raises "score", and knows the trials of earlier runs."""
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
    from ray.tune.search.optuna import OptunaSearch

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space: dict[str, Any] = {name: CategoricalDistribution(options) for name, options in sweep.grid.items()}
    for name, bounds in sweep.ranges.items():
        space[name] = (IntDistribution if _is_whole(bounds) else FloatDistribution)(
            bounds.low, bounds.high, log=bounds.log
        )
    # With the same seed, a restarted sweep would propose its first points again. Optuna's usual ten random ones would
    # be most of a sweep whose trials take hours.
    sampler = optuna.samplers.TPESampler(seed=derive_seed(seed, len(scored)), n_startup_trials=len(space) + 1)
    search = OptunaSearch(space, metric="score", mode="max", sampler=sampler)
    for values, score in scored:
        search.add_evaluated_point(dict(values), score)
    return search


def covers(sweep: SweepSettings, values: Mapping[str, Any]) -> bool:
    return (
        values.keys() == {*sweep.grid, *sweep.ranges}
        and all(values[name] in options for name, options in sweep.grid.items())
        and all(each.low <= values[name] <= each.high for name, each in sweep.ranges.items())
    )
