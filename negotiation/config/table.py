"""Settings of a table that one command makes from several runs."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StringConstraints, model_validator

from negotiation.config.section import Names, Section


class RowSettings(Section):
    """A row of that table."""

    label: str | None = None
    """The row's heading. By default its name."""
    agent: str | None = None
    """The agent that the row plays. By default the one with the row's name."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """Settings that this row changes. It then has a folder of its own under `out`."""
    published: tuple[float | None, ...] = ()
    """A paper's figure for each column."""


class TableSettings(Section):
    """A table. With `table.rows`, `negotiate run` runs those in place of `agents`, and ends with their table."""

    name: Annotated[str, StringConstraints(pattern=r"^[\w-]+$")] = "table"
    """The name of the table's files, which are in `tables` under `out`."""
    of: Literal["episodes", "corpus", "turns", "personas", "ratings", "choices"] = "episodes"
    """[What its figures are](papers.md#a-table-of-your-own)."""
    columns: Names = ()
    """The metric in each column."""
    rows: dict[Annotated[str, StringConstraints(pattern=r"^[\w-]+$")], RowSettings | None] = Field(default_factory=dict)
    """The rows, by name. `null` leaves one out."""
    sheets: Names = ()
    """For `ratings` and `choices`, the sheets that people have filled in."""

    @model_validator(mode="after")
    def _rows_fit(self) -> Self:
        if self.rows and not (self.columns and any(self.rows.values())):
            raise ValueError("a table needs columns, and a row")
        for name, row in self.rows.items():
            if row and len(row.published) not in (0, len(self.columns)):
                raise ValueError(f"rows.{name}.published needs a figure, or null, for each of the columns")
        return self
