"""What every stage that plays dialogues is given: the task, the other side, and how models speak and vote."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from negotiation.agents.acts.seat import TableReferee, table_in
from negotiation.agents.counterparts.fitted import Persuadee
from negotiation.agents.counterparts.population import Population
from negotiation.agents.counterparts.referees import TEXT_VERSION, CounterpartsWord
from negotiation.agents.judges.choice import Chooser
from negotiation.agents.judges.outcome import OutcomeJudge, verdict_prompts
from negotiation.config import GenerationSettings, Settings, VoteSettings
from negotiation.core.dialogue import TALK, Act, Dialogue, Message, Scenario, Verdict
from negotiation.core.protocols import Agent, Models, Move, Referee
from negotiation.core.seeds import derive_seed
from negotiation.core.spec import Fingerprint, Spec
from negotiation.game.issues import BadTerms, valid_terms
from negotiation.game.personas import Persona
from negotiation.language.amounts import amounts_in
from negotiation.language.offers import leaves
from negotiation.tasks import Task


@dataclass(frozen=True)
class Arena(Spec):
    task: Task
    population: Population
    generation: GenerationSettings
    votes: VoteSettings
    dialogue_seed: int = field(default=0, metadata={"unkeyed": True})
    """The seed of the dialogue under way, which a user's factory is told."""

    @classmethod
    def of(cls, task: Task, population: Population, settings: Settings) -> Self:
        prompts = [*population.prompts, *([] if task.binding or population.sends_acts else verdict_prompts(task))]
        return cls(task.reading(prompts, population.task_parts), population, settings.generation, settings.votes)

    def reading(self, prompts: Iterable[str] = (), parts: Iterable[str] = ()) -> Self:
        return replace(self, task=self.task.reading(prompts, parts))

    def also_rests_on(self) -> Fingerprint:
        return (
            {"the version of the text protocol": TEXT_VERSION} if self.task.has_a_deal and not self.task.binding else {}
        )

    def ready(self) -> Self:
        return replace(self, population=self.population.ready())

    def seated(self, scenario: Scenario) -> Self:
        return self if (task := self.task.seated(scenario)) is self.task else replace(self, task=task)

    @property
    def is_exact(self) -> bool:
        """No judge is asked for the outcome."""
        return self.task.binding or self.population.sends_acts

    @property
    def roles(self) -> list[str]:
        """Each is called about once for an exchange."""
        return [*self.population.roles, *["judge"] * (not self.is_exact)]

    def referee(self, models: Models) -> Referee:
        """That of searches and rollouts, whatever the evaluation's protocol."""
        if self.is_exact:
            return TableReferee(self.task) if self.task.binding else CounterpartsWord(self.task)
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
    """The agent says `message`, the counterpart answers unless that has ended it, and the referee says where that
    leaves them."""
    dialogue, in_prose = dialogue.then(message), task.has_a_deal and not task.binding
    if in_prose and _walks_away(task, dialogue):
        return dialogue, Verdict("failure", "exact")
    if not task.binding or table_in(task, dialogue).is_open:
        heard = dialogue if isinstance(counterpart, Persuadee) else task.view(dialogue, task.counterpart)
        reply = await counterpart.act(heard, derive_seed(seed, "counterpart"))
        dialogue = dialogue.then(answer_of(task, dialogue.scenario, reply))
    verdict = await referee.verdict(task.view(dialogue, None), derive_seed(seed, "judge"))
    if verdict and verdict.status == "success" and task.has_a_deal:
        if task.deal.breaks_limit(dialogue.scenario, task.agent, verdict):
            verdict = replace(verdict, status="violation")
    elif verdict and in_prose and _walks_away(task, dialogue):
        verdict = replace(verdict, status="failure")
    return dialogue, verdict


def _walks_away(task: Task, dialogue: Dialogue) -> bool:
    """In its last message, which makes no offer either."""
    said, usual = dialogue.messages[-1].text, task.deal.usual_price(dialogue.scenario)
    return leaves(said) and not (usual and amounts_in(said, near=usual))


def answer_of(task: Task, scenario: Scenario, reply: Move) -> Message:
    """Under binding acts, a counterpart that sends no valid act has only talked."""
    act = reply.act
    if task.binding and not (isinstance(act, Act) and act.kind in ("accept", "leave", "talk")):
        act = TALK
        if isinstance(reply.act, Act) and reply.act.kind == "offer":
            with suppress(BadTerms):
                act = replace(
                    reply.act, terms=valid_terms(task.deal.position(scenario, task.agent).issues, reply.act.terms)
                )
    return Message(task.counterpart, reply.text, act=act)
