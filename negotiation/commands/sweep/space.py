"""Which values a sweep tries."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from negotiation.config.evaluation import Range, SweepSettings
from negotiation.core.errors import UserError
from negotiation.core.seeds import derive_seed, random_for

Values = dict[str, Any]

_FIXED = ("out", "agents", "eval.split", "sweep", "budget")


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
