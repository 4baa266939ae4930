"""Finding the table in a CSV file or a workbook, whatever its delimiter and whatever stands above it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from negotiation.tasks.corpora import limits, workbooks
from negotiation.tasks.corpora.entries import FileEntry, Header, SheetRow, Unreadable
from negotiation.tasks.corpora.files import WORKBOOK_SIGNATURE, decode
from negotiation.tasks.corpora.vocabulary import is_unnamed

_TITLE_ROWS = 20
_FENCE = re.compile(r"(?:```|~~~)\w*")
_RULE = re.compile(r":?-{3,}:?")
_SCALED_TITLE = re.compile(r"\bin (?:thousands|millions|[kt](?:eur|usd|gbp|chf)|k[$€£])|[$€£'’]000s?\b(?![.,])", re.I)
# Where the decimal mark is a comma, spreadsheets put semicolons between cells.
_DELIMITERS = {",": ".", ";": ",", "\t": None, "|": None}


@dataclass(frozen=True)
class FoundTable:
    """A table's columns in snake case, its rows, which are read lazily, and the `titles` above its header."""

    columns: frozenset[str]
    rows: Iterator[FileEntry]
    titles: list[SheetRow]

    def require_unscaled(self) -> None:
        for row in self.titles:
            if found := _SCALED_TITLE.search(" ".join(map(str, row.cells))):
                raise Unreadable(f"the title says {found[0]!r}; write each amount in full, and delete that", row.line)


@dataclass(frozen=True)
class _Grid:
    """A sheet, or a text under one delimiter. Rows without content are left out."""

    sheet: str | None
    mark: str | None
    top: list[SheetRow]
    rest: Iterator[SheetRow]

    def table(self, header_at: int) -> FoundTable:
        header = _column_names(self.top[header_at].cells)
        if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
            raise Unreadable(f"the column {repeated[0]!r} occurs twice", self.top[header_at].line)
        rows = chain(self.top[header_at + 1 :], self.rest)
        entries = _named(header, rows if self.sheet else _unspilled(rows, len(header)), self.mark)
        return FoundTable(frozenset(header), entries, self.top[:header_at])


def find_table(content: bytes, *required: Collection[str]) -> FoundTable | None:
    """The first table whose header has all the columns of one of the `required` sets, which are tried in order."""
    for columns in required:
        for grid in _grids(content):
            for index, row in enumerate(grid.top):
                if set(columns) <= set(_column_names(row.cells)):
                    return grid.table(index)
    return None


def likeliest_table(content: bytes, is_known: Callable[[str], bool]) -> FoundTable | None:
    """The table whose header has the most known names. With fewer than two of them, its shape must show it."""
    candidates = []
    for grid in _grids(content):
        widths = Counter(len(row.cells) for row in grid.top)
        for index, cells in enumerate(row.cells for row in grid.top):
            names = [name for name in _column_names(cells) if name]
            known = sum(map(is_known, set(names)))
            if known or (len(names) > 1 and not any(re.match(r"\W*\d", name) for name in names)):
                candidates.append(((known, widths[len(cells)], len(names)), grid, index))
    if not candidates:
        return None
    (known, *_), best, index = max(candidates, key=lambda candidate: candidate[0])
    if known and (others := [grid for rank, grid, _ in candidates if rank[0] == known and grid.sheet != best.sheet]):
        raise Unreadable(f"the sheets {best.sheet!r} and {others[0].sheet!r} both hold such a table; keep one")
    return best.table(index)


def column_name(written: object) -> str:
    return re.sub(r"[\s-]+", "_", str(written).strip().lower())


def _column_names(cells: list[Any]) -> list[str]:
    return [column_name(cell) for cell in cells]


def _named(header: list[str], rows: Iterator[SheetRow], mark: str | None) -> Iterator[FileEntry]:
    # Of several unnamed columns the first, which is the index, is kept.
    places = {name: place if name else header.index("") for place, name in enumerate(header)}
    named = Header({name: place for name, place in places.items() if name and not is_unnamed(name)}, mark)
    for row in rows:
        line, cells = row.line, row.cells
        written = [cell for cell in cells if cell != ""]
        if len(written) == 1 and _FENCE.fullmatch(str(written[0])):
            raise Unreadable("a Markdown fence ends here, and more text follows; keep only the table", line)
        # The rule under the header of a Markdown table.
        if len(written) > 1 and all(_RULE.fullmatch(str(cell)) for cell in written):
            continue
        # Files that were joined end to end repeat their header.
        if any(name != column_name(cell) for name, cell in zip(header, cells, strict=False)):
            padded = cells + [""] * (len(header) - len(cells))
            yield FileEntry(line, {name: padded[place] for name, place in places.items()}, row, named)


def _unspilled(rows: Iterator[SheetRow], width: int) -> Iterator[SheetRow]:
    """Refuses extra cells, as from an unquoted `$1,200`. Only a delimiter at the end of every row is harmless."""
    table = list(rows)
    narrowest = min((len(row.cells) for row in table), default=0)
    for row in table:
        if any(row.cells[width:]) or len(row.cells) > max(width, narrowest):
            raise Unreadable(f"{len(row.cells)} cells under {width} columns; is a quotation mark missing?", row.line)
        yield row


def _grids(content: bytes) -> Iterator[_Grid]:
    if content.startswith(WORKBOOK_SIGNATURE):
        yield from (_grid(title, None, rows) for title, rows in workbooks.sheets(content))
    else:
        text = decode(content)
        limits.check_rows(text.count("\n"))
        yield from (_grid(None, mark, _csv_rows(text, delimiter)) for delimiter, mark in _DELIMITERS.items())


def _grid(sheet: str | None, mark: str | None, rows: Iterator[SheetRow]) -> _Grid:
    rest, top = (row for row in rows if any(cell != "" for cell in row.cells)), list[SheetRow]()
    try:
        top.extend(islice(rest, _TITLE_ROWS))
    except Unreadable as fault:
        if sheet:
            raise
        # Under the wrong delimiter, valid quoting looks broken. The fault counts only if this grid is chosen.
        return _Grid(sheet, mark, top, _raising(fault))
    return _Grid(sheet, mark, top, rest)


def _raising(fault: Unreadable) -> Iterator[SheetRow]:
    yield from ()
    raise fault


def _csv_rows(text: str, delimiter: str) -> Iterator[SheetRow]:
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for number, cells in enumerate(reader, start=1):
            yield SheetRow(line, number, [cell.strip() for cell in cells], {})
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell is over the limit of {limits.TEXT_CHARACTERS:,} characters; is a quotation mark missing?"
            raise Unreadable(cause, line) from None
        raise Unreadable(f"invalid CSV: {error}", line) from None
