"""Lines from Ray's processes to the terminal of the command that started them. Ray itself relays no log."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

_SECONDS_BETWEEN_LOOKS = 0.5


class _Lines:
    def __init__(self) -> None:
        self._lines: list[str] = []

    def add(self, line: str) -> None:
        self._lines.append(line)

    def taken(self) -> list[str]:
        taken, self._lines = self._lines, []
        return taken


@dataclass(frozen=True)
class Relay:
    lines: Any

    def __call__(self, line: str) -> None:
        self.lines.add.remote(line)


@contextmanager
def relayed(show: Callable[[str], None]) -> Iterator[Relay]:
    """The same line from many requests at once is shown once."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    lines, ended = ray.remote(num_cpus=0, scheduling_strategy=here)(_Lines).remote(), threading.Event()

    def keep_showing() -> None:
        with suppress(ray.exceptions.RayError):
            while not ended.wait(_SECONDS_BETWEEN_LOOKS):
                for line in dict.fromkeys(ray.get(lines.taken.remote())):
                    show(line)

    showing = threading.Thread(target=keep_showing, daemon=True)
    showing.start()
    try:
        yield Relay(lines)
    finally:
        ended.set()
        ray.kill(lines)
        showing.join(5)
