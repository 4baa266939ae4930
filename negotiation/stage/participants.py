"""An agent in a form that can be sent to wherever it plays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Self

from negotiation.agents.assembly import build_agent
from negotiation.agents.catalogue import AgentDesign
from negotiation.core.protocols import Agent, Models
from negotiation.counterparts.arena import Arena
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place

if TYPE_CHECKING:
    from negotiation.engines.planners.batched import BatchedPlanner


@cache
def planner_in(folder: Place) -> "BatchedPlanner":
    """All the dialogues under way in a process share one planner, and its batches."""
    from negotiation.engines.planners.batched import BatchedPlanner

    return BatchedPlanner(folder.on_disk())


@dataclass(frozen=True)
class Participant:
    design: AgentDesign
    arena: Arena
    planner_folder: Place | None = None

    @classmethod
    def of(cls, design: AgentDesign, arena: Arena, folder: RunFolder) -> Self:
        return cls(design, arena, folder.place(design.planner.folder) if design.planner else None)

    @property
    def planner(self) -> "BatchedPlanner | None":
        return planner_in(self.planner_folder) if self.planner_folder else None

    def agent(self, models: Models, lessons: Sequence[str] = ()) -> Agent:
        return build_agent(self.design, self.arena, models, self.planner, lessons)
