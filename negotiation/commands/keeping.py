"""A server's keys and database, and the operator's commands on what it has kept."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from negotiation.config import Settings
from negotiation.core.errors import UserError
from negotiation.llm.client.probe import key_in
from negotiation.runtime.store.folder import RunFolder
from negotiation.serving.access import is_loopback
from negotiation.serving.kept.database import Database
from negotiation.serving.kept.store import Store
from negotiation.serving.service import Service

_KEY_FILE = "operator.key"


def with_keys_and_database(service: Service, folder: RunFolder, makes_a_key: bool) -> Service:
    serve, database = service.settings, Database.of(service.settings.database, folder)
    key, operator_key = key_in(serve.api_key_env, "serve"), key_in(serve.operator_key_env, "serve", "operator_key_env")
    makes_a_key = makes_a_key and not operator_key and not folder.root.remote
    if key is None and not is_loopback(serve.host):
        raise UserError(f"serve.host={serve.host} can be reached from other machines. Set serve.api_key_env.")
    if key and key == operator_key:
        raise UserError("The operator's key is the same as the callers', so callers could approve their own deals.")
    if serve.replicas > 1 and not (database and database.file is None):
        raise UserError("Several replicas share their conversations through PostgreSQL. Set serve.database.")
    if serve.approval and not service.scene.task.has_a_deal:
        raise UserError(f"serve.approval is for deals, and task={service.scene.task.spec.name} has none.")
    if serve.approval and not (database and (operator_key or makes_a_key)):
        raise UserError(f"serve.approval needs {'serve.operator_key_env' if database else 'serve.database'} here.")
    if service.scene.task.has_a_deal and service.max_messages < (needed := service.scene.messages_needed):
        turns = service.scene.task.max_turns
        raise UserError(
            f"The task's {turns} turns need serve.max_messages={needed} at least. Raise it, or leave it out."
        )
    if makes_a_key or serve.database is None:
        folder.keep_from_uploads()
    if database:
        database.upgrade()
    operator_key = _kept_key(Path(folder.place(_KEY_FILE).path)) if makes_a_key else operator_key
    return replace(service, key=key, operator_key=operator_key, database=database)


def _kept_key(file: Path) -> str:
    try:
        with suppress(FileExistsError):
            file.touch(0o600, exist_ok=False)
        if not file.read_text().strip():
            file.write_text(f"{secrets.token_urlsafe(24)}\n")
        return file.read_text().strip()
    except OSError as error:
        raise UserError(f"Cannot keep a key in {file}: {error.strerror}. Set serve.operator_key_env.") from error


def remarks(service: Service, folder: RunFolder, address: str) -> Iterator[str]:
    """What the operator should know of a server that has just started."""
    scene, variable = service.scene, service.settings.operator_key_env
    if scene.default and scene.default.source == "sample":
        yield "A request that names no scenario gets a sample. Give yours in serve.scenario, or cases in data.test."
    if case := next((name for name, scenario in scene.cases.items() if scenario), None):
        yield f"Each case ({len(scene.cases)} in all) has a page, such as {address}/?case={quote(case, safe='')}"
    if service.database is None:
        yield "No conversation is kept, and the pages do not work, until you set serve.database."
    elif service.operator_key:
        place = f"${variable}" if variable else f"{folder.name}/{_KEY_FILE}"
        yield f"Conversations are kept in {service.database.location}."
        yield f"The operator's page is {address}/operator, and its key is in {place}"


@contextmanager
def kept_in(settings: Settings) -> Iterator[Store]:
    database = Database.of(settings.serve.database, RunFolder(settings.out))
    if database is None or (database.file and not database.file.exists()):
        raise UserError(
            f"No conversations are kept in {settings.serve.database or settings.out}. Set `out` or serve.database."
        )
    database.upgrade()
    with database.explained(), closing(Store(database)) as store:
        yield store


def delete_conversations(settings: Settings, names: Sequence[str]) -> None:
    with kept_in(settings) as store:
        if unknown := [name for name in names if store.get(name) is None]:
            raise UserError(f"There is no conversation {unknown[0]!r:.40}. Nothing was deleted.")
        for name in names:
            store.delete(name)
