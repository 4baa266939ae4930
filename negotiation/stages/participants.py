"""An agent in a form that can be sent to wherever it plays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from negotiation.agents.builder import build_agent
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.design import AgentDesign
from negotiation.core.protocols import Agent, Models
from negotiation.game.schedules import Script
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place


@cache
def planner_in(load: Callable[[Path], Any], folder: Place, learning: bool) -> Any:
    """Loads a planner once a process, so that dialogues share batches. One that is `learning` is a separate copy."""
    return load(folder.on_disk())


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
        load = self.design.planner and self.design.planner.load
        return planner_in(load, self.planner_folder, self.learning) if load and self.planner_folder else None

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
