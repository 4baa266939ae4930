"""Replies of servers, kept on disk so that the same request is paid for once."""

import hashlib
import json
import os
import sqlite3
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from diskcache import Cache, Timeout

_SECONDS_TO_WAIT = 1
# Between two answers of one model, as batches round differently.
_NOISE_IN_A_PROBABILITY = 0.002
_MODELS_AT_AN_ADDRESS = 20


@cache
def _opened(gigabytes: float, folder: Path, process: int) -> Cache:
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    # Without a write-ahead log, which a home on a network disk cannot share.
    options = {"sqlite_journal_mode": "truncate", "sqlite_mmap_size": 0, "sqlite_synchronous": 1}
    return Cache(folder, _SECONDS_TO_WAIT, size_limit=int(gigabytes * 1e9), **options)


@dataclass(frozen=True)
class ReplyCache:
    """This machine's cache of one model's replies. One that is full, busy or damaged only misses."""

    gigabytes: float
    model: str = ""
    """Identifies the model behind an address."""

    @property
    def _disk(self) -> Cache:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return _opened(self.gigabytes, home / "negotiation" / "replies", os.getpid())

    def get(self, request: object) -> bytes | None:
        with suppress(OSError, sqlite3.Error, Timeout):
            return found if isinstance(found := self._disk.get(self._key(request)), bytes) else None
        return None

    def put(self, request: object, reply: bytes) -> None:
        with suppress(OSError, sqlite3.Error, Timeout):
            self._disk.set(self._key(request), reply)

    def _key(self, request: object) -> str:
        return hashlib.sha256(json.dumps([self.model, request], sort_keys=True).encode()).hexdigest()

    def of_model(self, named: object, text: str, odds: Mapping[str, float]) -> Self:
        """The cache for the model that is `named` so, and has just given this `text` and these `odds` of first tokens.

        A name may come to stand for other weights, and a server need not say so. So all three must match an earlier
        model's.
        """
        met: list[Any] = json.loads(self.get(named) or "[]")
        for name, its_text, its_odds in met:
            gaps = (abs(odds.get(token, 0) - its_odds.get(token, 0)) for token in {*odds, *its_odds})
            if text == its_text and max(gaps, default=0) <= _NOISE_IN_A_PROBABILITY:
                return replace(self, model=name)
        name = uuid.uuid4().hex
        self.put(named, json.dumps([[name, text, dict(odds)], *met][:_MODELS_AT_AN_ADDRESS]).encode())
        return replace(self, model=name)
