"""What a deal settles, and which values are valid whoever names them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

from negotiation.core.dialogue import Fact, Terms
from negotiation.core.errors import UserError

LARGEST = 1e15
"""Beyond it, a float no longer holds every whole number."""
# As a share of a step: more than a float's error, and less than anything that a person would type.
_OFF_STEP = 1e-6


class BadTerms(UserError):
    """The message says which term is at fault, and nothing of anyone's limits."""


def multiple(count: float, step: float) -> float:
    """The float that someone would have typed: 0.3, and not three times 0.1."""
    return float(f"{count * step:.15g}")


@dataclass(frozen=True)
class Issue:
    """One of its `options`, or else a number from `low` to `high`, on a `step` if it has one. The menu rounds its
    offers to the `grain`."""

    name: str
    options: tuple[Fact, ...] = ()
    low: float = -LARGEST
    high: float = LARGEST
    step: float | None = None
    grain: float = 1.0

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and highest value, for an issue of numbers."""
        return (float(min(self.options)), float(max(self.options))) if self.options else (self.low, self.high)

    def valid(self, value: object) -> Fact:
        """The value as the table holds it."""
        is_a_number = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
        number = float(value) if is_a_number and abs(value) <= LARGEST else None  # type: ignore[arg-type]
        if self.options:
            if (found := value if isinstance(value, str) else number) not in self.options:
                options = ", ".join(each if isinstance(each, str) else f"{each:g}" for each in self.options)
                raise BadTerms(f"{self.name} must be one of {options}.")
            return self.options[self.options.index(found)]
        if number is None:
            raise BadTerms(f"{self.name} must be a finite number.")
        if not self.low <= number <= self.high:
            side = f"at least {self.low:g}" if number < self.low else f"at most {self.high:g}"
            raise BadTerms(f"{self.name} must be {side}.")
        if self.step is None:
            return number
        count = round(number / self.step)
        if not math.isclose(number / self.step, count, rel_tol=1e-15, abs_tol=_OFF_STEP):
            raise BadTerms(f"{self.name} must be a multiple of {self.step:g}.")
        return multiple(count, self.step)

    def nearest_valid(self, number: float, direction: int) -> float:
        """The first valid number from this one on, upwards (+1) or downwards (-1); or else the last before it."""
        if self.step is None:
            return min(self.high, max(self.low, number))
        first, last = math.ceil(self.low / self.step - 1e-9), math.floor(self.high / self.step + 1e-9)
        count = round(number / self.step)
        if direction * (multiple(count, self.step) - number) < 0:
            count += direction
        return multiple(min(last, max(first, count)), self.step)


def valid_terms(issues: Sequence[Issue], terms: object) -> Terms:
    """A value for every issue and for nothing else, or a BadTerms."""
    names = [issue.name for issue in issues]
    if not isinstance(terms, Mapping):
        raise BadTerms(f"terms must give a value for each of {', '.join(names)}.")
    for name in terms:
        if name not in names:
            raise BadTerms(f"There is no issue {str(name)[:40]!r}. The issues are {', '.join(names)}.")
    if len(terms) < len(names):
        raise BadTerms(f"An offer needs {', '.join(name for name in names if name not in terms)} too.")
    return {issue.name: issue.valid(terms[issue.name]) for issue in issues}
