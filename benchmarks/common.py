"""What the benchmarks share. Each is a generator of its runs' figures."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from negotiation import Settings, load_settings
from negotiation.evaluation.intervals import Estimate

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


def with_interval(found: Estimate, form: str = ".3f") -> str:
    """A mean and its interval, as "0.712 [0.680, 0.745]"."""
    interval = "" if found["low"] is None else f" [{found['low']:{form}}, {found['high']:{form}}]"
    return f"{found['mean']:{form}}{interval}"
