"""Actors beside the driver, through which Ray's other processes reach it: lines to show, and the run's budget."""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from negotiation.config.settings import BudgetSettings
from negotiation.core.errors import UserError
from negotiation.runtime.store.storage import Place

_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_BETWEEN_SAVES = 1.0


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
    """A function by which any Ray process has a line shown here, since Ray itself relays no log.

    One line from many requests at once is shown once.
    """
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


class _Accounts:
    def __init__(self, caps: dict[str, float], spent: dict[str, float]) -> None:
        self._caps, self._spent = caps, spent

    def admit(self) -> str | None:
        """Counts a call before it is made, or says which cap forbids it."""
        for name, cap in self._caps.items():
            if self._spent[name] >= cap:
                return f"budget.{name}={cap:.10g} is used up ({self._spent[name]:.10g} spent)."
        self._spent["calls"] += 1
        return None

    def charge(self, tokens: int, money: float) -> None:
        self._spent["tokens"] += tokens
        self._spent["money"] += money

    def spent(self) -> dict[str, float]:
        return self._spent


@dataclass(frozen=True)
class SharedLedger:
    """A cap on calls, tokens or money that holds across all the actors of a run."""

    accounts: Any

    async def admit(self) -> None:
        if refusal := await self.accounts.admit.remote():
            raise UserError(f"{refusal} What was finished is saved. Raise it, and run the same command to go on.")

    async def charge(self, tokens: int, money: float) -> None:
        await self.accounts.charge.remote(tokens, money)


@contextmanager
def open_ledger(budget: BudgetSettings, file: Place) -> Iterator[SharedLedger]:
    """A ledger for all the actors of a run. It goes on from what `file` holds, and keeps that up to date."""
    spent = json.loads(file.read()) if file.exists() else {"calls": 0, "tokens": 0, "money": 0.0}
    ended = threading.Event()

    def save() -> None:
        file.write(json.dumps(ray.get(accounts.spent.remote())).encode())

    def keep_saving() -> None:
        while not ended.wait(_SECONDS_BETWEEN_SAVES):
            # The stage's own writes report a full disk.
            with suppress(UserError):
                save()

    with actor_beside_the_driver(_Accounts, budget.caps, spent) as accounts:
        (saving := threading.Thread(target=keep_saving, daemon=True)).start()
        try:
            yield SharedLedger(accounts)
        finally:
            ended.set()
            saving.join()
            save()
