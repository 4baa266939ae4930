"""Counterparts that a language model plays, each with a persona."""

from dataclasses import dataclass, replace

from negotiation.agents.acts.deciders import DECIDING_PROMPTS, Choosing
from negotiation.agents.acts.player import Player, Voice
from negotiation.agents.acts.reader import Reader, needs_a_model
from negotiation.agents.acts.writer import WORDING_PROMPTS, Writer
from negotiation.agents.counterparts.population import Needs, Population
from negotiation.config import GenerationSettings, Settings
from negotiation.core.dialogue import Dialogue, Scenario
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Agent, ChatMessage, Model, Models, Move, Request
from negotiation.core.seeds import attempt_seeds, derive_seed, digest
from negotiation.core.spec import Fingerprint, unkeyed
from negotiation.game.personas import STYLES, TRAITS, Persona
from negotiation.language.utterances import read_utterance
from negotiation.tasks import Task

_PARAPHRASE_TOKENS = 120


@dataclass(frozen=True)
class LlmCounterpart:
    """A model that answers in prose, as its persona would."""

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
    """The population of `counterpart=llm`, in prose."""

    personas: str
    generation: GenerationSettings

    @classmethod
    def of(cls, settings: Settings, task: Task) -> Population:
        if task.binding:
            return LlmPlayers("llm", settings.personas, settings.generation, needs_a_model(task, settings))
        return cls("llm", settings.personas, settings.generation)

    @property
    def needs(self) -> Needs:
        return Needs(("counterpart",), prompts=("paraphrase", "counterpart"), task_parts=("resistance",))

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


@dataclass(frozen=True)
class LlmPlayers(LlmPopulation):
    """The same under binding acts, where the model picks a move of the menu and then words it."""

    has_a_reader: bool = unkeyed()

    @property
    def needs(self) -> Needs:
        prompts = ("paraphrase", *DECIDING_PROMPTS, *WORDING_PROMPTS, "pushback")
        return super().needs._replace(roles=("counterpart", *["reader"] * self.has_a_reader), prompts=prompts)

    def member(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        task, model, generation = task.opposing(), models["counterpart"], self.generation
        ways = task.fill_each(task.spec.resistance, scenario, None).values()
        pushback = task.prompt("pushback", ways=ways) if ways else ""
        writer = Writer(task, model, generation, persona.description, advice=pushback)
        decider = Choosing(task, model, generation.temperature, persona=persona.description)
        return Player(decider, Voice(task, Reader(task, models["reader"] if self.has_a_reader else None), writer))
