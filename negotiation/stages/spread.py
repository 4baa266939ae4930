"""Spreading a stage's items over the actors, and saving what comes back while it goes."""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from negotiation.client.chat import Endpoint, connect, server_limits
from negotiation.config import Settings
from negotiation.protocols import Models
from negotiation.runtime.progress import Progress

if TYPE_CHECKING:
    from negotiation.runtime.pool import ActorPool

Item = TypeVar("Item")
Result = TypeVar("Result")

# A kill loses at most this much finished work, and a fast server does not leave a file for every item.
_SECONDS_BETWEEN_SAVES = 2.0


def pool_for(
    job: Callable[[Item, Models], Awaitable[Result]], endpoints: Mapping[str, Endpoint], settings: Settings
) -> "ActorPool[Item, Result]":
    from negotiation.runtime.pool import ActorPool

    limits = server_limits(endpoints).values()
    in_flight = settings.in_flight or sum(limits)
    # A worker with no share of a server's limit could never call it.
    workers = min(settings.workers, in_flight, *limits)
    return ActorPool(job, partial(connect, endpoints), workers, in_flight)


def spread(
    job: Callable[[Item, Models], Awaitable[Result]],
    items: Iterable[Item],
    endpoints: Mapping[str, Endpoint],
    settings: Settings,
    save: Callable[[list[Result]], None],
    progress: Progress,
) -> None:
    unsaved: list[Result] = []
    last_save = time.monotonic()
    with pool_for(job, endpoints, settings) as pool, progress:
        try:
            for results in pool.map(items):
                unsaved += results
                if results:
                    progress.advance(len(results))
                if unsaved and time.monotonic() - last_save >= _SECONDS_BETWEEN_SAVES:
                    batch, unsaved, last_save = unsaved, [], time.monotonic()
                    save(batch)
        finally:
            if unsaved:
                save(unsaved)
