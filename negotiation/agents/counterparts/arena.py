"""What every stage that plays dialogues is given: the task, the other side, and how models speak and vote."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from negotiation.agents.counterparts.population import Population
from negotiation.agents.judges.choice import Chooser
from negotiation.agents.judges.outcome import OutcomeJudge, verdict_prompts
from negotiation.agents.protocols import protocol_of
from negotiation.config import GenerationSettings, Settings, VoteSettings
from negotiation.core.dialogue import Dialogue, Scenario
from negotiation.core.protocols import Agent, Models, Referee
from negotiation.core.spec import Fingerprint, Spec
from negotiation.game.personas import Persona
from negotiation.tasks import Task


@dataclass(frozen=True)
class Arena(Spec):
    """A task with its population of opponents."""

    task: Task
    population: Population
    generation: GenerationSettings
    votes: VoteSettings
    dialogue_seed: int = field(default=0, metadata={"unkeyed": True})
    """The seed of the dialogue under way, which a user's factory is told."""

    @classmethod
    def of(cls, task: Task, population: Population, settings: Settings) -> Self:
        arena, needs = cls(task, population, settings.generation, settings.votes), population.needs
        return arena.reading([*needs.prompts, *([] if arena.is_exact else verdict_prompts(task))], needs.task_parts)

    def reading(self, prompts: Iterable[str] = (), parts: Iterable[str] = ()) -> Self:
        return replace(self, task=self.task.reading(prompts, parts))

    def also_rests_on(self) -> Fingerprint:
        return protocol_of(self.task).fingerprint

    def ready(self) -> Self:
        return replace(self, population=self.population.ready())

    def seated(self, scenario: Scenario) -> Self:
        return self if (task := self.task.seated(scenario)) is self.task else replace(self, task=task)

    @property
    def is_exact(self) -> bool:
        """Whether the outcome is known without a judge."""
        return self.population.sends_acts or not protocol_of(self.task).needs_a_judge

    @property
    def roles(self) -> list[str]:
        """The models that the other side and the referee call, each about once for an exchange."""
        return [*dict.fromkeys(self.population.needs.roles), *["judge"] * (not self.is_exact)]

    def referee(self, models: Models) -> Referee:
        """The referee of searches and rollouts, whatever the evaluation's protocol."""
        if self.is_exact:
            return protocol_of(self.task).exact_referee
        return OutcomeJudge(Chooser(self.task, models["judge"], self.votes))

    async def meet(self, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        return await self.population.meet(self.task, scenario, persona, seed, models)

    def imagine(self, dialogue: Dialogue, seed: int, models: Models) -> tuple[Dialogue, Agent]:
        """A counterpart for a search, with its facts. Nothing of the real one's hidden state goes into it."""
        known = self.task.view(dialogue, self.task.agent)
        scenario, counterpart = self.population.imagine(self.task, known, seed, models)
        return replace(known, scenario=scenario), counterpart
