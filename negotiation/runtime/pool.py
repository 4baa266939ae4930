"""The one way to fan out: run a coroutine for each item, on async Ray actors that each keep many under way."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import ray

from negotiation.core.errors import UserError
from negotiation.core.protocols import Models
from negotiation.runtime.items import Failed, attempted
from negotiation.runtime.resources import no_room, require_resources, seconds_to_find_room

Item = TypeVar("Item")
Result = TypeVar("Result")

Connect = Callable[[int, int], AbstractAsyncContextManager[Models]]
"""Opens the models for worker i of n."""

_HEARTBEAT_SECONDS = 1.0
# An item that was under way at this many deaths is tried on an actor of its own, so that no other takes the blame.
_DEATHS_BEFORE_SUSPICION = 2


@dataclass(frozen=True)
class _Attempt(Generic[Item]):
    item: Item
    deaths: int = 0

    @property
    def suspect(self) -> bool:
        return self.deaths >= _DEATHS_BEFORE_SUSPICION


class _PoolActor:
    def __init__(self, job: Callable[[Any, Models], Awaitable[Any]], connect: Connect, index: int, count: int) -> None:
        self._job, self._connection = job, connect(index, count)
        self._open, self._opening = AsyncExitStack(), asyncio.Lock()
        self._models: Models | None = None

    async def ready(self) -> None:
        async with self._opening:
            if self._models is None:
                self._models = await self._open.enter_async_context(self._connection)

    async def work(self, item: Any) -> tuple[Any, str | None]:
        # An actor that Ray has restarted while it was idle gets work without being asked whether it is ready.
        await self.ready()
        assert self._models is not None
        return await attempted(self._job, item, self._models)


class ActorPool(ExitStack, Generic[Item, Result]):
    """Ray actors that run `job` on items. Use it as a context manager.

    An actor gets work only once it has started, so one that waits for a node holds nothing up. One that dies is started
    again, on any node.
    """

    def __init__(
        self, job: Callable[[Item, Models], Awaitable[Result]], connect: Connect, workers: int, in_flight: int
    ) -> None:
        super().__init__()
        require_resources("A worker", {"CPU": 1})
        remote = ray.remote(_PoolActor).options(
            num_cpus=1, max_concurrency=in_flight + 1, max_restarts=-1, scheduling_strategy="SPREAD"
        )
        self._in_flight = in_flight
        # No actor takes more than its share, or the first to start would take everything.
        self._share = -(-in_flight // workers)
        self._started: set[Any] = set()
        self._starting: dict[Any, Any] = {}
        self._load = {remote.remote(job, connect, index, workers): 0 for index in range(workers)}
        self._running: dict[Any, tuple[Any, _Attempt[Item]]] = {}
        self._again: deque[_Attempt[Item]] = deque()
        for actor in self._load:
            self.callback(ray.kill, actor)
            self._await_start(actor)

    @property
    def unstarted(self) -> int:
        return len(self._starting)

    def add(self, item: Item) -> None:
        """Adds an item to the `map` that is under way, such as the next of a chain."""
        self._again.append(_Attempt(item))

    def map(self, items: Iterable[Item]) -> Iterator[list[Result | Failed[Item]]]:
        """Yields results as they finish, and an empty list each idle second, so that the caller can save its work.

        The next item is taken from `items` only when there is room for it.
        """
        fresh, patience, last_alive = map(_Attempt, items), seconds_to_find_room(), time.monotonic()
        while self._dispatch(fresh):
            if self._started:
                last_alive = time.monotonic()
            elif time.monotonic() - last_alive > patience:
                raise no_room(f"In {patience:g} s, a worker", {"CPU": 1})
            finished, _ = ray.wait([*self._starting, *self._running], timeout=_HEARTBEAT_SECONDS)
            yield [outcome for reference in finished for outcome in self._collect(reference)]

    def _dispatch(self, fresh: Iterator[_Attempt[Item]]) -> bool:
        """Hand out what there is room for. Returns whether anything is left to wait for."""
        while attempt := self._again.popleft() if self._again else next(fresh, None):
            weight = self._weight(attempt)
            free = [actor for actor in self._started if self._load[actor] + weight <= self._share]
            if not free or len(self._running) >= self._in_flight:
                self._again.appendleft(attempt)
                return True
            actor = min(free, key=self._load.__getitem__)
            self._running[actor.work.remote(attempt.item)] = actor, attempt
            self._load[actor] += weight
        return bool(self._running)

    def _weight(self, attempt: _Attempt[Item]) -> int:
        return self._share if attempt.suspect else 1

    def _await_start(self, actor: Any) -> None:
        self._started.discard(actor)
        self._starting[actor.ready.options(max_task_retries=10).remote()] = actor

    def _collect(self, reference: Any) -> Iterator[Result | Failed[Item]]:
        if reference in self._starting:
            actor = self._starting.pop(reference)
            try:
                _value_of(reference)
                self._started.add(actor)
            except ray.exceptions.ActorUnavailableError:
                # Its node is gone, and no other has room yet.
                self._await_start(actor)
            return
        actor, attempt = self._running.pop(reference)
        self._load[actor] -= self._weight(attempt)
        try:
            result, failure = _value_of(reference)
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError, ray.exceptions.ObjectLostError):
            if actor in self._started:
                self._await_start(actor)
            if attempt.suspect:
                yield Failed(attempt.item, "Its worker died three times, the last time with no other item.")
            else:
                self._again.append(_Attempt(attempt.item, attempt.deaths + 1))
        else:
            yield result if failure is None else Failed(attempt.item, failure)


def _value_of(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, UserError):
            raise error.cause from None
        raise
