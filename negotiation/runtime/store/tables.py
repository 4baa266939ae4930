"""A run's tables: their columns, and the Parquet files by which they grow."""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from negotiation.core.errors import UserError
from negotiation.runtime.progress import say
from negotiation.runtime.store.storage import Place

Row = dict[str, Any]

_CHAT = pa.list_(pa.struct([("role", pa.string()), ("content", pa.string())]))
_ITEM = [
    ("index", pa.int64()),
    ("scenario_id", pa.string()),
    ("listing", pa.string()),
    ("stop", pa.string()),
    ("node", pa.string()),
    ("facts", pa.string()),
    ("usage", pa.string()),
]

SEARCHES = pa.schema(
    [
        ("state_id", pa.string()),
        *_ITEM,
        ("turn", pa.int64()),
        ("pairs", pa.int64()),
        ("dropped_pairs", pa.int64()),
        ("missing", pa.int64()),
        ("samples", pa.int64()),
        ("distinct_samples", pa.int64()),
        ("messages", pa.string()),
        ("tree", pa.string()),
    ]
)

PAIRS = pa.schema(
    [
        ("state_id", pa.string()),
        ("prompt", _CHAT),
        ("chosen", _CHAT),
        ("rejected", _CHAT),
        ("chosen_q", pa.float64()),
        ("rejected_q", pa.float64()),
    ]
)

EPISODES = pa.schema(
    [
        ("agent", pa.string()),
        *_ITEM,
        ("persona_type", pa.string()),
        ("persona", pa.string()),
        ("success", pa.bool_()),
        ("turns", pa.int64()),
        ("max_turns", pa.int64()),
        ("price", pa.float64()),
        ("sl", pa.float64()),
        ("points", pa.float64()),
        ("pareto", pa.bool_()),
        ("lessons", pa.list_(pa.string())),
        ("opening", pa.string()),
        ("transcript", pa.string()),
        ("agent_usage", pa.string()),
        ("role", pa.string()),
        ("terms", pa.string()),
        ("limits", pa.string()),
    ]
)


def episodes_with(scores: Iterable[str]) -> pa.Schema:
    return pa.schema([*EPISODES, *((name, pa.float64()) for name in scores if name not in EPISODES.names)])


PREDICTIONS = pa.schema(
    [
        ("agent", pa.string()),
        ("index", pa.int64()),
        ("label", pa.string()),
        ("probabilities", pa.list_(pa.float64())),
        ("reference", pa.string()),
        ("reply", pa.string()),
    ]
)

# These hold nested detail as JSON text.
JSON_COLUMNS = frozenset(
    {"facts", "usage", "agent_usage", "messages", "tree", "opening", "transcript", "terms", "limits"}
)


def encoded(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: json.dumps(value) if name in JSON_COLUMNS else value for name, value in row.items()}


def decoded(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: json.loads(value) if name in JSON_COLUMNS else value for name, value in row.items()}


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
        """The table's rows, in no particular order."""
        for name in self.names() if names is None else names:
            if (table := self._table(name, columns)) is None:
                raise UserError(f"{self.folder / name} is damaged. Run the command that made it, to do it again.")
            yield from table.to_pylist()

    def set_damaged_aside(self) -> None:
        """Gives each file that a crash has torn a name that readers skip, so that its items count as not done."""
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
