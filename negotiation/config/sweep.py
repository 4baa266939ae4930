"""Settings of a sweep."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from negotiation.config.section import Section


class Range(Section):
    """Whole numbers if both ends are."""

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
        """Recipes and overrides nest at every dot."""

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
