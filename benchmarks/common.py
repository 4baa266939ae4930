"""What the benchmarks share. Each is a generator of its runs' figures."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from negotiation import Settings, load_settings

Runs = Iterator[dict[str, float]]

REPEATS = range(3)
LONG_REPEATS = range(2)
"""For those that run a real model."""
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


@contextmanager
def scratch_settings(*overrides: str) -> Iterator[Settings]:
    with tempfile.TemporaryDirectory() as out:
        yield load_settings(None, [f"out={out}", "acts=text", *overrides])
