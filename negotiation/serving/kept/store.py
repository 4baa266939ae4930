"""Reading and writing kept conversations. A change is one transaction, so a kill leaves a turn whole or absent."""

import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, Engine, Executable, QueuePool, Row, create_engine, delete, func, select, update
from sqlalchemy.dialects import postgresql, sqlite

from negotiation.core.seeds import digest
from negotiation.serving.kept.database import Database
from negotiation.serving.kept.record import CaseKey, Conversation, Group
from negotiation.serving.kept.tables import CLOSED_CASES, CONVERSATIONS, DIGESTS, METADATA

_RECORD = TypeAdapter(Conversation)
_DAY, _DAYS_OF_A_DIGEST = 86_400, 30
_PAGE = 200


class Store:
    """Without a database it `keeps` no conversation, and its digests last as long as the process."""

    def __init__(self, database: Database | None) -> None:
        self.keeps = database is not None
        self._engine = database.engine() if database else _in_memory()
        self._insert = sqlite.insert if self._engine.name == "sqlite" else postgresql.insert

    def close(self) -> None:
        self._engine.dispose()

    def add(self, conversation: Conversation) -> Conversation:
        """Or, if its id is taken, the one that has it."""
        self._changed(self._insert(CONVERSATIONS).values(_row(conversation)).on_conflict_do_nothing())
        return self.get(conversation.id) or conversation

    def get(self, name: str) -> Conversation | None:
        return next(map(_conversation, self._rows(select(CONVERSATIONS).where(CONVERSATIONS.c.id == name))), None)

    def change(
        self, conversation: Conversation, closes: CaseKey | None = None, alone: bool = True
    ) -> Conversation | None:
        """Saves the next version. None if it has changed since it was read or is gone, or if it `closes` a case, is to
        do so `alone`, and another has."""
        changed, column = replace(conversation, version=conversation.version + 1), CONVERSATIONS.c
        as_read = update(CONVERSATIONS).where(column.id == conversation.id, column.version == conversation.version)
        with self._engine.connect() as connection:
            if not connection.execute(as_read.values(_row(changed))).rowcount:
                return None
            if closes and self._closed_by(connection, closes, changed.id) != changed.id and alone:
                return None
            connection.commit()
        return changed

    def closed_by(self, case: CaseKey, claimant: str | None = None) -> str | None:
        """The conversation whose deal closed a case. If there is none, the `claimant` now is."""
        with self._engine.begin() as connection:
            return self._closed_by(connection, case, claimant)

    def _closed_by(self, connection: Connection, case: CaseKey, claimant: str | None) -> str | None:
        key, column = digest(*case), CLOSED_CASES.c
        if claimant:
            claim = self._insert(CLOSED_CASES).values(digest=key, conversation=claimant)
            connection.execute(claim.on_conflict_do_nothing())
        found: str | None = connection.scalar(select(column.conversation).where(column.digest == key))
        return found

    def unclosed(self, task: str) -> list[str]:
        """The ids of a task's conversations that may still change."""
        column = CONVERSATIONS.c
        return [
            row.id for row in self._rows(select(column.id).where(column.task == task, column.listed_under != "closed"))
        ]

    def latest(self, task: str, group: Group, most: int) -> tuple[list[Conversation], int]:
        """Without their messages, and with the number of all in the group."""
        column = CONVERSATIONS.c
        among = (column.task == task, column.listed_under == group)
        rows = self._rows(select(column.head).where(*among).order_by(column.updated.desc()).limit(most))
        return [*map(_conversation, rows)], self._rows(select(func.count()).where(*among))[0][0]

    def every(self) -> Iterator[Conversation]:
        """A page at a time, so that a long export holds up no server."""
        last, column = "", CONVERSATIONS.c
        while rows := self._rows(select(CONVERSATIONS).where(column.id > last).order_by(column.id).limit(_PAGE)):
            yield from map(_conversation, rows)
            last = rows[-1].id

    def delete(self, name: str, version: int | None = None) -> bool:
        """Deletes a conversation, if it is at that `version`, and opens again any case that it had closed."""
        as_seen = [] if version is None else [CONVERSATIONS.c.version == version]
        with self._engine.begin() as connection:
            if gone := connection.execute(delete(CONVERSATIONS).where(CONVERSATIONS.c.id == name, *as_seen)).rowcount:
                connection.execute(delete(CLOSED_CASES).where(CLOSED_CASES.c.conversation == name))
        return bool(gone)

    def purge(self, task: str, days: float | None) -> None:
        """Another task's server may share the database, and has a `days` of its own."""
        now, column = time.time(), CONVERSATIONS.c
        self._changed(delete(DIGESTS).where(DIGESTS.c.updated < now - _DAYS_OF_A_DIGEST * _DAY))
        if days is not None:
            self._changed(delete(CONVERSATIONS).where(column.task == task, column.updated < now - days * _DAY))

    def remember(self, strategies: Mapping[str, str | None]) -> None:
        rows = [{"digest": key, "strategy": each, "updated": time.time()} for key, each in strategies.items()]
        new = self._insert(DIGESTS).values(rows)
        again = {"strategy": new.excluded.strategy, "updated": new.excluded.updated}
        self._changed(new.on_conflict_do_update(index_elements=["digest"], set_=again))

    def recall(self, digests: Collection[str]) -> dict[str, str | None]:
        return {row.digest: row.strategy for row in self._rows(select(DIGESTS).where(DIGESTS.c.digest.in_(digests)))}

    def _rows(self, query: Executable) -> list[Row[Any]]:
        with self._engine.connect() as connection:
            return list(connection.execute(query))

    def _changed(self, statement: Executable) -> int:
        with self._engine.begin() as connection:
            return connection.execute(statement).rowcount


def _in_memory() -> Engine:
    engine = create_engine(
        "sqlite://", poolclass=QueuePool, pool_size=1, max_overflow=0, connect_args={"check_same_thread": False}
    )
    METADATA.create_all(engine)
    return engine


def _row(conversation: Conversation) -> dict[str, Any]:
    head = _RECORD.dump_python(conversation, mode="json")
    own = {"task": conversation.about.task, "listed_under": conversation.group, "entries": head.pop("entries")}
    return own | {name: head[name] for name in ("id", "version", "updated")} | {"head": head}


def _conversation(row: Row[Any]) -> Conversation:
    return _RECORD.validate_python(row.head | {"entries": getattr(row, "entries", ())})
