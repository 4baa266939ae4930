"""A cap on calls, tokens or money that holds across all the actors of a run."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import ray

from negotiation.config.settings import BudgetSettings
from negotiation.core.errors import UserError
from negotiation.runtime.relay import actor_beside_the_driver
from negotiation.runtime.store.storage import Place

_SECONDS_BETWEEN_SAVES = 1.0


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
