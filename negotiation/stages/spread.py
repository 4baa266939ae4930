"""Spreading a stage's items over the actors, and saving what comes back while it goes."""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import closing
from functools import partial
from typing import TypeVar

from negotiation.client.chat import Endpoint, connect, server_limits
from negotiation.config import Settings
from negotiation.protocols import Models
from negotiation.runtime.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

# A kill loses at most this much finished work, and a fast server does not leave a file for every item.
_SECONDS_BETWEEN_SAVES = 2.0


def spread(
    job: Callable[[Item, Models], Awaitable[Result]],
    items: Iterable[Item],
    endpoints: Mapping[str, Endpoint],
    settings: Settings,
    save: Callable[[list[Result]], None],
    progress: Progress,
) -> None:
    from negotiation.runtime.pool import fan_out

    limits = server_limits(endpoints).values()
    in_flight = settings.in_flight or sum(limits)
    # A worker with no share of a server's limit could never call it.
    workers = min(settings.workers, in_flight, *limits)
    unsaved: list[Result] = []
    last_save = time.monotonic()
    with progress, closing(fan_out(job, items, partial(connect, endpoints), workers, in_flight)) as finished:
        try:
            for results in finished:
                unsaved += results
                if results:
                    progress.advance(len(results))
                if unsaved and time.monotonic() - last_save >= _SECONDS_BETWEEN_SAVES:
                    batch, unsaved, last_save = unsaved, [], time.monotonic()
                    save(batch)
        finally:
            if unsaved:
                save(unsaved)
