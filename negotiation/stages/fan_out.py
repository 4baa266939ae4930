"""Fanning a stage's items out over the actors, and saving what comes back while it goes."""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from negotiation.core.errors import UserError
from negotiation.core.protocols import Models
from negotiation.llm.client.chat import connect, server_limits
from negotiation.llm.client.endpoint import Endpoint
from negotiation.runtime.items import Failed, InProcess
from negotiation.runtime.progress import Progress, say
from negotiation.stages.workspace import Pace, Workspace

if TYPE_CHECKING:
    from negotiation.runtime.pool import ActorPool

Item = TypeVar("Item")
Result = TypeVar("Result")

# An item is in flight until it is saved. A fast server must not leave a file for each one.
_SECONDS_BETWEEN_SAVES = 1.0
_SECONDS_BEFORE_NAMING_IDLE_WORKERS = 60
_IN_FLIGHT_WITHOUT_MODELS = 32


def pool_for(
    job: Callable[[Item, Models], Awaitable[Result]], endpoints: Mapping[str, Endpoint], pace: Pace
) -> "ActorPool[Item, Result]":
    from negotiation.runtime.pool import ActorPool

    limits = server_limits(endpoints).values()
    in_flight = pace.in_flight or sum(limits) or _IN_FLIGHT_WITHOUT_MODELS * pace.workers
    # A worker with no share of a server's limit could never call it.
    workers = min(pace.workers, in_flight, *limits)
    return ActorPool(job, partial(connect, endpoints), workers, in_flight)


def require_few_failures(reasons: list[str], pace: Pace) -> None:
    if len(reasons) > pace.max_failures:
        raise UserError(
            f"{len(reasons)} items failed, more than max_failures={pace.max_failures}. What was finished is saved, "
            f"and the same command goes on. The last: {reasons[-1]}"
        )


@dataclass(frozen=True)
class Work(Generic[Item, Result]):
    """A job for each item, and how its results are saved. An item that fails is recorded in `stage`, by `name_of`.
    `then` may give an item that had to wait for a result."""

    stage: str
    job: Callable[[Item, Models], Awaitable[Result]]
    save: Callable[[list[Result]], None]
    name_of: Callable[[Item], str]
    then: Callable[[Result], Item | None] = lambda result: None


def fan_out(
    workspace: Workspace,
    work: Work[Item, Result],
    items: Iterable[Item],
    endpoints: Mapping[str, Endpoint],
    progress: Progress,
) -> None:
    # Ray would take longer to start than most such work takes.
    in_process = not endpoints and workspace.pace.workers == 1
    if not in_process:
        workspace.start_ray()
    unsaved: list[Any] = []
    failures = workspace.set_aside.setdefault(work.stage, {})
    earlier = len(failures)
    last_save, remark_at = time.monotonic(), time.monotonic() + _SECONDS_BEFORE_NAMING_IDLE_WORKERS
    workspace.folder.record(work.stage, set_aside=failures)
    with InProcess(work.job) if in_process else pool_for(work.job, endpoints, workspace.pace) as pool, progress:
        try:
            for outcomes in pool.map(items):
                for outcome in outcomes:
                    if isinstance(outcome, Failed):
                        failures[work.name_of(outcome.item)] = outcome.reason
                        workspace.folder.record(work.stage, set_aside=failures)
                        require_few_failures(list(failures.values()), workspace.pace)
                        continue
                    unsaved.append(outcome)
                    progress.advance()
                    if (following := work.then(outcome)) is not None:
                        pool.add(following)
                if unsaved and time.monotonic() - last_save >= _SECONDS_BETWEEN_SAVES:
                    batch, unsaved, last_save = unsaved, [], time.monotonic()
                    work.save(batch)
                if pool.unstarted and time.monotonic() > remark_at:
                    say(f"{pool.unstarted} of workers={workspace.pace.workers} still wait for a free CPU.")
                    remark_at = float("inf")
        finally:
            if unsaved:
                work.save(unsaved)
    own = list(failures.items())[earlier:]
    if own and not progress.done:
        raise UserError(own[0][1])
    for name, reason in own:
        say(f"Set aside, for the next run to try again: {name}. {reason}")
