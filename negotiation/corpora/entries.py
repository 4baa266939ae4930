"""The objects and rows that files are made of, and faults that know their line."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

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


@dataclass(frozen=True)
class Entry:
    """A JSON object or a table row, and the line on which it starts.

    `typed` is false for CSV and workbooks, where a number may be stored as text, and text as a number.
    """

    line: int
    fields: dict[str, Any]
    typed: bool = True

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        if isinstance(value, dict | list):
            raise Unreadable(f"{key!r} must be text, not {value!r:.40}", self.line)
        return "" if value is None else str(value).strip()

    def labels(self, key: str) -> Labels:
        if isinstance(value := self.fields.get(key), list):
            return [Entry(self.line, {key: each}).text(key) for each in value]
        return self.text(key)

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


class Turn(BaseModel):
    """A message in the copies of CraigslistBargain and ESConv that keep a `dialog`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    speaker: str = Field(validation_alias=AliasChoices("speaker", "role"))
    text: str | None = Field(validation_alias=AliasChoices("text", "content", "utterance"))
    strategy: Labels = Field(None, validation_alias=AliasChoices("strategy", AliasPath("annotation", "strategy")))
    feedback: Any = Field(None, validation_alias=AliasChoices("feedback", AliasPath("annotation", "feedback")))
