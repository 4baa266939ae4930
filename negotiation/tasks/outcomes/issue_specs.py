"""The issues of a deal and each role's interests in them, as a task file states them."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from negotiation.config import Section
from negotiation.core.dialogue import Fact
from negotiation.game.issues import LARGEST, Issue, multiple

Figure = float | str
"""A number, or the name of a fact."""


def _has_no_truth_values(given: Any) -> Any:
    if isinstance(given, list | dict) and any(isinstance(each, bool) for each in given):
        raise ValueError("YAML reads yes, no, on and off as truth values: put them in quotes")
    return given


class IssueSpec(Section):
    """`names` translates the options, by language. On a `shared` issue both sides may want the same."""

    type: Literal["amount", "number", "choice"]
    currency: str | None = None
    step: float | None = Field(None, ge=1e-9)
    between: tuple[float, float] | None = None
    options: tuple[Fact, ...] = Field((), max_length=100)
    label: str | dict[str, str] | None = None
    names: dict[str, dict[str, str]] = Field(default_factory=dict)
    shared: bool = False

    _quoted = field_validator("options", mode="before")(_has_no_truth_values)

    @model_validator(mode="after")
    def _has_legal_values(self) -> Self:
        if self.type == "choice" and not self.options:
            raise ValueError("a choice needs options")
        if "options" in self.model_fields_set and not self.options:
            raise ValueError("options is empty, so no value is legal")
        if self.type != "choice" and any(isinstance(each, str) for each in self.options):
            raise ValueError("options that are words need type: choice")
        if self.options and (self.step or self.between):
            raise ValueError("give either options, or step and between")
        if len(set(self.values)) < len(self.options):
            raise ValueError("an option is given twice")
        if self.between:
            low, high = self.between
            if not low <= self.issue("").nearest_valid(low, 1) <= high:
                raise ValueError("no value is legal: between is [lowest, highest], with a multiple of step in it")
        return self

    @property
    def values(self) -> tuple[Fact, ...]:
        return tuple(map(self.spelt, self.options))

    def spelt(self, option: Fact) -> Fact:
        return f"{option:g}" if self.type == "choice" and not isinstance(option, str) else option

    def issue(self, name: str, width: float = 0.0) -> Issue:
        """Offers are rounded to a power of ten, of which some hundreds fit in the `width`."""
        low, high = self.between or (0.0 if self.type == "amount" else -LARGEST, LARGEST)
        grain = 10.0 ** (math.floor(math.log10(width)) - 2) if width else 1.0
        if self.step:
            grain = multiple(10 ** max(0, math.floor(math.log10(grain / self.step) + 1e-9)), self.step)
        return Issue(name, self.values, low, high, self.step, grain)


class InterestSpec(Section):
    """A value below 0 puts an option beyond the limit. A best that equals the limit is a firm requirement."""

    best: Figure | None = None
    limit: Figure | None = None
    values: dict[Fact, Figure] | None = None
    weight: Figure = 1.0

    _quoted = field_validator("values", mode="before")(_has_no_truth_values)

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if (self.best is None, self.limit is None) != (self.values is not None,) * 2:
            raise ValueError("give either best and limit, or values")
        return self

    @property
    def figures(self) -> list[Figure]:
        return [
            each for each in (self.best, self.limit, self.weight, *(self.values or {}).values()) if each is not None
        ]

    @property
    def limiting_facts(self) -> set[str]:
        """The facts that decide which values are within the limit."""
        return {each for each in (self.best, self.limit, *(self.values or {}).values()) if isinstance(each, str)}

    def direction(self, ranges: Mapping[str, Sequence[float]], ends: tuple[float, float]) -> int:
        """+1 if the task shows that more is better, -1 if less is, and 0 if it does not show which.

        `ranges` has the lowest and highest value of some facts. Any other may lie anywhere between the issue's `ends`.
        """

        def reach(figure: Figure | None) -> list[float]:
            known = [figure, figure] if isinstance(figure, float) else ranges.get(figure or "", ends)
            return [min(ends[1], max(ends[0], each)) for each in known]

        if self.values is None:
            rises = [best - limit for best, limit in zip(reach(self.best), reach(self.limit), strict=True)]
        else:
            worths = [] if self.limiting_facts else [float(self.values[option]) for option in sorted(self.values)]
            rises = [higher - lower for lower, higher in pairwise(worths)]
        return any(each > 0 for each in rises) - any(each < 0 for each in rises)


class RoleInterests(Section, extra="allow"):
    """An interest in each issue, by its name."""

    __pydantic_extra__: dict[str, InterestSpec]
    no_deal: Figure = 0.0

    @property
    def by_issue(self) -> dict[str, InterestSpec]:
        return self.__pydantic_extra__

    @cached_property
    def facts(self) -> list[str]:
        figures = [self.no_deal, *(figure for each in self.by_issue.values() for figure in each.figures)]
        return [each for each in figures if isinstance(each, str)]
