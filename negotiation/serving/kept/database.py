"""Where conversations are kept: a SQLite file, or a PostgreSQL server."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine, QueuePool, create_engine, text
from sqlalchemy.exc import SQLAlchemyError

from negotiation.core.errors import UserError
from negotiation.runtime.store.folder import RunFolder

FILE = "conversations.sqlite"
_SECONDS_TO_WAIT = 30
_MIGRATION_LOCK = 0x6E65676F


@dataclass(frozen=True)
class Database:
    """`location` is an absolute path, or a postgresql:// address."""

    location: str

    @classmethod
    def of(cls, url: str | None, folder: RunFolder) -> "Database | None":
        """A folder on object storage can hold none."""
        if url is None:
            return None if folder.root.remote else cls((folder.root / FILE).path)
        scheme, _, rest = url.partition("://")
        return cls(str(Path(rest[1:]).expanduser().resolve()) if scheme == "sqlite" else f"postgresql://{rest}")

    @property
    def file(self) -> Path | None:
        return None if "://" in self.location else Path(self.location)

    def engine(self) -> Engine:
        """Errors hide their parameters, which hold limits and people's words."""
        if self.file is None:
            waiting = {"connect_timeout": 10}
            return create_engine(self.location, pool_pre_ping=True, hide_parameters=True, connect_args=waiting)
        # One connection: writers then queue in the pool, and do not poll the file's lock.
        return create_engine(
            "sqlite://", creator=self._connect, poolclass=QueuePool, pool_size=1, max_overflow=0, hide_parameters=True
        )

    def _connect(self) -> sqlite3.Connection:
        """Never to a new file: a replica that cannot see the run folder must not keep conversations elsewhere. The
        default journal stays, since a write-ahead log does not work on a network disk."""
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


def cause_of(error: Exception) -> str:
    return str(getattr(error, "orig", None) or error).strip().splitlines()[0].removesuffix(".")
