"""Progress of a long stage: a bar on a terminal, plain lines elsewhere."""

import re
import sys
import time
from datetime import timedelta
from functools import cache
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

_SECONDS_BETWEEN_LINES = 15


def say(text: str) -> None:
    """Tell the user how the work is going. Results go to standard output; this does not."""
    print(text, file=sys.stderr, flush=True)


say_once = cache(say)


def printable(text: str) -> str:
    """The text without control characters, with which a model or a caller could steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def show(text: str) -> None:
    print(printable(text), flush=True)


class Progress:
    """Counts finished items. `done` starts above zero on a resumed stage, and that part counts for no rate."""

    def __init__(self, label: str, total: int, unit: str, done: int = 0) -> None:
        self._label, self._total, self._unit = label, total, unit
        self.done = self._done_before = done
        self._started = self._last_line = time.monotonic()
        self._bar: Bar | None = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            columns = TextColumn(self._label, markup=False), BarColumn(), TextColumn("{task.description}")
            self._bar = Bar(*columns, console=Console(stderr=True))
            self._bar.add_task(self._status(), total=self._total, completed=self.done)
            self._bar.start()
        else:
            self._print_line()
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, count: int = 1) -> None:
        self.done += count
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self.done, description=self._status())
        elif self.done >= self._total or time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._print_line()

    def _print_line(self) -> None:
        self._last_line = time.monotonic()
        say(f"{self._label}: {self._status()}")

    def _status(self) -> str:
        status = f"{self.done}/{self._total} {self._unit}"
        if self.done == self._done_before:
            return status
        elapsed = time.monotonic() - self._started
        rate = (self.done - self._done_before) / elapsed
        if self.done >= self._total:
            return f"{status}, {rate * 60:.1f}/min, took {timedelta(seconds=round(elapsed))}"
        return f"{status}, {rate * 60:.1f}/min, {timedelta(seconds=round((self._total - self.done) / rate))} left"
