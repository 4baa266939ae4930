"""Where conversations are kept: a SQLite file, or a PostgreSQL server. A change is one transaction, so a kill leaves a
turn whole or absent."""

import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json
from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Double,
    Engine,
    Executable,
    Index,
    Integer,
    MetaData,
    QueuePool,
    Row,
    String,
    Table,
    create_engine,
    delete,
    func,
    select,
    text,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import SQLAlchemyError

from negotiation.core.errors import UserError
from negotiation.core.recent import Recent
from negotiation.core.seeds import digest
from negotiation.runtime.store.folder import RunFolder
from negotiation.serving.kept.record import CaseKey, Conversation, Group

# The tables as the latest migration leaves them. Their names keep clear of others in a shared database.
METADATA = MetaData()
VERSION_TABLE = "negotiation_version"

# A conversation is one row, so that it is read and changed whole. In JSON, PostgreSQL takes any character.
CONVERSATIONS = Table(
    "negotiation_conversations",
    METADATA,
    Column("id", String(32), primary_key=True),
    Column("task", String, nullable=False),
    Column("listed_under", String, nullable=False),
    Column("version", Integer, nullable=False),
    Column("updated", Double, nullable=False, index=True),
    Column("head", JSON, nullable=False),
    Column("entries", JSON, nullable=False),
    Index("ix_negotiation_conversations_listed", "task", "listed_under", "updated"),
)

# The cases that have a deal. A row outlives `serve.keep_days`, or the case would be sold again.
CLOSED_CASES = Table(
    "negotiation_closed_cases",
    METADATA,
    Column("digest", String(32), primary_key=True),
    Column("conversation", String(32), nullable=False, index=True),
)

DIGESTS = Table(
    "negotiation_digests",
    METADATA,
    Column("digest", String(32), primary_key=True),
    Column("strategy", String),
    Column("updated", Double, nullable=False, index=True),
)


FILE = "conversations.sqlite"
_SECONDS_TO_WAIT = 30
_MIGRATION_LOCK = 0x6E65676F
_RECORD = TypeAdapter(Conversation)
_DAY, _DAYS_OF_A_DIGEST = 86_400, 30
_PAGE = 200
# Errors hide their parameters, which hold limits and people's words.
_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,
    "json_serializer": lambda value: to_json(value, ensure_ascii=True, inf_nan_mode="null").decode(),
}


