"""Where a command's stages run: the locked folder, and Ray once it is needed."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Self

from negotiation.config import Settings
from negotiation.llm.client.cache import ReplyCache
from negotiation.llm.client.endpoint import Ledger
from negotiation.runtime.cluster import ray_session, send_by_value
from negotiation.runtime.progress import say
from negotiation.runtime.resources import require_visible
from negotiation.runtime.store.folder import RunFolder


@dataclass(frozen=True)
class Pace:
    workers: int
    in_flight: int | None
    max_failures: int


class Workspace:
    """The run folder, Ray and the budget. It shows a stage only those settings that cannot affect a result."""

    def __init__(self, settings: Settings, code: Sequence[object] = (), ledger: Ledger | None = None) -> None:
        """Ray sends the user's `code` to its workers. The trials of a sweep share its `ledger`."""
        self.folder, self.budget = RunFolder(settings.out), settings.budget
        self.curves, self._cache = settings.curves, settings.cache
        self.pace = Pace(settings.workers, settings.in_flight, settings.max_failures)
        self.set_aside: dict[str, dict[str, str]] = {}
        """By stage, why each item failed. A stage may fan out several kinds of item."""
        self.writes = self._has_ray = False
        self._settings, self._code, self._ledger = settings, code, ledger
        self._resources = ExitStack()
        self._warned: set[str] = set()

    def record_settings(self) -> None:
        self.folder.record_settings(
            self._settings.resolved(), self._settings.model_dump(mode="json", exclude_unset=True)
        )

    @property
    def reply_cache(self) -> ReplyCache | None:
        """The cache of servers' replies. A command that only reads has none, so that people's words stay out of it."""
        is_on = self.writes and self._cache.enabled and os.environ.get("NEGOTIATION_CACHE") != "0"
        return ReplyCache(self._cache.gigabytes) if is_on else None

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            say(f"Warning: {text}")

    def start_ray(self) -> None:
        """Starts Ray once, until the command ends. A command with nothing left to do never calls this."""
        if self._has_ray:
            return
        self._resources.enter_context(ray_session())
        self._has_ray = True
        if self.writes:
            require_visible(self.folder.root)
        for code in self._code:
            send_by_value(code)

    @property
    def ledger(self) -> Ledger | None:
        if self._ledger is None and self.budget.caps:
            from negotiation.runtime.relay import open_ledger

            self.start_ray()
            self._ledger = self._resources.enter_context(open_ledger(self.budget, self.folder.place("spent.json")))
        return self._ledger

    @contextmanager
    def working(self, wait: bool = False) -> Iterator[Self]:
        with self.folder.locked(wait), self._resources:
            self.writes = True
            yield self

    @contextmanager
    def reading(self) -> Iterator[Self]:
        """Opens the workspace without a lock, for a command that leaves the folder as it is."""
        with self._resources:
            yield self
