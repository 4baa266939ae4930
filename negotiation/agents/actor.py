"""Writers in prose: a model under the plain task prompt, under the policy prompt with a strategy, or under none."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from negotiation.agents.acts.writer import told
from negotiation.agents.judges.choice import Chooser
from negotiation.config import GenerationSettings, VoteSettings
from negotiation.core.dialogue import Dialogue
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import ChatMessage, Model, Move, Request
from negotiation.core.seeds import attempt_seeds, derive_seed
from negotiation.language.answers import Option
from negotiation.language.sentences import shipped_notices
from negotiation.language.utterances import read_utterance
from negotiation.tasks.task import Task
from negotiation.tasks.templates import with_request

# Such models have short contexts, and were trained on short exchanges.
_PLAIN_MESSAGES = 8


def policy_prompt(task: Task, dialogue: Dialogue) -> list[ChatMessage]:
    """The one prompt of pairs, training and acting. It lists every strategy and names none."""
    return task.speaking("policy", dialogue, task.agent)


@dataclass(frozen=True)
class Guidance:
    """What planning found for this turn: a note for the writer, the strategy, and perhaps the message itself."""

    note: str = ""
    strategy: str | None = None
    text: str = ""
    plan: tuple[str, ...] = ()
    thoughts: str = ""


@dataclass(frozen=True)
class Actor:
    """A model that writes messages under the plain task prompt."""

    task: Task
    model: Model
    generation: GenerationSettings
    guidance: Guidance = field(default=Guidance(), kw_only=True)

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        if text := self.guidance.text:
            return Move(text, self.guidance.strategy, unknown_strategy=self.guidance.strategy is None)
        return await self.draft(dialogue, seed)

    async def draft(self, dialogue: Dialogue, seed: int, note: str = "") -> Move:
        """A message of its own. The `note`, such as advice, goes after the prompt."""
        chat = self.prompt(dialogue)
        for each in filter(None, (self.guidance.note, note)):
            chat = with_request(chat, each)
        for attempt in attempt_seeds(seed):
            move = await self._attempt(dialogue, chat, attempt)
            if move.text:
                return move
        raise ItemStopped("agent_silent")

    def prompt(self, dialogue: Dialogue) -> list[ChatMessage]:
        return self.task.speaking("standard", dialogue, self.task.agent)

    async def _attempt(self, dialogue: Dialogue, chat: list[ChatMessage], seed: int) -> Move:
        _, text = await self._say(dialogue, chat, seed)
        return Move(text)

    async def _say(
        self, dialogue: Dialogue, chat: list[ChatMessage], seed: int, start: str = ""
    ) -> tuple[str | None, str]:
        response = await self.model.complete(
            Request(chat, seed, self.generation.max_tokens, self.generation.temperature, reply_start=start)
        )
        return read_utterance(start + response.message, self.task.agent, self.task.counterpart, self.task.strategies)


@dataclass(frozen=True)
class PlainActor(Actor):
    """A dialogue model such as DialoGPT, which reads the turns and no instructions."""

    def prompt(self, dialogue: Dialogue) -> list[ChatMessage]:
        return [
            ChatMessage(role="assistant" if message.speaker == self.task.agent else "user", content=message.text)
            for message in dialogue.messages[-_PLAIN_MESSAGES:]
        ] or [ChatMessage(role="user", content="Hello.")]


@dataclass(frozen=True)
class PolicyActor(Actor):
    """A model that writes `[strategy] utterance` under the policy prompt."""

    votes: VoteSettings

    def prompt(self, dialogue: Dialogue) -> list[ChatMessage]:
        return policy_prompt(self.task, dialogue)

    async def _attempt(self, dialogue: Dialogue, chat: list[ChatMessage], seed: int) -> Move:
        if strategy := self.guidance.strategy:
            return Move(await self._voice(dialogue, chat, strategy, seed), strategy)
        start = await self._valid_tag(chat, derive_seed(seed, "tag")) if self.model.abilities.steerable else ""
        strategy, text = await self._say(dialogue, chat, seed, start)
        return Move(text, strategy, unknown_strategy=strategy is None)

    async def _valid_tag(self, chat: list[ChatMessage], seed: int) -> str:
        tags = [f"[{strategy}]" for strategy in self.task.strategies]
        request = Request(chat, seed, max(map(len, tags)) + 1, self.generation.temperature, choices=tags)
        tag = (await self.model.complete(request)).texts[0].strip()
        # Some servers ignore the constraint. The model then writes the whole message, and its tag is read as usual.
        return tag if tag in tags else ""

    async def write(self, dialogue: Dialogue, strategy: str, seed: int) -> str | None:
        return await self._voice(dialogue, self.prompt(dialogue), strategy, seed) or None

    async def _voice(self, dialogue: Dialogue, chat: list[ChatMessage], strategy: str, seed: int) -> str:
        """An utterance for a given strategy. What asks for it comes after the policy prompt, which stays as stored."""
        if self.model.abilities.steerable:
            # No space after the tag: a lone space token pushes a model into digits.
            _, text = await self._say(dialogue, chat, seed, f"[{strategy}]")
        else:
            meanings = self.task.meanings(dialogue.scenario)
            asked = with_request(chat, self.task.prompt("strategy_request", strategy=strategy, strategies=meanings))
            _, text = await self._say(dialogue, asked, seed)
        return text

    async def prior(self, dialogue: Dialogue, seed: int) -> Mapping[str, float] | None:
        abilities, chat = self.model.abilities, self.prompt(dialogue)
        if abilities.steerable and abilities.estimator == "logprobs":
            # This adds no question to the prompt, and a model that is tuned on tags no longer answers with a letter.
            odds = await tag_odds(self.model, chat, self.task.strategies, seed)
            # However little that is: when it acts, it is held to the tags too.
            if mass := sum(odds.values()):
                return {strategy: share / mass for strategy, share in odds.items()}
        question = with_request(chat, self.task.prompt("prior"))
        options = [Option.named(strategy, strategy) for strategy in self.task.strategies]
        choice = await Chooser(self.task, self.model, self.votes).choose(question, options, seed, as_prior=True)
        return dict(zip(self.task.strategies, choice.probabilities, strict=True)) if choice else None


@dataclass(frozen=True)
class LineActor(PolicyActor):
    """A writer whose model only picks the strategy. It says the task's line for that, or else the neutral line."""

    async def _attempt(self, dialogue: Dialogue, chat: list[ChatMessage], seed: int) -> Move:
        strategy = self.guidance.strategy
        if not strategy and self.model.abilities.steerable:
            strategy = (await self._valid_tag(chat, derive_seed(seed, "tag"))).strip("[]")
        strategy = strategy or (await self._say(dialogue, chat, seed))[0]
        return Move(await self._voice(dialogue, chat, strategy or "", seed), strategy, unknown_strategy=not strategy)

    async def _voice(self, dialogue: Dialogue, chat: list[ChatMessage], strategy: str, seed: int) -> str:
        serving = self.task.spec.serving
        line = serving.lines.get(strategy) or serving.notices.get("neutral") or shipped_notices()["en"]["neutral"]
        return self.task.fill(line, told(self.task, dialogue).scenario, self.task.agent)


# Below this, a token that starts several tags is shared evenly among them, instead of costing another request.
_WORTH_A_REQUEST = 0.05


async def tag_odds(
    model: Model, chat: Sequence[ChatMessage], strategies: Sequence[str], seed: int, start: str = "["
) -> dict[str, float]:
    """How likely a steerable model is to open its next message with each strategy's tag.

    The odds add up to less than 1, by what the model would spend on anything else.
    """
    response = await model.complete(Request(chat, seed, 1, temperature=1.0, logprobs=True, reply_start=start))
    odds = dict.fromkeys(strategies, 0.0)
    for token, logprob in response.first_token.items():
        begun, mass = start + token, math.exp(logprob)
        fitting = [name for name in strategies if token and _could_be(begun, f"[{name}]")]
        shares = dict.fromkeys(fitting, 1 / len(fitting)) if fitting else {}
        if len(fitting) > 1 and mass >= _WORTH_A_REQUEST:
            shares = await tag_odds(model, chat, fitting, seed, begun)
        for name, share in shares.items():
            odds[name] += mass * share
    return odds


def _could_be(begun: str, tag: str) -> bool:
    return tag.startswith(begun) or begun.startswith(tag)
