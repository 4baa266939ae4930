"""Working on one item of a stage, and on many where no model is called and so no actor is needed."""

import asyncio
import uuid
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Generic, TypeVar

from negotiation.core.errors import ServerFault, UserError
from negotiation.core.protocols import AFFINITY, Models

Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCH = 100


@dataclass(frozen=True)
class Failed(Generic[Item]):
    item: Item
    reason: str


async def attempted(
    job: Callable[[Item, Models], Awaitable[Result]], item: Item, models: Models
) -> tuple[Result | None, str | None]:
    """Runs the job on one item, and returns its result or why it failed. What would stop every item is raised."""
    AFFINITY.set(uuid.uuid4().hex)
    try:
        return await job(item, models), None
    except ServerFault as fault:
        return None, str(fault)
    except UserError:
        raise
    except Exception as error:
        return None, f"{type(error).__name__}: {error}"


class InProcess(ExitStack, Generic[Item, Result]):
    """An `ActorPool` without actors. It works in a thread of its own, since a notebook's has an event loop."""

    unstarted = 0

    def __init__(self, job: Callable[[Item, Models], Awaitable[Result]]) -> None:
        super().__init__()
        self._job, self._thread = job, self.enter_context(ThreadPoolExecutor(1))
        self._items: deque[Item] = deque()

    def add(self, item: Item) -> None:
        self._items.append(item)

    def map(self, items: Iterable[Item]) -> Iterator[list[Result | Failed[Item]]]:
        self._items.extend(items)
        while batch := [self._items.popleft() for _ in range(min(_BATCH, len(self._items)))]:
            yield self._thread.submit(asyncio.run, self._work(batch)).result()

    async def _work(self, batch: list[Item]) -> list[Result | Failed[Item]]:
        outcomes = [(item, *await attempted(self._job, item, {})) for item in batch]
        return [Failed(item, str(failure)) if result is None else result for item, result, failure in outcomes]
