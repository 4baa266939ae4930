"""Where a command's stages run: the locked folder, Ray once it is needed, and the actors that work on items."""

import os
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from negotiation.config import Settings
from negotiation.core.errors import UserError
from negotiation.core.protocols import Models
from negotiation.llm.client.cache import ReplyCache
from negotiation.llm.client.chat import connect, server_limits
from negotiation.llm.client.endpoint import Endpoint, Ledger
from negotiation.runtime.cluster import ray_session, send_by_value
from negotiation.runtime.items import Failed, InProcess
from negotiation.runtime.progress import Progress, say
from negotiation.runtime.resources import require_visible
from negotiation.runtime.store.folder import RunFolder

if TYPE_CHECKING:
    from negotiation.runtime.pool import ActorPool

Item = TypeVar("Item")
Result = TypeVar("Result")

# An item is in flight until it is saved. A fast server must not leave a file for each one.
_SECONDS_BETWEEN_SAVES = 1.0
_SECONDS_BEFORE_NAMING_IDLE_WORKERS = 60
_IN_FLIGHT_WITHOUT_MODELS = 32


@dataclass(frozen=True)
class Pace:
    """How many actors work, how many items are under way, and how many may fail."""

    workers: int
    in_flight: int | None
    max_failures: int


class Workspace(ExitStack):
    """The run folder, Ray and the budget. It shows a stage only those settings that cannot affect a result.

    Entered as it is, it takes no lock, and is for a command that leaves the folder alone.
    """

    def __init__(self, settings: Settings, code: Sequence[object] = (), ledger: Ledger | None = None) -> None:
        """Ray sends the user's `code` to its workers. The trials of a sweep share its `ledger`."""
        super().__init__()
        self.folder, self.budget = RunFolder(settings.out), settings.budget
        self.curves, self._cache = settings.curves, settings.cache
        self.pace = Pace(settings.workers, settings.in_flight, settings.max_failures)
        self.set_aside: dict[str, dict[str, str]] = {}
        """By stage, why each item failed. A stage may fan out several kinds of item."""
        self.writes = self._has_ray = False
        self._settings, self._code, self._ledger = settings, code, ledger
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
        self.enter_context(ray_session())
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
            self._ledger = self.enter_context(open_ledger(self.budget, self.folder.place("spent.json")))
        return self._ledger

    @contextmanager
    def working(self, wait: bool = False) -> Iterator[Self]:
        """Enters the workspace with the folder locked, for a command that writes to it."""
        with self.folder.locked(wait), self:
            self.writes = True
            yield self


def pool_for(
    job: Callable[[Item, Models], Awaitable[Result]], endpoints: Mapping[str, Endpoint], pace: Pace
) -> "ActorPool[Item, Result]":
    from negotiation.runtime.pool import ActorPool

    limits = server_limits(endpoints).values()
    in_flight = pace.in_flight or sum(limits) or _IN_FLIGHT_WITHOUT_MODELS * pace.workers
    # A worker with no share of a server's limit could never call it.
    workers = min(pace.workers, in_flight, *limits)
    return ActorPool(job, partial(connect, endpoints), workers, in_flight)


def require_few_failures(reasons: list[str], pace: Pace) -> None:
    if len(reasons) > pace.max_failures:
        raise UserError(
            f"{len(reasons)} items failed, more than max_failures={pace.max_failures}. What was finished is saved, "
            f"and the same command goes on. The last: {reasons[-1]}"
        )


@dataclass(frozen=True)
class Work(Generic[Item, Result]):
    """A job for each item, and how its results are saved. An item that fails is recorded in `stage`, by `name_of`.
    `then` may give an item that had to wait for a result."""

    stage: str
    job: Callable[[Item, Models], Awaitable[Result]]
    save: Callable[[list[Result]], None]
    name_of: Callable[[Item], str]
    then: Callable[[Result], Item | None] = lambda result: None


def fan_out(
    workspace: Workspace,
    work: Work[Item, Result],
    items: Iterable[Item],
    endpoints: Mapping[str, Endpoint],
    progress: Progress,
) -> None:
    """Runs a job on each item, and saves the results as they come. Items that fail are set aside."""
    # Ray would take longer to start than most such work takes.
    in_process = not endpoints and workspace.pace.workers == 1
    if not in_process:
        workspace.start_ray()
    unsaved: list[Any] = []
    failures = workspace.set_aside.setdefault(work.stage, {})
    earlier = len(failures)
    last_save, remark_at = time.monotonic(), time.monotonic() + _SECONDS_BEFORE_NAMING_IDLE_WORKERS
    workspace.folder.record(work.stage, set_aside=failures)
    with InProcess(work.job) if in_process else pool_for(work.job, endpoints, workspace.pace) as pool, progress:
        try:
            for outcomes in pool.map(items):
                for outcome in outcomes:
                    if isinstance(outcome, Failed):
                        failures[work.name_of(outcome.item)] = outcome.reason
                        workspace.folder.record(work.stage, set_aside=failures)
                        require_few_failures(list(failures.values()), workspace.pace)
                        continue
                    unsaved.append(outcome)
                    progress.advance()
                    if (following := work.then(outcome)) is not None:
                        pool.add(following)
                if unsaved and time.monotonic() - last_save >= _SECONDS_BETWEEN_SAVES:
                    batch, unsaved, last_save = unsaved, [], time.monotonic()
                    work.save(batch)
                if pool.unstarted and time.monotonic() > remark_at:
                    say(f"{pool.unstarted} of workers={workspace.pace.workers} still wait for a free CPU.")
                    remark_at = float("inf")
        finally:
            if unsaved:
                work.save(unsaved)
    own = list(failures.items())[earlier:]
    if own and not progress.done:
        raise UserError(own[0][1])
    for name, reason in own:
        say(f"Set aside, for the next run to try again: {name}. {reason}")
