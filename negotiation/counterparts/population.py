"""Where counterparts come from: the real one of an episode, and the ones that a search imagines."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from negotiation.config import Settings
from negotiation.core.dialogue import Dialogue, Scenario
from negotiation.core.protocols import Agent, Models
from negotiation.core.spec import Spec
from negotiation.counterparts.personas import Persona, random_persona
from negotiation.tasks import Task


@dataclass(frozen=True)
class Population(Spec, ABC):
    counterpart: str
    """Its name."""

    roles: ClassVar[Sequence[str]] = ()
    prompts: ClassVar[Sequence[str]] = ()
    task_parts: ClassVar[Sequence[str]] = ()
    sends_acts: ClassVar[bool] = False
    """Then the table is the referee, and no judge is asked."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.counterpart)

    @classmethod
    def misfit(cls, task: Task) -> str | None:
        """Why it cannot play this task."""
        return None

    @abstractmethod
    def member(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent: ...

    async def meet(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        return self.member(task, scenario, persona, seed, models)

    def imagine(self, task: Task, known: Dialogue, seed: int, models: Models) -> tuple[Scenario, Agent]:
        """One that could have said what was said, and the scenario with its private facts drawn afresh."""
        scenario = task.outcome.guessed(known, task.agent, seed)
        return scenario, self.member(task, scenario, random_persona(seed), seed, models)
