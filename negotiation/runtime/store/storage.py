"""Files on a local or mounted disk, or on object storage. A location is an absolute path or a URI."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

import filelock
import pyarrow as pa
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType, LocalFileSystem, copy_files

from negotiation.core.errors import UserError
from negotiation.core.seeds import digest

# Object storage cannot rename a folder into place, so one that is still being filled holds this file.
_INCOMPLETE = ".incomplete"


def is_remote(location: str) -> bool:
    return "://" in location


@cache
def _bucket(uri: str) -> FileSystem:
    if "AWS_ENDPOINT_URL" in os.environ or "AWS_ACCESS_KEY_ID" in os.environ:
        # Otherwise Amazon's library asks the cloud metadata address for a region and for keys.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    try:
        return FileSystem.from_uri(uri)[0]
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"Cannot open {uri}: {error}") from error


@dataclass(frozen=True)
class Place:
    location: str

    @classmethod
    def at(cls, name: str | Path) -> "Place":
        return cls(str(name).rstrip("/") if is_remote(str(name)) else str(Path(name).expanduser().resolve()))

    def __truediv__(self, name: str) -> "Place":
        scheme, separator, path = self.location.rpartition("://")
        return Place(scheme + separator + os.path.normpath(f"{path}/{name}"))

    def __str__(self) -> str:
        return self.location

    @property
    def remote(self) -> bool:
        return is_remote(self.location)

    @property
    def path(self) -> str:
        return self.location.rpartition("://")[2]

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def fs(self) -> FileSystem:
        return _bucket("/".join(self.location.split("/")[:3])) if self.remote else LocalFileSystem()

    def _type(self) -> FileType:
        try:
            return self.fs.get_file_info(self.path).type
        except OSError as error:
            raise UserError(f"Cannot read {self}: {error}") from error

    def exists(self) -> bool:
        """Whether anything is here. An empty folder does not count, nor does one that is still being uploaded."""
        if (kind := self._type()) != FileType.Directory:
            return bool(kind != FileType.NotFound)
        names = [entry.base_name for entry in self.entries()]
        return bool(names) and _INCOMPLETE not in names

    def entries(self, recursive: bool = False) -> list[FileInfo]:
        found = self.fs.get_file_info(FileSelector(self.path, allow_not_found=True, recursive=recursive))
        return sorted(found, key=lambda entry: entry.path)

    def read(self) -> bytes:
        with self.fs.open_input_stream(self.path, compression=None) as stream:
            return bytes(stream.read())

    def write(self, content: bytes) -> None:
        """Writes the file whole or not at all. An object appears whole by itself; a file is renamed into place."""
        # Readers of Parquet folders skip names that start with a dot.
        draft = self if self.remote else self / f"../.{self.name}.{uuid.uuid4().hex[:8]}"
        try:
            if not self.remote:
                self.fs.create_dir((self / "..").path)
            with self.fs.open_output_stream(draft.path, compression=None) as stream:
                stream.write(content)
            if not self.remote:
                self.fs.move(draft.path, self.path)
        except OSError as error:
            if not self.remote:
                with suppress(OSError):
                    draft.delete()
            raise UserError(f"Cannot write {self}: {error}") from error

    def delete(self) -> None:
        if (kind := self._type()) == FileType.Directory:
            self.fs.delete_dir(self.path)
        elif kind == FileType.File:
            self.fs.delete_file(self.path)

    def move(self, target: "Place") -> None:
        if not self.remote:
            self.fs.create_dir((target / "..").path)
        if not self.remote or self._type() == FileType.File:
            self.fs.move(self.path, target.path)
            return
        for entry in self.entries(recursive=True):
            if entry.is_file:
                self.fs.copy_file(entry.path, target.path + entry.path.removeprefix(self.path))
        self.delete()

    def upload(self, folder: Path) -> None:
        """Make this a copy of a local folder."""
        self.delete()
        (self / _INCOMPLETE).write(b"")
        copy_files(str(folder), self.path, LocalFileSystem(), self.fs)
        (self / _INCOMPLETE).delete()

    def on_disk(self) -> Path:
        """The folder itself or, from object storage, a copy in this machine's cache."""
        if not self.remote:
            return Path(self.location)
        files = [entry for entry in self.entries(recursive=True) if entry.is_file]
        cached = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "negotiation")
        copy = cached / digest(self.location, [(file.path, file.size, file.mtime_ns) for file in files])
        with filelock.FileLock(copy.with_suffix(".lock")):
            if not copy.exists():
                draft = copy.with_suffix(".part")
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                copy_files(self.path, str(draft), self.fs, LocalFileSystem())
                draft.rename(copy)
        return copy


@contextmanager
def handed_over(out: Place) -> Iterator[Path]:
    """A local folder to fill, which then becomes `out`, whole or not at all."""
    parent = None if out.remote else Path(out.path).parent
    with tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=parent) as beside:
        yield (folder := Path(beside, out.name))
        if out.remote:
            out.upload(folder)
        else:
            folder.rename(out.path)