@dataclass(frozen=True)
class Database:
    """A database's `location`: an absolute path, or a postgresql:// address."""

    location: str

    @classmethod
    def of(cls, url: str | None, folder: RunFolder) -> "Database | None":
        """The database that `serve.database` names, or else the folder's. A folder on object storage has none."""
        if url is None:
            return None if folder.root.remote else cls((folder.root / FILE).path)
        scheme, _, rest = url.partition("://")
        return cls(str(Path(rest[1:]).expanduser().resolve()) if scheme == "sqlite" else f"postgresql://{rest}")

    @property
    def file(self) -> Path | None:
        return None if "://" in self.location else Path(self.location)

    def engine(self) -> Engine:
        if self.file:
            return _sqlite(self._connect)
        return create_engine(self.location, pool_pre_ping=True, connect_args={"connect_timeout": 10}, **_OPTIONS)

    def _connect(self) -> sqlite3.Connection:
        """Opens the file, and never makes it: a replica that cannot see the run folder must not keep conversations
        elsewhere. The default journal stays, since a write-ahead log does not work on a network disk."""
        address = f"{Path(self.location).as_uri()}?mode=rw"
        connection = sqlite3.connect(address, _SECONDS_TO_WAIT, uri=True, check_same_thread=False)
        connection.execute("PRAGMA secure_delete = ON")
        return connection

    def upgrade(self) -> None:
        """Make the tables, or bring them up to date. Several servers may start at once."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config, engine = Config(), self.engine()
        config.set_main_option("script_location", f"{__package__}:migrations")
        try:
            with self.explained():
                if self.file and not self.file.exists():
                    self.file.parent.mkdir(parents=True, exist_ok=True)
                    self.file.touch(0o600)
                with engine.begin() as connection:
                    alone = "BEGIN IMMEDIATE" if self.file else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
                    connection.execute(text(alone))
                    config.attributes["connection"] = connection
                    command.upgrade(config, "head")
        except CommandError as error:
            raise UserError(f"{self.location} was written by a later version. Upgrade.") from error
        finally:
            engine.dispose()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, OSError) as error:
            raise UserError(
                f"Cannot keep conversations in {self.location}: {cause_of(error)}. serve.database names another place."
            ) from error


def _sqlite(connect: Callable[[], sqlite3.Connection]) -> Engine:
    # One connection: writers then queue in the pool, and do not poll the file's lock.
    return create_engine("sqlite://", creator=connect, poolclass=QueuePool, pool_size=1, max_overflow=0, **_OPTIONS)


def cause_of(error: Exception) -> str:
    return str(getattr(error, "orig", None) or error).strip().splitlines()[0].removesuffix(".")


class Store:
    """Reads and writes conversations, closed cases and digests. With no database, they last as long as the process."""

    def __init__(self, database: Database | None) -> None:
        in_memory = partial(sqlite3.connect, ":memory:", check_same_thread=False)
        self._engine = database.engine() if database else _sqlite(in_memory)
        self._insert = sqlite.insert if self._engine.name == "sqlite" else postgresql.insert
        self._saved = Recent[Conversation]()
        if database is None:
            METADATA.create_all(self._engine)

    def close(self) -> None:
        self._engine.dispose()

    def add(self, conversation: Conversation) -> Conversation:
        """Saves a new conversation. If its id is taken, returns the one that has it."""
        self._changed(self._insert(CONVERSATIONS).values(_row(conversation)).on_conflict_do_nothing())
        return self.get(conversation.id) or conversation

    def get(self, name: str) -> Conversation | None:
        """A conversation by its id. One that this process was the last to change is not parsed again."""
        saved, column = self._saved.get(name), CONVERSATIONS.c
        stamp = select(column.version, column.updated).where(column.id == name)
        if saved and self._rows(stamp) == [(saved.version, saved.updated)]:
            return saved
        return next(map(_conversation, self._rows(select(CONVERSATIONS).where(column.id == name))), None)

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
        self._saved[changed.id] = changed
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
        """A group's latest conversations without their messages, and the number of all in the group."""
        column = CONVERSATIONS.c
        among = (column.task == task, column.listed_under == group)
        rows = self._rows(select(column.head).where(*among).order_by(column.updated.desc()).limit(most))
        return [*map(_conversation, rows)], self._rows(select(func.count()).where(*among))[0][0]

    def every(self) -> Iterator[Conversation]:
        """Reads all conversations a page at a time, so that a long export holds up no server."""
        last, column = "", CONVERSATIONS.c
        while rows := self._rows(select(CONVERSATIONS).where(column.id > last).order_by(column.id).limit(_PAGE)):
            yield from map(_conversation, rows)
            last = rows[-1].id

    def delete(self, name: str, version: int | None = None) -> bool:
        """Deletes a conversation, if it is at that `version`, and opens again any case that it had closed."""
        self._saved.pop(name, None)
        as_seen = [] if version is None else [CONVERSATIONS.c.version == version]
        with self._engine.begin() as connection:
            if gone := connection.execute(delete(CONVERSATIONS).where(CONVERSATIONS.c.id == name, *as_seen)).rowcount:
                connection.execute(delete(CLOSED_CASES).where(CLOSED_CASES.c.conversation == name))
        return bool(gone)

    def purge(self, task: str, days: float | None) -> None:
        """Deletes old digests, and a task's old conversations. Another task's server has a `days` of its own."""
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

    def _changed(self, statement: Executable) -> None:
        with self._engine.begin() as connection:
            connection.execute(statement)


def _row(conversation: Conversation) -> dict[str, Any]:
    head = _RECORD.dump_python(conversation, mode="json", exclude={"entries"})
    own = {"task": conversation.about.task, "listed_under": conversation.group, "entries": conversation.entries}
    return own | {name: head[name] for name in ("id", "version", "updated")} | {"head": head}


def _conversation(row: Row[Any]) -> Conversation:
    return _RECORD.validate_python(row.head | {"entries": getattr(row, "entries", ())})
