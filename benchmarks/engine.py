"""Mining with a real model on the transformers engine."""

import time

from benchmarks.common import LONG_REPEATS, SMALL_MODEL, Runs, scratch_settings
from negotiation.commands.running import for_mining
from negotiation.methods.dmna.search_job import Root
from negotiation.runtime.items import Failed
from negotiation.stages.cases import scripted_episodes
from negotiation.stages.endpoints import serving
from negotiation.stages.workspace import Workspace, pool_for

# As many as mining has in flight by default.
_SEARCHES = 32
_COMMON = (
    f"models.default.name={SMALL_MODEL}",
    "counterpart=rules",
    "search.simulations=4",
    "generation.max_tokens=20",
)
_PLAIN = ("in_flight=1", "models.default.concurrency=1", "models.default.estimator=votes", "engine.cache_tokens=0")


def middle_roots(mining: object, count: int) -> list[Root]:
    """The middle turn of as many scripted dialogues."""
    played = (each.dialogues("buyer", "seller") for each in scripted_episodes(mining.data, mining.seed, count))
    states = [stood[(len(stood) - 1) // 2] for stood in played]
    return [Root(index, state.scenario, state) for index, state in enumerate(states)]


def _seconds_per_search(parts: list[slice], *overrides: str) -> list[float]:
    """On a fresh engine, whose start is not counted."""
    with scratch_settings(*_COMMON, *overrides) as settings, Workspace(settings).working() as workspace:
        (mining,) = for_mining(settings).stages
        roots, found = middle_roots(mining, _SEARCHES), []
        with (
            serving(workspace, mining.roles) as endpoints,
            pool_for(mining.job, endpoints, workspace.pace) as pool,
        ):
            for part in parts:
                started = None if pool.unstarted else time.perf_counter()
                for outcomes in pool.map(roots[part]):
                    assert not any(isinstance(each, Failed) for each in outcomes), outcomes
                    started = started or (None if pool.unstarted else time.perf_counter())
                found.append((time.perf_counter() - started) / len(roots[part]))
        return found


def mining_speed() -> Runs:
    # One at a time, a search costs the same whatever else there is to do. So each run of the baseline takes one.
    for plain in _seconds_per_search([slice(index, index + 1) for index in LONG_REPEATS], *_PLAIN):
        (own,) = _seconds_per_search([slice(None)])
        yield {"baseline, seconds a search": plain, "seconds a search": own, "speed-up": plain / own}
