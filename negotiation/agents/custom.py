"""A user's own agent: made by their function, or behind their address."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from negotiation.agents.actor import Actor
from negotiation.core.dialogue import Dialogue
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Agent, ChatMessage, Move, Request


@dataclass(frozen=True)
class AgentContext:
    """What a factory is given, once for each dialogue."""

    role: str
    other_role: str
    strategies: Mapping[str, str]
    _actor: Actor = field(repr=False)

    async def write(self, dialogue: Dialogue, seed: int, note: str = "") -> Move:
        """The next message by `models.actor`, under the task's prompt with the note after it."""
        return await self._actor.draft(dialogue, seed, note)

    async def ask(self, prompt: str, seed: int, max_tokens: int = 200) -> str:
        """What `models.actor` answers to any prompt."""
        request = Request(
            [ChatMessage(role="user", content=prompt)], seed, max_tokens, self._actor.generation.temperature
        )
        return (await self._actor.model.complete(request)).texts[0]


Factory = Callable[[AgentContext], Agent]


def load_factory(name: str) -> Factory:
    module, _, function = name.partition(":")
    # A console script, unlike `python`, does not look in the current folder.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        factory: Factory = getattr(import_module(module), function)
    except Exception as error:
        raise UserError(f"Cannot load the agent {name}: {type(error).__name__}: {error}") from error
    return factory


@dataclass(frozen=True)
class Checked:
    agent: Agent

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        move = await self.agent.act(dialogue, seed)
        if not (isinstance(move, Move) and isinstance(move.text, str)):
            raise UserError(f"{type(self.agent).__name__}.act must return a Move with some text, not {move!r:.60}.")
        if not move.text.strip():
            raise ItemStopped("agent_silent")
        return move


@dataclass(frozen=True)
class Remote(Actor):
    """It is told its part in a system message, and the rest of the chat is the dialogue alone."""

    def prompt(self, dialogue: Dialogue) -> list[ChatMessage]:
        (instructions,) = self.task.speaking("standard", Dialogue(dialogue.scenario), self.task.agent)
        return [ChatMessage(role="system", content=instructions["content"])] + [
            ChatMessage(role="assistant" if message.speaker == self.task.agent else "user", content=message.text)
            for message in dialogue.messages
        ]

    def _request(self, dialogue: Dialogue, chat: list[ChatMessage], seed: int, start: str) -> Request:
        generation = self.generation
        return Request(chat, seed, generation.max_tokens, generation.temperature, scenario=dialogue.scenario.facts)
