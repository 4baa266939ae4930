"""The objects and table rows that files are read into, and errors that name their line."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, ValidationError

from negotiation.core.errors import UserError

Shape = TypeVar("Shape", bound=BaseModel)
Labels = str | list[str] | None


class Unreadable(Exception):
    """A fault in a file's content. `faults_in` adds the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


@contextmanager
def faults_in(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or error}") from None
    except Unreadable as fault:
        raise UserError(f"{path}, line {fault.line}: {fault}" if fault.line else f"{path}: {fault}") from None


class Note(NamedTuple):
    """What a workbook shows of a cell beyond its value.

    `doubt` says why the value cannot be taken as a figure, or if it is `unknown`, as anything.
    """

    currency: str = ""
    doubt: str = ""
    unknown: bool = False


class SheetRow(NamedTuple):
    """A table's row. Its `number` is what a spreadsheet shows, and trails its `line` after a cell of several lines."""

    line: int
    number: int
    cells: list[Any]
    notes: dict[int, Note]
    hidden: bool = False


@dataclass(frozen=True)
class Header:
    """The place of each named column, and the decimal mark that usually goes with the table's delimiter."""

    columns: Mapping[str, int] = field(default_factory=dict)
    mark: str | None = None


def cell_name(column: int, row: int | str = "") -> str:
    """Names a cell as a spreadsheet does: "E2" for column 4 of row 2."""
    return f"{cell_name(column // 26 - 1) if column >= 26 else ''}{chr(ord('A') + column % 26)}{row}"


@dataclass(frozen=True)
class FileEntry:
    """A JSON object or a table's `row`, and the line on which it starts. `headings` has each renamed key as written."""

    line: int
    fields: dict[str, Any]
    row: SheetRow | None = None
    header: Header = Header()
    headings: Mapping[str, str] = field(default_factory=dict)

    @property
    def typed(self) -> bool:
        """Whether values keep their types. In CSV and workbooks a number may be stored as text, or the reverse."""
        return self.row is None

    def heading(self, key: str) -> str:
        return self.headings.get(key, key)

    def note(self, key: str) -> Note | None:
        notes = self.row.notes if self.row else None
        return notes.get(self.header.columns.get(self.heading(key), -1)) if notes else None

    def fault(self, key: str, cause: str) -> Unreadable:
        """Makes an error that names the cell, if the entry is a row."""
        column = self.header.columns.get(self.heading(key))
        cell = f" (cell {cell_name(column, self.row.number)})" if self.row and column is not None else ""
        return Unreadable(cause + cell, self.line)

    def without_heading(self) -> list[tuple[str, Any]]:
        """The cells under no heading, by their column's letter. Those left of the table are an index."""
        if not self.row or len(self.row.cells) <= len(named := self.header.columns.values()):
            return []
        cells = list(enumerate(self.row.cells))[min(named, default=0) :]
        return [(f"column {cell_name(place)}", cell) for place, cell in cells if cell != "" and place not in named]

    def text(self, key: str) -> str:
        if (note := self.note(key)) and note.unknown:
            raise self.fault(key, f"{key} is {note.doubt}")
        value = self.fields.get(key)
        if isinstance(value, dict | list):
            raise Unreadable(f"{key!r} must be text, not {value!r:.40}", self.line)
        return "" if value is None else str(value).strip()

    def texts(self, key: str) -> list[str]:
        """The text under a key, or each of a list of them."""
        if isinstance(value := self.fields.get(key), list):
            return [FileEntry(self.line, {key: each}).text(key) for each in value]
        return [self.text(key)]

    def parse(self, shape: type[Shape]) -> Shape:
        try:
            return shape.model_validate(self.fields)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(str(step) for step in fault["loc"])
            if fault["type"] == "missing":
                raise Unreadable(f"{place} is missing", self.line) from None
            cause = fault["msg"].removeprefix("Value error, ")
            raise Unreadable(f"{place} is {fault['input']!r:.60}: {cause}", self.line) from None


class DialogTurn(BaseModel):
    """A message in the copies of CraigslistBargain and ESConv that keep a `dialog`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    speaker: str = Field(validation_alias=AliasChoices("speaker", "role"))
    text: str | None = Field(validation_alias=AliasChoices("text", "content", "utterance"))
    strategy: Labels = Field(None, validation_alias=AliasChoices("strategy", AliasPath("annotation", "strategy")))
    feedback: Any = Field(None, validation_alias=AliasChoices("feedback", AliasPath("annotation", "feedback")))
