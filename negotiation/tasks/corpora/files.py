"""Reads a file's bytes within the limits, and parses JSON or Parquet into objects, each with its line."""

import io
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from negotiation.tasks.corpora import limits
from negotiation.tasks.corpora.entries import FileEntry, Unreadable

WORKBOOK_SIGNATURE = b"PK\x03\x04"
_PARQUET_SIGNATURE = b"PAR1"
_REFUSED = {
    b"\x80": "a pickle is never opened, because it can run code; export it as JSON",
    b"\xd0\xcf\x11\xe0": "an .xls or password-protected workbook is not read; save it as plain .xlsx",
    b"\x1f\x8b": "the file is compressed; unpack it first",
}
_SPACE = re.compile(r"\s*")
# A table's title may start with a bracket: "[Draft] Listings". JSON below a comment is still JSON, though invalid.
_JSON = re.compile(r"\s*(?:\{|\[(?![^\W\d][^\n\]]*\]))|(?:.*\n){1,3}(?:\[\s*)?\{\s*\"\w")
_OPENING_FENCE = re.compile(r"\A(\s*)(```|~~~)[\w+ -]*$", re.MULTILINE)
# No JSON string holds a line break, and inside a row a comma would stand between the two.
_BETWEEN_ROWS = re.compile(r"\}[ \t]*\n\s*\{")
_WRAPPERS = ("data", "scenarios", "dialogues", "records", "pairs")


def read_bytes(path: Path) -> bytes:
    limits.check_size(path.stat().st_size)
    with path.open("rb") as file:
        # A pipe states no size.
        content = file.read(limits.FILE_BYTES + 1)
    limits.check_size(len(content))
    for signature, cause in _REFUSED.items():
        if content.startswith(signature):
            raise Unreadable(cause)
    return content


def decode(content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable("not UTF-8 text; save the file as UTF-8", line) from None
    # Data copied from a chat or a README comes in a Markdown fence, or with half of one. Lines keep their numbers.
    text = _OPENING_FENCE.sub(r"\1", text)
    body, _, last = text.rstrip().rpartition("\n")
    return body if last.strip() in ("```", "~~~") else text


def text_of(content: bytes) -> str | None:
    """The file's text, or None for Parquet and workbooks."""
    return None if content.startswith((_PARQUET_SIGNATURE, WORKBOOK_SIGNATURE)) else decode(content)


def objects_in(content: bytes, text: str | None) -> list[FileEntry] | None:
    """The objects of a JSON or Parquet file, or None for any other. `text` is `text_of(content)`."""
    if content.startswith(_PARQUET_SIGNATURE):
        return _unwrapped(parquet_entries(content))
    return _unwrapped(_json_entries(text)) if text is not None and (_JSON.match(text) or not text.strip()) else None


def _json_entries(text: str, line: int = 1) -> list[FileEntry]:
    """The objects of one JSON array, or of JSON Lines."""
    _check_objects(text)
    # Python writes a table's empty cell as NaN.
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_constant=lambda name: as_json(float(name)))
    entries: list[FileEntry] = []
    first_line, counted, place = line, 0, _after_space(text, 0)
    is_array = text.startswith("[", place)
    try:
        if is_array:
            # With the syntax checked, the walk below can pass over commas and brackets without looking at them.
            json.loads(text)
            text = text.rstrip()[:-1]
        while (place := _after_space(text, min(place + is_array, len(text)))) < len(text):
            line, counted = line + text.count("\n", counted, place), place
            value, place = decoder.raw_decode(text, place)
            limits.check_nesting(value, line)
            if not isinstance(value, dict):
                raise Unreadable(f"expected a JSON object, found {value!r:.40}", line)
            entries.append(FileEntry(line, value))
            limits.check_rows(len(entries))
            place = _after_space(text, place)
    except json.JSONDecodeError as error:
        raise Unreadable(f"invalid JSON at column {error.colno}: {error.msg}", first_line + error.lineno - 1) from None
    except ValueError as error:
        raise Unreadable(f"invalid JSON: {error}", line) from None
    except RecursionError:
        raise limits.too_deep(line) from None
    return entries


def _check_objects(text: str) -> None:
    """Counts the rows before any is kept: as Python objects they take far more memory than as text."""
    if text.count("{") <= limits.ROWS:
        return
    limits.check_rows(1 + sum(1 for _ in islice(_BETWEEN_ROWS.finditer(text), limits.ROWS)))
    if text.startswith("[", _after_space(text, 0)):
        # A fault is left to the reader, which knows its line.
        with suppress(ValueError, RecursionError):
            limits.check_rows(len(json.loads(text, object_pairs_hook=lambda _: None)))


def _unwrapped(entries: list[FileEntry]) -> list[FileEntry]:
    """Unwraps an array that is under a key, or one column of JSON texts, as Hugging Face exports ESConv."""
    if all(entry.fields.keys() == {"text"} and str(entry.fields["text"]).startswith("{") for entry in entries):
        return [inner for entry in entries for inner in _json_entries(entry.text("text"), entry.line)]
    for key in _WRAPPERS if len(entries) == 1 else ():
        inner = entries[0].fields.get(key)
        if inner and isinstance(inner, list) and all(isinstance(fields, dict) for fields in inner):
            limits.check_rows(len(inner))
            return [FileEntry(entries[0].line, fields) for fields in inner]
    return entries


def _after_space(text: str, place: int) -> int:
    space = _SPACE.match(text, place)
    return space.end() if space else place


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} occurs twice")
    return fields


def parquet_entries(content: bytes) -> list[FileEntry]:
    """Reads Parquet's rows as JSON would hold them. A row's number serves as its line."""
    import pyarrow as pa

    entries = []
    try:
        for line, row in enumerate(_parquet_rows(content), start=1):
            limits.check_nesting(row, line)
            # pandas stores its index under a name such as __index_level_0__.
            entries.append(
                FileEntry(line, {key: as_json(cell) for key, cell in row.items() if not key.startswith("__")})
            )
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise Unreadable(f"not a readable Parquet file: {error}") from None
    return entries


def _parquet_rows(content: bytes) -> Iterator[dict[str, Any]]:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(io.BytesIO(content))
    limits.check_rows(file.metadata.num_rows)
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    columns = [group.column(index) for group in groups for index in range(group.num_columns)]
    stated = sum(max(column.total_uncompressed_size, 8 * column.num_values) for column in columns)
    limits.check_size(stated, "the unpacked file")
    # A repeated text is stored once, so any row may be as large as the stated size. Measure before making objects.
    unpacked = 0
    for batch in file.iter_batches(batch_size=min(limits.FILE_BYTES // max(stated, 1), 1024)):
        unpacked += batch.nbytes
        limits.check_size(unpacked, "the unpacked file")
    yield from file.read().to_pylist()


def as_json(cell: Any) -> Any:
    """Converts a cell of Parquet or a workbook, which store whole numbers as floats and have types that JSON lacks."""
    if isinstance(cell, float | Decimal):
        return None if math.isnan(cell) else int(cell) if float(cell).is_integer() else float(cell)
    return cell if cell is None or isinstance(cell, str | int | list | dict) else str(cell)
