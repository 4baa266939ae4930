"""Where counterparts come from: the real one of an episode, and the ones that a search imagines."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from negotiation.config import Settings
from negotiation.core.dialogue import Dialogue, Scenario
from negotiation.core.protocols import Agent, Models
from negotiation.core.spec import Spec
from negotiation.game.personas import Persona, random_persona
from negotiation.tasks import Task


@dataclass(frozen=True)
class Population(Spec, ABC):
    counterpart: str
    """Its name."""

    sends_acts = False
    """Under acts=text too, so that no judge is asked."""

    @classmethod
    def of(cls, settings: Settings, task: Task) -> "Population":
        assert settings.counterpart
        return cls(settings.counterpart)

    @property
    def reads_words(self) -> bool:
        return True

    def ready(self) -> "Population":
        """With whatever takes long to work out, before it is sent to where it plays."""
        return self

    @property
    def roles(self) -> Sequence[str]:
        return ()

    @property
    def prompts(self) -> Sequence[str]:
        return ()

    @property
    def task_parts(self) -> Sequence[str]:
        return ()

    @classmethod
    def misfit(cls, task: Task) -> str | None:
        """Why it cannot play this task."""
        return None

    @abstractmethod
    def member(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent: ...

    async def meet(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        return self.member(task, scenario, persona, seed, models)

    def described(self, persona: Persona, seed: int) -> tuple[str, str]:
        """The type and the description of the member that an episode meets."""
        return persona.type, persona.description

    def imagine(self, task: Task, known: Dialogue, seed: int, models: Models) -> tuple[Scenario, Agent]:
        """One that could have said what was said, and the scenario with its private facts drawn afresh."""
        scenario = (
            task.completed(known.scenario, seed) if task.binding else task.outcome.guessed(known, task.agent, seed)
        )
        return scenario, self.member(task, scenario, random_persona(seed), seed, models)
