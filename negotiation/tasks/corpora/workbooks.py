"""The rows of an .xlsx workbook, as its sheets show them."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from negotiation.tasks.corpora import limits
from negotiation.tasks.corpora.entries import Note, SheetRow, Unreadable, cell_name
from negotiation.tasks.corpora.files import as_json
from negotiation.tasks.corpora.numbers import unit_in

_BROKEN = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    OSError,
    ValueError,
    TypeError,
    SyntaxError,
    RuntimeError,
)
# A merge, a hidden row, and the end of a formula that no value but 0 follows.
_MARKUP = (
    rb"mergeCell",
    rb"""hidden=["'](?:1|true)""",
    rb"f(?<=[<:/]f)(?:(?<=[:/]f)>|\b[^<>]*/>)(?!\s*<(?:\w+:)?v>(?!0?<))",
)
_AWAITS_CALCULATION = re.compile(rb"""fullCalcOnLoad=["'](?:1|true)""")
# In a number format: quoted text, an escaped sign, a currency, and what only pads, colours or sets a condition.
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|[_*].|\[[^\]]*\]')
_NO_VALUE = Note(
    doubt="a formula without a value; open the workbook in a spreadsheet program and save it", unknown=True
)


@dataclass
class _Markup:
    """What openpyxl leaves out when it streams a sheet. Columns count from 0.

    `merged` has, by first row, the last row and the columns of each range. `formulas` has, by row and column, those
    without a value.
    """

    hidden: set[int] = field(default_factory=set)
    merged: dict[int, list[tuple[int, range]]] = field(default_factory=dict)
    formulas: dict[int, dict[int, str]] = field(default_factory=dict)


def sheets(content: bytes) -> Iterator[tuple[str, Iterator[SheetRow]]]:
    """The title and the rows of each visible sheet."""
    from openpyxl.reader.excel import ExcelReader

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            limits.check_size(sum(part.file_size for part in archive.infolist()), "the unpacked workbook")
        (reader := ExcelReader(io.BytesIO(content), read_only=True, data_only=True)).read()
        parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        uncalculated = bool(_AWAITS_CALCULATION.search(reader.archive.read(reader.parser.workbook_part_name)))
        for sheet in reader.wb.worksheets:
            if sheet.sheet_state == "visible":
                yield sheet.title, _rows(sheet, _markup(reader.archive.read(parts[sheet.title]), uncalculated))
    except _BROKEN as error:
        raise Unreadable(f"not a readable .xlsx workbook: {error}") from None


def _markup(xml: bytes, uncalculated: bool) -> _Markup:
    from openpyxl.utils import coordinate_to_tuple, range_boundaries
    from openpyxl.xml.functions import iterparse

    markup, number = _Markup(), 0
    # Most sheets have none of it, and are spared a second parse.
    for _, element in iterparse(io.BytesIO(xml)) if any(re.search(each, xml) for each in _MARKUP) else ():
        if element.tag.endswith("}mergeCell"):
            left, top, right, bottom = range_boundaries(element.get("ref"))
            markup.merged.setdefault(top, []).append((bottom, range(left - 1, right)))
        elif element.tag.endswith("}row"):
            number, space = int(float(element.get("r", number + 1))), element.tag.removesuffix("row")
            if element.get("hidden") in ("1", "true"):
                markup.hidden.add(number)
            for place, cell in enumerate(element):
                if (formula := cell.findtext(f"{space}f")) is not None and _lacks_value(cell, space, uncalculated):
                    column = coordinate_to_tuple(name)[1] - 1 if (name := cell.get("r")) else place
                    markup.formulas.setdefault(number, {})[column] = f"={formula}"
            element.clear()
    return markup


def _lacks_value(cell: Any, space: str, uncalculated: bool) -> bool:
    """Whether a formula was never calculated: its value is left out, or is 0 in a workbook that awaits calculation."""
    value = cell.findtext(f"{space}v")
    return value is None or (value == "" and cell.get("t") != "str") or (value == "0" and uncalculated)


def _rows(sheet: Any, markup: _Markup) -> Iterator[SheetRow]:
    # Some programs state a sheet's size wrongly, which would cut it short.
    sheet.reset_dimensions()
    unpacked, spans = 0, list[tuple[int, range, SheetRow]]()
    try:
        for number, cells in enumerate(sheet.iter_rows(), start=1):
            row = SheetRow(number, number, [], {}, number in markup.hidden)
            for cell in cells:
                _add(cell, row)
            for column, formula in markup.formulas.get(number, {}).items():
                row.cells[column], row.notes[column] = formula, _NO_VALUE
            spans = [span for span in spans if span[0] >= number]
            spans += [(last, columns, row) for last, columns in markup.merged.get(number, ())]
            # A row with nothing of its own only makes the one above it taller.
            for _, columns, first in spans if spans and any(cell != "" for cell in row.cells) else ():
                _spread(first, columns, row)
            # Gaps and repeated texts take no room in the file.
            unpacked += 8 * len(row.cells) + sum(len(cell) for cell in row.cells if isinstance(cell, str))
            limits.check_size(unpacked, "the unpacked workbook")
            limits.check_rows(number)
            yield row
    except _BROKEN as error:
        raise Unreadable(f"not a readable .xlsx workbook: {error}") from None


def _add(cell: Any, row: SheetRow) -> None:
    value = cell.value
    if isinstance(value, str | bool):
        # Excel's spelling of the carriage return in a pasted line break.
        value = str(value).replace("_x000D_", "").strip()
    elif isinstance(value, int | float) and cell.has_style:
        is_percentage, note = _number_format(cell.number_format)
        value = f"{value * 100:.12g}%" if is_percentage else value
        if note:
            row.notes[len(row.cells)] = note
    row.cells.append("" if value is None else as_json(value))


@lru_cache(maxsize=256)
def _number_format(written: str) -> tuple[bool, Note | None]:
    """Whether the format shows a percentage, and what else it says of a number."""
    positive = written.split(";")[0]
    digits = _LITERAL.sub("", positive)
    unit = unit_in(_LITERAL.sub(lambda found: "".join(found.groups("")), re.sub("[0#?%]", " ", positive)))
    # A comma after the digits divides by a thousand, which a "k" beside them makes up for.
    if bool(re.search(r"[0#?],+(?![0#?,])", digits)) != bool(unit.scale):
        return False, Note(doubt=f"under the number format {written}, which shows it at another size; use a plain one")
    currency = unit.currency or "".join(symbol for _, _, symbol in _LITERAL.findall(positive))
    return "%" in digits, Note(currency) if currency else None


def _spread(first: SheetRow, columns: range, row: SheetRow) -> None:
    """Copies a merged cell into one of its rows, and notes a doubt on the columns after its first."""
    left = columns[0]
    if (value := first.cells[left] if left < len(first.cells) else "") == "":
        return
    row.cells.extend([""] * (columns.stop - len(row.cells)))
    row.cells[left : columns.stop] = [value, *[""] * (len(columns) - 1)]
    row.notes[left] = first.notes.get(left, Note())
    beside = Note(doubt=f"merged with {cell_name(left, first.number)}; give each column a cell of its own")
    row.notes.update(dict.fromkeys(columns[1:], beside))
