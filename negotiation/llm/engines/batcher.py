"""Batching for small networks: the requests that arrive during one forward pass make up the next."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")

MAX_BATCH = 32


class Batcher(Generic[Asked, Answer]):
    """Gathers requests into batches for `work`, which runs in a thread. It serves one event loop at a time."""

    def __init__(self, work: Callable[[Sequence[Asked]], Sequence[Answer]]) -> None:
        self._work = work
        self._waiting: list[tuple[Asked, asyncio.Future[Answer]]] = []
        self._server: asyncio.Task[None] | None = None

    async def answer(self, asked: Asked) -> Answer:
        self._waiting.append((asked, answer := asyncio.get_running_loop().create_future()))
        if self._server is None or self._server.done():
            self._server = asyncio.create_task(self._serve())
        found: Answer = await answer
        return found

    async def _serve(self) -> None:
        while waiting := [each for each in self._waiting if not each[1].cancelled()]:
            batch, self._waiting = waiting[:MAX_BATCH], waiting[MAX_BATCH:]
            try:
                answers = await asyncio.to_thread(self._work, [asked for asked, _ in batch])
            except Exception as error:
                for _, future in batch:
                    if not future.cancelled():
                        future.set_exception(error)
            else:
                for (_, future), answer in zip(batch, answers, strict=True):
                    if not future.cancelled():
                        future.set_result(answer)
