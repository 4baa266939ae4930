"""One writer to a folder: a lock that dies with its process or, on object storage, a lease that expires."""

import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import filelock
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import from_url

from negotiation.core.errors import UserError
from negotiation.runtime.progress import say
from negotiation.runtime.store.storage import Place

LEASE_SECONDS = 20.0
_RENEWALS_PER_LEASE = 8


class Taken(Exception):
    """Another process holds the folder."""


@contextmanager
def holding(folder: Place, wait: bool) -> Iterator[Callable[[], bool]]:
    """Locks a folder for writing, and yields a function that says whether it is still this process's."""
    _require_lasting(folder)
    with (_leased if folder.remote else _locked)(folder / ".lock", wait) as held:
        yield held


@contextmanager
def _locked(file: Place, wait: bool) -> Iterator[Callable[[], bool]]:
    lock = filelock.FileLock(file.path, timeout=-1 if wait else 0, thread_local=False)
    try:
        Path(file.path).parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise Taken from None
    except OSError as error:
        raise UserError(f"Cannot write to out={file / '..'}: {error.strerror}.") from error
    try:
        yield lambda: True
    finally:
        lock.release()


@contextmanager
def _leased(file: Place, wait: bool) -> Iterator[Callable[[], bool]]:
    from botocore.exceptions import BotoCoreError

    ended, lost = threading.Event(), threading.Event()
    try:
        lease = _Lease(file)
        while not lease.claim():
            if not wait:
                raise Taken
    except (BaseError, BotoCoreError, OSError) as error:
        raise _cannot_lock(file, str(error).splitlines()[0]) from error

    def renew() -> None:
        while not lost.is_set() and not ended.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            # A renewal that fails is made good by the next.
            with suppress(BaseError, OSError):
                if not lease.write():
                    lost.set()

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield lambda: not lost.is_set()
    finally:
        ended.set()
        renewing.join()
        # A delete takes no condition, so a last renewal shows that the file is still ours. One left behind expires.
        with suppress(BaseError, OSError):
            if not lost.is_set() and lease.write():
                file.delete()


def _cannot_lock(file: Place, cause: str) -> UserError:
    return UserError(
        f"Cannot lock {file / '..'}. That takes the right to write there, and a server with conditional writes "
        f"(If-None-Match and If-Match): {cause:.300}"
    )


class _Lease:
    """A lock on object storage: a file that is written only on condition that it is as this process last saw it."""

    def __init__(self, file: Place) -> None:
        self._file, self._owner = file, uuid.uuid4().hex
        self._store, self._key = _conditional_store(file), file.path.partition("/")[2]
        self._seen: Any = "create"

    def claim(self) -> bool:
        """Tries to take the lease. One is dead once it has stood still for its term, so no two clocks need agree."""
        if first := self._read():
            say(f"{self._file} is there. Waiting up to {LEASE_SECONDS:g} s to see whether its owner is alive.")
            deadline, latest = time.monotonic() + LEASE_SECONDS, first
            while latest == first and time.monotonic() < deadline:
                time.sleep(LEASE_SECONDS / _RENEWALS_PER_LEASE)
                latest = self._read()
            if latest and latest != first:
                return False
        if not self.write():
            return False
        outdated = self._seen
        if not self.write():
            return False
        # A server that honours the conditions has taken that renewal, and refuses both of these writes.
        if self._seen == outdated or self._put("create") or self._put(outdated):
            self._file.delete()
            raise _cannot_lock(self._file, "the server does not honour the conditions.")
        return True

    def write(self) -> bool:
        """Renews the lease, and says whether it is ours. A resent write is refused though its first attempt arrived."""
        return self._put(self._seen) or self._read().startswith(self._owner.encode())

    def _put(self, condition: Any) -> bool:
        try:
            # New content each time, since S3's tag is a digest of it.
            self._note(self._store.put(self._key, f"{self._owner} {uuid.uuid4().hex}".encode(), mode=condition))
        except (AlreadyExistsError, PreconditionError):
            return False
        return True

    def _read(self) -> bytes:
        try:
            found = self._store.get(self._key)
        except FileNotFoundError:
            self._seen = "create"
            return b""
        meta, content = found.meta, bytes(found.bytes())
        self._note(meta)
        return content

    def _note(self, meta: Any) -> None:
        self._seen = {name: meta[name] for name in ("e_tag", "version") if meta[name]}


def _conditional_store(file: Place) -> Any:
    """A store that writes on a condition, as pyarrow cannot. botocore finds the keys, as obstore cannot."""
    from botocore.session import Session
    from obstore.auth.boto3 import Boto3CredentialProvider

    options: dict[str, Any] = {"retry_config": {"max_retries": 3}}
    # `fs` comes first: it finds the bucket's region, and keeps Amazon's libraries from the metadata address.
    if file.fs.type_name == "s3":
        options["region"], session = file.fs.region or "us-east-1", Session()
        if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
            options |= {"endpoint": endpoint, "client_options": {"allow_http": True}}
        if session.get_credentials():
            # botocore replaces a role's keys only in their last minutes, so they must not be kept for longer.
            options["credential_provider"] = Boto3CredentialProvider(session, ttl=timedelta(minutes=5))
        else:
            options["skip_signature"] = True
    return from_url(file.location.removesuffix(file.path.partition("/")[2]), **options)


def _require_lasting(folder: Place) -> None:
    """Refuses a folder inside a job's `--working-dir`, which Ray copies to one node and deletes afterwards."""
    if not folder.remote and "working_dir_files" in Path(folder.path).parts:
        raise UserError(
            "A relative `out` would be deleted with the job's working directory. Give an absolute path that every "
            "node mounts, or an s3:// address."
        )
