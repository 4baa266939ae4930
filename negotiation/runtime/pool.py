"""The one way to fan out: run a coroutine for each item, on async Ray actors that each keep many under way."""

import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any, Generic, Self, TypeVar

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
_SECONDS_TO_START = 300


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


class ActorPool(Generic[Item, Result]):
    """A context manager. An actor gets work once it has started, so one that waits for a node holds nothing up."""

    def __init__(
        self, job: Callable[[Item, Models], Awaitable[Result]], connect: Connect, workers: int, in_flight: int
    ) -> None:
        require_resources(f"workers={workers}", {"CPU": workers})
        remote = ray.remote(_Worker).options(
            num_cpus=1,
            max_concurrency=in_flight + 1,
            max_restarts=_RESTARTS,
            max_task_retries=_RESTARTS,
            scheduling_strategy="SPREAD",
        )
        self._actors = [remote.remote(job, connect, index, workers) for index in range(workers)]
        self._starting = {actor.ready.remote(): actor for actor in self._actors}
        self._load: dict[Any, int] = {}
        self._in_flight = in_flight

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for actor in self._actors:
            ray.kill(actor)

    def map(self, items: Iterable[Item]) -> Iterator[list[Result]]:
        """Yields results as they finish, and an empty list each idle second, so that the caller can save its work.

        The next item is taken from `items` only when there is room for it.
        """
        waiting = iter(items)
        upcoming = next(waiting, None)
        running: dict[Any, Any] = {}
        deadline = time.monotonic() + _SECONDS_TO_START
        while upcoming is not None or running:
            if not self._load and time.monotonic() > deadline:
                free = ray.available_resources().get("CPU", 0)
                raise UserError(f"No worker started in {_SECONDS_TO_START} s: each needs 1 CPU, and {free:g} are free.")
            while upcoming is not None and (actor := self._actor_with_room()):
                running[actor.work.remote(upcoming)] = actor
                self._load[actor] += 1
                upcoming = next(waiting, None)
            finished, _ = ray.wait([*self._starting, *running], timeout=_HEARTBEAT_SECONDS)
            results = []
            for reference in finished:
                result = _result_of(reference)
                if reference in running:
                    self._load[running.pop(reference)] -= 1
                    results.append(result)
                else:
                    self._load[self._starting.pop(reference)] = 0
            yield results

    def _actor_with_room(self) -> Any:
        # No actor takes more than its share, or the first to start would take everything.
        share = -(-self._in_flight // len(self._actors))
        free = [actor for actor, load in self._load.items() if load < share]
        return min(free, key=self._load.__getitem__) if free and sum(self._load.values()) < self._in_flight else None


def _result_of(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, UserError):
            raise error.cause from None
        raise
