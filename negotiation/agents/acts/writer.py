"""Writers, which put an act into words. A writer is given no private fact, and so cannot leak one."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from negotiation.config import GenerationSettings
from negotiation.core.dialogue import Act, Dialogue, Scenario, Terms
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import ChatMessage, Model, Move, Request
from negotiation.language.amounts import amounts_in, written_sum
from negotiation.language.offers import sums_not_refused
from negotiation.language.sentences import figures_in, locale_of, plainly_spaced
from negotiation.language.utterances import read_utterance
from negotiation.tasks.task import Task
from negotiation.tasks.templates import chat_of, with_request

WORDING_PROMPTS = ("wording", "wording_request", "reading")
_STAGE_DIRECTION = re.compile(r"\A\s*\([^()]{0,40}\)\s*")


def told(task: Task, dialogue: Dialogue) -> Dialogue:
    """All that a writer sees: an onlooker's view, with those of its role's facts that may be told."""
    public, facts = task.view(dialogue, None), task.spec.facts
    own = task.view(Dialogue(dialogue.scenario), task.agent).scenario.facts
    tellable = {name: value for name, value in own.items() if name in facts and facts[name].tell}
    return replace(public, scenario=replace(public.scenario, facts={**public.scenario.facts, **tellable}))


@dataclass(frozen=True)
class Statement:
    """A checked act with the sentence that states it. `standing` is the speaker's offer once it is made, and `theirs`
    the other side's."""

    act: Act
    sentence: str
    standing: Terms | None
    theirs: Terms | None
    heard_as: Callable[[str], Awaitable[Act]]
    usual_price: float | None
    """Where rules can read the words."""

    @property
    def intent(self) -> str:
        if self.act.kind != "offer":
            return self.act.kind
        return "confirm" if self.act.terms == self.theirs else "offer"

    async def after(self, words: str, known: Dialogue, cut_off: bool = False) -> Move:
        """The message: the words, unless they are at fault, and then the sentence."""
        words = plainly_spaced(plainly_spaced(words).replace(plainly_spaced(self.sentence), " "))
        fault = "cut_off" if cut_off else await self._fault(words, known) if words else "empty"
        if fault:
            return Move(self.sentence, act=self.act, wording=fault, blocked=(words,) if words else ())
        return Move(f"{words} {self.sentence}", act=self.act, wording="kept")

    async def _fault(self, words: str, known: Dialogue) -> str | None:
        record = [self.sentence, *(message.text for message in known.messages), *_written(known.scenario).values()]
        public = {each for text in record for readings in figures_in(text) for each in readings}
        if not all(readings & public for readings in figures_in(words)):
            return "figure"
        # Sums in words have no numeral.
        if (sums := set(amounts_in(words)) - public) and not sums <= {
            each for text in record for each in amounts_in(text)
        }:
            return "figure"
        # "Your $350 is fair", before an offer of $310, is no act by itself, and misleads all the same.
        own = (self.act.terms or self.standing or {}).values()
        if self.usual_price and not sums_not_refused(words, self.usual_price) <= {*own}:
            return "another_act"
        heard = await self.heard_as(words)
        if heard.terms:
            agrees = heard.terms == (self.act.terms or (heard.kind == "offer" and self.standing))
        else:
            agrees = heard.kind in ("talk", self.act.kind) and not heard.withdraws
        return None if agrees else "another_act"


def _written(scenario: Scenario) -> dict[str, str]:
    return {name: each if isinstance(each, str) else written_sum(each) for name, each in scenario.facts.items()}


@dataclass(frozen=True)
class Writer:
    """A model that words acts. `instructions` is a template over the public facts, and `advice` is plain text."""

    task: Task
    model: Model
    generation: GenerationSettings
    persona: str = ""
    instructions: str = ""
    advice: str = ""

    async def write(self, known: Dialogue, statement: Statement, strategy: str | None, note: str, seed: int) -> Move:
        task, generation = self.task, self.generation
        advice = task.fill(self.instructions, known.scenario, None) + self.advice
        chat = wording_prompt(task, known, statement, strategy, self.persona, advice)
        request = Request(
            with_request(chat, note) if note else chat, seed, generation.max_tokens, generation.temperature
        )
        try:
            response = await self.model.complete(request)
        except ItemStopped as stopped:
            return Move(statement.sentence, act=statement.act, wording=stopped.reason)
        said = _STAGE_DIRECTION.sub("", response.texts[0])
        _, words = read_utterance(said, task.agent, task.counterpart, task.strategies)
        return await statement.after(words, known, 0 in response.cut_off)


@dataclass(frozen=True)
class OwnWriter:
    """A user's function that words acts, from the dialogue as `told`, the act, the strategy, advice and a seed."""

    task: Task
    words: Callable[[Dialogue, Act, str | None, str, int], Awaitable[str]]

    async def write(self, known: Dialogue, statement: Statement, strategy: str | None, note: str, seed: int) -> Move:
        return await statement.after(await self.words(known, statement.act, strategy, note, seed), known)


def wording_prompt(
    task: Task, known: Dialogue, statement: Statement, strategy: str | None, persona: str = "", advice: str = ""
) -> list[ChatMessage]:
    scenario, spec = known.scenario, task.spec
    locale = locale_of(task.deal.language_of(scenario))
    assert locale
    language, unsaid = locale.get_language_name("en"), (task.deal.language, spec.agent_fact, spec.opener_fact)
    facts = {name.replace("_", " "): text for name, text in _written(scenario).items() if name not in unsaid}
    setting, how = task.fill(spec.setting, scenario, None), task.meanings(scenario)[strategy] if strategy else None
    first = task.prompt("wording", setting=setting, facts=facts, language=language, persona=persona, advice=advice)
    last = task.prompt(
        "wording_request", intent=statement.intent, sentence=statement.sentence, how=how, language=language
    )
    return with_request(chat_of(first, known.messages, task.agent), last)


@dataclass(frozen=True)
class Wording:
    """One turn's drafts. Critics may have it write again, and cannot change the act. A Python agent's own words
    are the `first`."""

    writer: Writer | OwnWriter
    statement: Statement
    strategy: str | None
    first: str = ""

    @property
    def task(self) -> Task:
        return self.writer.task

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        return await (self.statement.after(self.first, dialogue) if self.first else self.draft(dialogue, seed))

    async def draft(self, dialogue: Dialogue, seed: int, note: str = "") -> Move:
        move = await self.writer.write(dialogue, self.statement, self.strategy, note, seed)
        return replace(move, strategy=self.strategy)
