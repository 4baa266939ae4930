"""What a metric is."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from negotiation.core.episode import Episode


@dataclass(frozen=True)
class Metric:
    """`of` gives None where an episode has no value, which is then left out and counted, and never becomes a zero."""

    name: str
    label: str
    better: Literal["higher", "lower"]
    of: Callable[[Episode], float | None]
    _: KW_ONLY
    group: Literal["goal", "quality", "cost"] = "goal"
    meaning: str = ""
    decimals: int = 2
    share: bool = False
    """Each value is 0 or 1."""
    headline: bool = False
    """It says more about a task that has it than the share of successes does."""
    listed: Callable[[Episode], bool] = lambda episode: False
    """Whether it is listed even without a value."""
    applies: Callable[[Episode], bool] = lambda episode: True
    """Where it has nothing to measure, an episode without a value is not missed."""

    def merit(self, value: float) -> float:
        """Higher is better."""
        return value if self.better == "higher" else -value
