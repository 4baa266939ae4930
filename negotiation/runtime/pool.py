"""The one way to fan out: run a coroutine for each item, on async Ray actors that each keep many under way."""

from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any, TypeVar

import ray

from negotiation.errors import UserError
from negotiation.protocols import Models
from negotiation.runtime.cluster import require_resources

Item = TypeVar("Item")
Result = TypeVar("Result")

Connect = Callable[[int, int], AbstractAsyncContextManager[Models]]
"""Opens the models for worker i of n."""

_RESTARTS = 3
_HEARTBEAT_SECONDS = 1.0


class _Worker:
    def __init__(self, job: Callable[[Any, Models], Awaitable[Any]], connect: Connect, index: int, count: int) -> None:
        self._job, self._connection = job, connect(index, count)
        self._open = AsyncExitStack()
        self._models: Models | None = None

    async def ready(self) -> None:
        if self._models is None:
            self._models = await self._open.enter_async_context(self._connection)

    async def work(self, item: Any) -> Any:
        # An actor that Ray has restarted gets work without being asked whether it is ready.
        await self.ready()
        assert self._models is not None
        return await self._job(item, self._models)


def fan_out(
    job: Callable[[Item, Models], Awaitable[Result]],
    items: Iterable[Item],
    connect: Connect,
    workers: int,
    in_flight: int,
) -> Generator[list[Result], None, None]:
    """Yields results as they finish, and an empty list each idle second, so that the caller can save its work.

    At most `in_flight` items are under way; the next is taken from `items` only when there is room for it.
    """
    require_resources(f"workers={workers}", {"CPU": workers})
    options = {
        "num_cpus": 1,
        "max_concurrency": in_flight + 1,
        "max_restarts": _RESTARTS,
        "max_task_retries": _RESTARTS,
    }
    remote = ray.remote(_Worker).options(scheduling_strategy="SPREAD", **options)
    actors = [remote.remote(job, connect, index, workers) for index in range(workers)]
    try:
        yield from _dispatch(actors, iter(items), in_flight)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, UserError):
            raise error.cause from None
        raise
    finally:
        for actor in actors:
            ray.kill(actor)


def _dispatch(actors: list[Any], items: Iterator[Any], in_flight: int) -> Iterator[list[Any]]:
    starting = {actor.ready.remote(): actor for actor in actors}
    running: dict[Any, Any] = {}
    load: dict[Any, int] = {}
    # No actor takes more than its share, or the first to start would take everything.
    share = -(-in_flight // len(actors))
    upcoming = next(items, None)
    while upcoming is not None or running:
        while upcoming is not None and len(running) < in_flight and load and min(load.values()) < share:
            actor = min(load, key=load.__getitem__)
            running[actor.work.remote(upcoming)] = actor
            load[actor] += 1
            upcoming = next(items, None)
        finished, _ = ray.wait([*starting, *running], timeout=_HEARTBEAT_SECONDS)
        results = []
        for reference in finished:
            result = ray.get(reference)
            if reference in starting:
                load[starting.pop(reference)] = 0
            else:
                load[running.pop(reference)] -= 1
                results.append(result)
        yield results
