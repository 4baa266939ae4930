"""Actors beside the driver, through which Ray's other processes reach it. Ray itself relays no log."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

_SECONDS_BETWEEN_LOOKS = 0.5


@contextmanager
def actor_beside_the_driver(kind: type, *arguments: Any, **options: Any) -> Iterator[Any]:
    """An actor on this process's node, where it outlives any other node. It is killed on the way out."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    actor = ray.remote(num_cpus=0, scheduling_strategy=here, **options)(kind).remote(*arguments)
    try:
        yield actor
    finally:
        ray.kill(actor)


class Mailbox:
    """An actor that keeps what it is sent until the driver takes it."""

    def __init__(self) -> None:
        self._messages: deque[Any] = deque()

    def add(self, message: Any) -> None:
        self._messages.append(message)

    def taken(self) -> list[Any]:
        return [self._messages.popleft() for _ in range(len(self._messages))]


@contextmanager
def relayed(show: Callable[[str], None]) -> Iterator[Callable[[str], None]]:
    """A function by which any Ray process has a line shown here. One line from many requests at once is shown once."""
    ended = threading.Event()

    def keep_showing() -> None:
        with suppress(ray.exceptions.RayError):
            while not ended.wait(_SECONDS_BETWEEN_LOOKS):
                for line in dict.fromkeys(ray.get(lines.taken.remote())):
                    show(line)

    showing = threading.Thread(target=keep_showing, daemon=True)
    with actor_beside_the_driver(Mailbox) as lines:
        showing.start()
        try:
            yield lambda line: lines.add.remote(line)
        finally:
            ended.set()
            showing.join(5)
