"""Tables that grow by whole Parquet files."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

from negotiation.errors import UserError

Row = dict[str, Any]


def write_atomically(fs: pyarrow.fs.FileSystem, path: str, content: bytes) -> None:
    target = PurePosixPath(path)
    # Readers of Parquet folders skip names that start with a dot.
    draft = str(target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}"))
    try:
        fs.create_dir(str(target.parent))
        with fs.open_output_stream(draft, compression=None) as stream:
            stream.write(content)
        fs.move(draft, path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error}") from error


def new_shard_name() -> str:
    return f"part-{uuid.uuid4().hex[:12]}.parquet"


@dataclass(frozen=True)
class Shards:
    fs: pyarrow.fs.FileSystem
    folder: str

    def names(self) -> list[str]:
        files = self.fs.get_file_info(pyarrow.fs.FileSelector(self.folder, allow_not_found=True))
        return sorted(file.base_name for file in files if file.extension == "parquet" and file.base_name[0] != ".")

    def write(self, name: str, rows: Sequence[Mapping[str, Any]], schema: pa.Schema) -> None:
        buffer = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(list(rows), schema), buffer, compression="zstd")
        write_atomically(self.fs, f"{self.folder}/{name}", buffer.getvalue())

    def delete(self, name: str) -> None:
        self.fs.delete_file(f"{self.folder}/{name}")

    def rows(self, columns: Sequence[str] | None = None) -> Iterator[Row]:
        """In no particular order."""
        for name in self.names():
            path = f"{self.folder}/{name}"
            try:
                with self.fs.open_input_file(path) as file:
                    table = pq.ParquetFile(file).read(columns)
            except pa.ArrowInvalid as error:
                raise UserError(f"{path} is damaged. Delete it, and its items will be done again.") from error
            yield from table.to_pylist()
