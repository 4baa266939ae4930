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
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    ranges: dict[str, Range] = Field(default_factory=dict)
    method: Literal["grid", "random", "optuna"] = "grid"
    trials: PositiveInt = 16
    concurrent: PositiveInt = 1
    agent: str | None = None
    metric: str | None = None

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
