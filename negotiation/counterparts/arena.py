"""What every stage that plays dialogues is given: the task, the other side, and how models speak and vote."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from negotiation.config import GenerationSettings, Settings, VoteSettings
from negotiation.core.dialogue import Dialogue, Message, Scenario, Verdict
from negotiation.core.protocols import Agent, Models, Referee
from negotiation.core.seeds import derive_seed
from negotiation.core.spec import Spec
from negotiation.counterparts.personas import Persona
from negotiation.counterparts.population import Population
from negotiation.deals.table import Table
from negotiation.judges.choice import Chooser
from negotiation.judges.outcome import OutcomeJudge, verdict_prompts
from negotiation.tasks import Task


@dataclass(frozen=True)
class Arena(Spec):
    task: Task
    population: Population
    generation: GenerationSettings
    votes: VoteSettings

    @classmethod
    def of(cls, task: Task, population: Population, settings: Settings) -> Self:
        prompts = [*population.prompts, *([] if population.sends_acts else verdict_prompts(task))]
        return cls(task.reading(prompts, population.task_parts), population, settings.generation, settings.votes)

    def reading(self, prompts: Iterable[str] = (), parts: Iterable[str] = ()) -> Self:
        return replace(self, task=self.task.reading(prompts, parts))

    @property
    def roles(self) -> list[str]:
        """Each is called about once for an exchange."""
        return [*self.population.roles, *["judge"] * (not self.population.sends_acts)]

    def referee(self, models: Models) -> Referee:
        """That of searches and rollouts, whatever the evaluation's protocol."""
        if self.population.sends_acts:
            return Table(self.task.outcome.deal_on)
        return OutcomeJudge(Chooser(self.task, models["judge"], self.votes))

    async def meet(self, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        return await self.population.meet(self.task, scenario, persona, seed, models)

    def imagine(self, dialogue: Dialogue, seed: int, models: Models) -> tuple[Dialogue, Agent]:
        """Nothing of the real counterpart's hidden state goes into it."""
        known = self.task.view(dialogue, self.task.agent)
        scenario, counterpart = self.population.imagine(self.task, known, seed, models)
        return replace(known, scenario=scenario), counterpart


async def exchange(
    task: Task, dialogue: Dialogue, message: Message, counterpart: Agent, referee: Referee, seed: int
) -> tuple[Dialogue, Verdict | None]:
    """The agent says `message`, the counterpart answers, and the referee says where that leaves them."""
    dialogue = dialogue.then(message)
    reply = await counterpart.act(task.view(dialogue, task.counterpart), derive_seed(seed, "counterpart"))
    dialogue = dialogue.then(Message(task.counterpart, reply.text, act=reply.act))
    return dialogue, await referee.verdict(task.view(dialogue, None), derive_seed(seed, "judge"))
