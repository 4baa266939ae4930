"""From bytes to JSON objects or table rows, each with its line."""

import csv
import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

WORKBOOK_SIGNATURE = b"PK\x03\x04"
_SPACE = re.compile(r"\s*")
_TITLE_ROWS = 20

Shape = TypeVar("Shape", bound=BaseModel)


class Unreadable(Exception):
    """A fault in a file's content. `read_corpus` adds the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(frozen=True)
class Entry:
    """A JSON object or a table row, and the line on which it starts."""

    line: int
    fields: dict[str, Any]

    def parse(self, shape: type[Shape]) -> Shape:
        try:
            return shape.model_validate(self.fields)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(str(step) for step in fault["loc"])
            if fault["type"] == "missing":
                raise Unreadable(f"{place} is missing", self.line) from None
            raise Unreadable(f"{place} is {fault['input']!r:.60}: {fault['msg']}", self.line) from None


@dataclass(frozen=True)
class Table:
    """Column names in snake case, and rows that are read as they are asked for."""

    columns: frozenset[str]
    rows: Iterator[Entry]


def decode(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable("not UTF-8 text; save the file as UTF-8", line) from None


def json_entries(text: str) -> list[Entry]:
    """The objects of one JSON array, or of JSON Lines."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    entries: list[Entry] = []
    line, counted, place = 1, 0, _after_space(text, 0)
    try:
        if text[place] == "[":
            # With the syntax checked, the walk below can pass over commas and brackets without looking at them.
            json.loads(text)
            text, step = text.rstrip()[:-1], 1
        else:
            step = 0
        while (place := _after_space(text, min(place + step, len(text)))) < len(text):
            line, counted = line + text.count("\n", counted, place), place
            value, place = decoder.raw_decode(text, place)
            if not isinstance(value, dict):
                raise Unreadable(f"expected a JSON object, found {value!r:.40}", line)
            entries.append(Entry(line, value))
            place = _after_space(text, place)
    except json.JSONDecodeError as error:
        raise Unreadable(f"invalid JSON at column {error.colno}: {error.msg}", error.lineno) from None
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"invalid JSON: {error}", line) from None
    return entries


def _after_space(text: str, place: int) -> int:
    space = _SPACE.match(text, place)
    return space.end() if space else place


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} occurs twice")
    return fields


def find_table(content: bytes, required: frozenset[str]) -> Table | None:
    """The table, in a workbook or a CSV file, whose header has the required columns. A title may stand above it."""
    workbook = content.startswith(WORKBOOK_SIGNATURE)
    if workbook:
        readings = _sheets(content)
    else:
        text = decode(content)
        readings = [_csv_rows(text, delimiter) for delimiter in ",;\t|"]
    for rows in readings:
        if found := _header(rows, required):
            line, header = found
            if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
                raise Unreadable(f"the column {repeated[0]!r} occurs twice", line)
            return Table(frozenset(header), _named(header, rows, cells_can_spill=not workbook))
    return None


def _header(rows: Iterator[tuple[int, list[str]]], required: frozenset[str]) -> tuple[int, list[str]] | None:
    # Under the wrong delimiter, valid quoting looks broken.
    with suppress(Unreadable):
        for line, cells in islice(rows, _TITLE_ROWS):
            header = _column_names(cells)
            if required <= set(header):
                return line, header
    return None


def _column_names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]


def _named(header: list[str], rows: Iterator[tuple[int, list[str]]], *, cells_can_spill: bool) -> Iterator[Entry]:
    for line, cells in rows:
        if cells_can_spill and any(cells[len(header) :]):
            raise Unreadable(f"{len(cells)} cells under {len(header)} columns; is a quotation mark missing?", line)
        if any(cells) and _column_names(cells) != header:
            # Reversed, so that of several unnamed columns the first, which is the index, is kept.
            yield Entry(line, dict(reversed(list(zip(header, cells, strict=False)))))


def _csv_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise Unreadable(f"invalid CSV: {error}", line) from None


def _sheets(content: bytes) -> list[Iterator[tuple[int, list[str]]]]:
    from openpyxl import load_workbook

    try:
        workbook = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError, ValueError, SyntaxError) as error:
        raise Unreadable(f"not a readable .xlsx workbook: {error}") from None
    return [_sheet_rows(sheet) for sheet in workbook.worksheets]


def _sheet_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    try:
        for line, cells in enumerate(sheet.iter_rows(values_only=True), start=1):
            yield line, ["" if cell is None else str(cell).strip() for cell in cells]
    except (zipfile.BadZipFile, ValueError, SyntaxError) as error:
        raise Unreadable(f"not a readable .xlsx workbook: {error}") from None
