"""Tables that grow by whole Parquet files."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from negotiation.core.errors import UserError
from negotiation.runtime.progress import say
from negotiation.runtime.store.storage import Place

Row = dict[str, Any]


def new_shard_name() -> str:
    return f"part-{uuid.uuid4().hex[:12]}.parquet"


@dataclass(frozen=True)
class Shards:
    folder: Place

    def names(self) -> list[str]:
        files = self.folder.entries()
        return [file.base_name for file in files if file.extension == "parquet" and file.base_name[0] != "."]

    def write(self, name: str, rows: Sequence[Mapping[str, Any]], schema: pa.Schema) -> None:
        buffer = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(list(rows), schema), buffer, compression="zstd", write_page_checksum=True)
        (self.folder / name).write(buffer.getvalue())

    def delete(self, name: str) -> None:
        (self.folder / name).delete()

    def rows(self, columns: Sequence[str] | None = None, names: Sequence[str] | None = None) -> Iterator[Row]:
        """In no particular order."""
        for name in self.names() if names is None else names:
            if (table := self._table(name, columns)) is None:
                raise UserError(f"{self.folder / name} is damaged. Run the command that made it, to do it again.")
            yield from table.to_pylist()

    def set_damaged_aside(self) -> None:
        """A file that a crash has torn gets a name that readers skip, so that its items count as not done."""
        for name in self.names():
            if self._table(name) is None:
                (self.folder / name).move(self.folder / f".{name}.damaged")
                say(f"{self.folder / name} is damaged, and its items will be done again.")

    def _table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table | None:
        # Read apart from parsing: a disk or a network that fails says nothing about the file.
        content = pa.BufferReader((self.folder / name).read())
        try:
            return pq.ParquetFile(content, page_checksum_verification=True).read(columns, use_threads=False)
        except (pa.ArrowException, OSError):
            return None
