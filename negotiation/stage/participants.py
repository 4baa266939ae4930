"""An agent in a form that can be sent to wherever it plays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

from negotiation.agents.catalogue import AgentDesign
from negotiation.agents.players import build_agent
from negotiation.core.protocols import Agent, Models
from negotiation.counterparts.arena import Arena
from negotiation.engines.planners.tiny import TinyPlanner, config_in
from negotiation.engines.responders import BLUEPRINT
from negotiation.game.schedules import Script
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place


@cache
def planner_in(folder: Place, learning: bool) -> Any:
    """All the dialogues under way in a process share one planner, and its batches. One that is `learning` is a copy of
    its own, since it is given new weights."""
    if config := config_in(path := folder.on_disk()):
        return TinyPlanner(path, config)
    if (path / BLUEPRINT).is_file():
        from negotiation.engines.responders.storage import LoadedResponder

        return LoadedResponder(path)
    from negotiation.engines.planners.batched import BatchedPlanner

    return BatchedPlanner(path)


@dataclass(frozen=True)
class Participant:
    design: AgentDesign
    arena: Arena
    planner_folder: Place | None = None
    script: Script | None = None
    learning: bool = False

    @classmethod
    def of(cls, design: AgentDesign, arena: Arena, folder: RunFolder, script: Script | None = None) -> Self:
        return cls(design, arena, folder.place(design.planner.folder) if design.planner else None, script)

    @property
    def planner(self) -> Any:
        return planner_in(self.planner_folder, self.learning) if self.planner_folder else None

    def agent(
        self,
        models: Models,
        lessons: Sequence[str] = (),
        role: str | None = None,
        max_turns: int | None = None,
        seed: int = 0,
    ) -> Agent:
        arena, task = replace(self.arena, dialogue_seed=seed) if self.design.factory else self.arena, self.arena.task
        if (role or task.agent, max_turns or task.max_turns) != (task.agent, task.max_turns):
            arena = replace(arena, task=replace(task, agent=role or task.agent, max_turns=max_turns or task.max_turns))
        return build_agent(self.design, arena, models, self.planner, lessons, self.script)
