"""A model that speaks for the agent: under the plain task prompt, or under the policy prompt with a strategy."""

from collections.abc import Mapping
from dataclasses import dataclass

from negotiation.config import GenerationSettings, VoteSettings
from negotiation.dialogue import Dialogue
from negotiation.errors import ItemStopped
from negotiation.judges.answers import Option
from negotiation.judges.choice import Chooser
from negotiation.protocols import ChatMessage, Model, Move, Request
from negotiation.seeds import attempt_seeds, derive_seed
from negotiation.tasks.task import Task, with_request
from negotiation.utterances import read_utterance


def policy_prompt(task: Task, dialogue: Dialogue) -> list[ChatMessage]:
    """The one prompt of pairs, training and acting. It lists every strategy and names none."""
    return task.speaking("policy", dialogue, task.agent)


@dataclass(frozen=True)
class Actor:
    task: Task
    model: Model
    generation: GenerationSettings

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        return await self.draft(dialogue, seed)

    async def draft(self, dialogue: Dialogue, seed: int, note: str = "", strategy: str | None = None) -> Move:
        """A message, of the given strategy or one of its own. The `note`, such as advice, goes after the prompt."""
        chat = self._prompt(dialogue)
        for attempt in attempt_seeds(seed):
            move = await self._attempt(with_request(chat, note) if note else chat, attempt, strategy)
            if move.text:
                return move
        raise ItemStopped("agent_silent")

    def _prompt(self, dialogue: Dialogue) -> list[ChatMessage]:
        return self.task.speaking("standard", dialogue, self.task.agent)

    async def _attempt(self, chat: list[ChatMessage], seed: int, strategy: str | None) -> Move:
        _, text = await self._say(chat, seed)
        return Move(text)

    async def _say(self, chat: list[ChatMessage], seed: int, start: str = "") -> tuple[str | None, str]:
        request = Request(chat, seed, self.generation.max_tokens, self.generation.temperature, reply_start=start)
        response = await self.model.complete(request)
        return read_utterance(start + response.texts[0], self.task.agent, self.task.counterpart, self.task.strategies)


@dataclass(frozen=True)
class PolicyActor(Actor):
    votes: VoteSettings

    def _prompt(self, dialogue: Dialogue) -> list[ChatMessage]:
        return policy_prompt(self.task, dialogue)

    async def _attempt(self, chat: list[ChatMessage], seed: int, strategy: str | None) -> Move:
        if strategy:
            return Move(await self._voice(chat, strategy, seed), strategy)
        start = await self._valid_tag(chat, derive_seed(seed, "tag")) if self.model.abilities.steerable else ""
        strategy, text = await self._say(chat, seed, start)
        return Move(text, strategy, unknown_strategy=strategy is None)

    async def _valid_tag(self, chat: list[ChatMessage], seed: int) -> str:
        tags = [f"[{strategy}]" for strategy in self.task.strategies]
        request = Request(chat, seed, max(map(len, tags)) + 1, self.generation.temperature, choices=tags)
        tag = (await self.model.complete(request)).texts[0].strip()
        # Some servers ignore the constraint. The model then writes the whole message, and its tag is read as usual.
        return tag if tag in tags else ""

    async def write(self, dialogue: Dialogue, strategy: str, seed: int) -> str | None:
        return await self._voice(self._prompt(dialogue), strategy, seed) or None

    async def _voice(self, chat: list[ChatMessage], strategy: str, seed: int) -> str:
        """An utterance for a given strategy. What asks for it comes after the policy prompt, which stays as stored."""
        if self.model.abilities.steerable:
            # No space after the tag: a lone space token pushes a model into digits.
            _, text = await self._say(chat, seed, f"[{strategy}]")
        else:
            _, text = await self._say(with_request(chat, self.task.prompt("strategy_request", strategy=strategy)), seed)
        return text

    async def prior(self, dialogue: Dialogue, seed: int) -> Mapping[str, float] | None:
        question = with_request(self._prompt(dialogue), self.task.prompt("prior"))
        options = [Option.named(strategy, strategy) for strategy in self.task.strategies]
        choice = await Chooser(self.task, self.model, self.votes).choose(question, options, seed, as_prior=True)
        return dict(zip(self.task.strategies, choice.probabilities, strict=True)) if choice else None
