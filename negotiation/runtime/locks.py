"""One writer to a folder: a lock that dies with its process or, on object storage, a lease that expires."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import filelock

from negotiation.errors import UserError
from negotiation.runtime.progress import say
from negotiation.runtime.storage import Place

LEASE_SECONDS = 20.0
_RENEWALS_PER_LEASE = 8


class Taken(Exception):
    """Another process holds the folder."""


@contextmanager
def holding(folder: Place, wait: bool) -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether the folder is still this process's."""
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
    owner, pause = uuid.uuid4().hex.encode(), LEASE_SECONDS / _RENEWALS_PER_LEASE
    while not _claimed(file, owner, pause):
        if not wait:
            raise Taken
    ended, lost = threading.Event(), threading.Event()

    def renew() -> None:
        for beat in count():
            if ended.wait(pause):
                return
            # A renewal that fails is made good by the next.
            with suppress(UserError):
                if not _content(file).startswith(owner):
                    return lost.set()
                file.write(b"%b %d" % (owner, beat))

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield lambda: not lost.is_set()
    finally:
        ended.set()
        renewing.join()
        if not lost.is_set():
            file.delete()


def _claimed(file: Place, owner: bytes, pause: float) -> bool:
    """A lease is dead once its content has stood still for its whole term, so no two clocks need to agree."""
    first = latest = _content(file)
    if first:
        say(f"{file} is there. Waiting up to {LEASE_SECONDS:g} s to see whether its owner is alive.")
        deadline = time.monotonic() + LEASE_SECONDS
        while latest == first and time.monotonic() < deadline:
            time.sleep(pause)
            latest = _content(file)
        if latest not in (first, b""):
            return False
    file.write(owner)
    # Of two processes that claim at once, the later write stands.
    time.sleep(pause / 2)
    return _content(file) == owner


def _content(file: Place) -> bytes:
    try:
        return file.read()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error}") from error
