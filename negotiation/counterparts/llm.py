"""Counterparts that a language model plays, each with a persona."""

from dataclasses import dataclass, replace
from typing import Self

from negotiation.config import GenerationSettings, Settings
from negotiation.core.dialogue import Dialogue, Scenario
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Agent, ChatMessage, Model, Models, Move, Request
from negotiation.core.seeds import attempt_seeds, derive_seed, digest
from negotiation.core.spec import Fingerprint
from negotiation.counterparts.personas import STYLES, TRAITS, Persona
from negotiation.counterparts.population import Population
from negotiation.language.utterances import read_utterance
from negotiation.tasks import Task

_PARAPHRASE_TOKENS = 120


@dataclass(frozen=True)
class LlmCounterpart:
    task: Task
    model: Model
    persona: str
    generation: GenerationSettings

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        task, generation = self.task, self.generation
        resistance = task.fill_each(task.spec.resistance, dialogue.scenario, None)
        chat = task.speaking("counterpart", dialogue, task.counterpart, persona=self.persona, resistance=resistance)
        for attempt in attempt_seeds(seed):
            response = await self.model.complete(Request(chat, attempt, generation.max_tokens, generation.temperature))
            _, text = read_utterance(response.message, task.counterpart, task.agent, ())
            if text:
                return Move(text)
        raise ItemStopped("counterpart_silent")


@dataclass(frozen=True)
class LlmPopulation(Population):
    personas: str
    generation: GenerationSettings

    roles, prompts, task_parts = ("counterpart",), ("counterpart", "paraphrase"), ("resistance",)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.counterpart, settings.personas, settings.generation)

    def also_rests_on(self) -> Fingerprint:
        return {"the personas": digest(TRAITS, STYLES)}

    def member(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        return LlmCounterpart(task, models["counterpart"], persona.description, self.generation)

    async def meet(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        if self.personas == "paraphrased":
            chat = [ChatMessage(role="user", content=task.prompt("paraphrase", persona=persona.description))]
            request = Request(chat, derive_seed(persona.description), _PARAPHRASE_TOKENS, temperature=0.0)
            if not (text := (await models["counterpart"].complete(request)).message):
                raise ItemStopped("counterpart_silent")
            persona = replace(persona, description=text)
        return self.member(task, scenario, persona, seed, models)
