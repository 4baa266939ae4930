"""The settings of evaluations, and of the reports, audits, tables and sweeps that rest on them."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from negotiation.config.section import Label, Names, PluginName, Section, listed

MOST_TURNS = 200


class EvalSettings(Section):
    """Evaluation."""

    episodes: PositiveInt | None = None
    """Episodes an agent. By default one a scenario."""
    seed: int = 0
    """It fixes the test set: the order of the cases, their opponents and random draws. Runs that share it can be
    compared. A run folder keeps to the one that it was made with."""
    metrics: Annotated[tuple[PluginName, ...], BeforeValidator(listed)] = ()
    """[Your own metrics](research.md#plug-ins)."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for `eval.metrics`."""
    split: Literal["test", "valid"] = "test"
    """`valid` is for choosing settings."""
    max_turns: int | None = Field(None, ge=1, le=MOST_TURNS)
    """The turn cap. By default the task's."""
    threshold: float = Field(0.5, ge=0, lt=1)
    """What the probability of success, or in `support` the score, must exceed."""
    quality: bool = True
    """Rate each of the agent's messages, at a call for each aspect."""
    guard_rewrites: NonNegativeInt = 2
    """Under `acts=text`, rewrites of a message beyond the limit, before it is withheld."""
    chains: PositiveInt = 8
    """How many sequences of episodes a coached agent plays side by side. Its coach learns within each sequence."""
    show: str | None = None
    """An agent among `agents`, whose first success is played again with a model's wording and printed after the
    table."""
    corpus_turns: NonNegativeInt = 0
    """Labelled messages of the test corpus that each agent predicts: a seeded sample, not merged."""
    bertscore_model: str | None = None
    """An encoder for BERTScore on those, such as `roberta-large`."""


class ReportSettings(Section):
    """The report."""

    private: bool = False
    """Show servers' addresses, local paths, and the private facts of your own scenarios."""


class AuditSettings(Section):
    """The audit."""

    check: bool | None = None
    """Whether to ask the known cases. By default they are asked unless the command only handles sheets."""
    both_estimators: bool = False
    """Judge each dialogue by `logprobs` and by `votes`, and report their agreement."""
    ratings: Names = ()
    """A file of people's ratings, or a list of files."""
    compare: Names = ()
    """Two agents of the run, for an A/B sheet. Wins are the first one's."""
    choices: Names = ()
    """A filled-in A/B sheet, or a list of them."""

    @field_validator("compare")
    @classmethod
    def _is_a_pair(cls, agents: tuple[str, ...]) -> tuple[str, ...]:
        if agents and not len(agents) == len(set(agents)) == 2:
            raise ValueError("name two different agents, such as [dmna,standard]")
        return agents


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

    name: Label = "table"
    """The name of the table's files, which are in `tables` under `out`."""
    of: Literal["episodes", "corpus", "turns", "personas", "ratings", "choices"] = "episodes"
    """[What its figures are](papers.md#a-table-of-your-own)."""
    columns: Names = ()
    """The metric in each column."""
    rows: dict[Label, RowSettings | None] = Field(default_factory=dict)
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


class Range(Section):
    """The values that a sweep may draw for a setting. They are whole numbers if both ends are."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high and, with log, above 0")
        return self


class SweepSettings(Section):
    """Sweeps."""

    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """Lists of values, keyed by setting."""
    ranges: dict[str, Range] = Field(default_factory=dict)
    """Ranges, keyed by setting, each with `low`, `high` and perhaps `log`. Whole numbers if both ends are."""
    method: Literal["grid", "random", "optuna"] = "grid"
    """`grid` tries every combination."""
    trials: PositiveInt = 16
    """How many trials `random` and `optuna` run."""
    concurrent: PositiveInt = 1
    """Trials at once, at most."""
    agent: str | None = None
    """The agent that trials play. By default the last of `agents`."""
    metric: str | None = None
    """What to rank by. By default `se`, `sl_clipped`, `points` or `sr`, whichever the task has first."""

    @model_validator(mode="before")
    @classmethod
    def _keyed_by_dotted_names(cls, fields: Any) -> Any:
        """Flattens `grid` and `ranges`, whose keys recipes and overrides nest at every dot."""

        def flat(values: Any, prefix: str = "") -> dict[str, Any]:
            if not isinstance(values, dict) or (prefix and values.keys() & {"low", "high"}):
                return {prefix[:-1]: values}
            return {
                key: each for name, value in values.items() for key, each in flat(value, f"{prefix}{name}.").items()
            }

        if not isinstance(fields, dict):
            return fields
        return fields | {name: flat(fields[name]) for name in ("grid", "ranges") if isinstance(fields.get(name), dict)}

    @model_validator(mode="after")
    def _ranges_are_sampled(self) -> Self:
        if self.ranges and self.method == "grid":
            raise ValueError("ranges need method=random or method=optuna")
        return self
