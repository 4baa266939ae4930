"""A run's agents, in a form that can be sent to wherever they play."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from negotiation.agents.assembly import build_agent
from negotiation.agents.catalogue import AgentDesign
from negotiation.config import Settings
from negotiation.protocols import Agent, Models
from negotiation.runtime.storage import Place
from negotiation.tasks import Task

if TYPE_CHECKING:
    from negotiation.planners.batched import BatchedPlanner


@cache
def planner_in(folder: Place) -> "BatchedPlanner":
    """All the dialogues under way in a process share one planner, and its batches."""
    from negotiation.planners.batched import BatchedPlanner

    return BatchedPlanner(folder.on_disk())


@dataclass(frozen=True)
class Cast:
    task: Task
    settings: Settings
    designs: Mapping[str, AgentDesign]
    planners: Mapping[str, Place] = field(default_factory=dict)

    def planner(self, name: str) -> "BatchedPlanner | None":
        return planner_in(self.planners[name]) if name in self.planners else None

    def agent(self, name: str, models: Models, lessons: Sequence[str] = ()) -> Agent:
        return build_agent(self.designs[name], self.task, self.settings, models, self.planner(name), lessons)
