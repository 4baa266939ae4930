"""The planners that an actor has loaded. All the dialogues under way on it share one, and its batches."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from negotiation.planners.batched import BatchedPlanner


@cache
def planner_in(folder: Path) -> "BatchedPlanner":
    from negotiation.planners.batched import BatchedPlanner

    return BatchedPlanner(folder)
