"""A user's own agent: made by their function, or behind their address."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from negotiation.agents.actor import Actor
from negotiation.core.dialogue import TALK, Act, Dialogue
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Agent, ChatMessage, Move, Request, Response
from negotiation.core.seeds import attempt_seeds
from negotiation.language.utterances import read_utterance
from negotiation.tasks import Task


@dataclass(frozen=True)
class AgentContext:
    """What a factory is given, once for each dialogue. Every agent gets the same `seed` for the same case."""

    role: str
    other_role: str
    strategies: Mapping[str, str]
    seed: int
    _actor: Actor = field(repr=False)
    _written: list[Move] = field(default_factory=list, repr=False)

    async def write(self, dialogue: Dialogue, seed: int, note: str = "") -> Move:
        """The next message by `models.actor`, under the task's prompt with the note after it."""
        self._written.append(move := await self._actor.draft(dialogue, seed, note))
        return move

    async def ask(self, prompt: str, seed: int, max_tokens: int = 200) -> str:
        """What `models.actor` answers to any prompt."""
        request = Request(
            [ChatMessage(role="user", content=prompt)], seed, max_tokens, self._actor.generation.temperature
        )
        return (await self._actor.model.complete(request)).texts[0]


@dataclass(frozen=True)
class OwnAgent:
    """A user's Python agent. It cannot follow a refiner's advice, so `models.actor` writes the drafts that have any."""

    agent: Agent
    context: AgentContext

    @property
    def task(self) -> Task:
        return self.context._actor.task

    @property
    def has_used_the_brief(self) -> bool:
        """Whether any of its words may come from a model that has seen a private fact."""
        return bool(self.context._written)

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        move = await self.agent.act(dialogue, seed)
        if not (isinstance(move, Move) and isinstance(move.text, str)):
            raise UserError(f"{type(self.agent).__name__}.act must return a Move with some text, not {move!r:.60}.")
        if not (move.text.strip() or move.act):
            raise ItemStopped("agent_silent")
        return move

    async def draft(self, dialogue: Dialogue, seed: int, note: str = "") -> Move:
        return await (self.context._actor.draft(dialogue, seed, note) if note else self.act(dialogue, seed))


@dataclass(frozen=True)
class Remote(Actor):
    """An agent behind an address. It is told its part in a system message, and the rest is the dialogue alone."""

    def prompt(self, dialogue: Dialogue) -> list[ChatMessage]:
        (instructions,) = self.task.speaking("standard", Dialogue(dialogue.scenario), self.task.agent)
        return [ChatMessage(role="system", content=instructions["content"])] + [
            ChatMessage(role="assistant" if message.speaker == self.task.agent else "user", content=message.text)
            for message in dialogue.messages
        ]

    async def draft(self, dialogue: Dialogue, seed: int, note: str = "") -> Move:
        task, generation = self.task, self.generation
        facts = {**dialogue.scenario.facts, **({task.spec.agent_fact: task.agent} if task.spec.agent_fact else {})}
        # A served agent makes up no limit, so it is told the one that it is held to here.
        facts |= task.deal.stated_limits(dialogue.scenario, task.agent) if task.has_a_deal else {}
        for attempt in attempt_seeds(seed):
            request = Request(self.prompt(dialogue), attempt, generation.max_tokens, generation.temperature)
            response = await self.model.complete(
                replace(request, scenario=facts, acts=self._acts(dialogue), opening=1 + dialogue.opening)
            )
            _, text = read_utterance(response.message, task.agent, task.counterpart, task.strategies)
            if (move := self._move(text, response)).text or move.act:
                return move
        raise ItemStopped("agent_silent")

    def _acts(self, dialogue: Dialogue) -> list[Act | None]:
        return []

    def _move(self, text: str, response: Response) -> Move:
        return Move(text)


class RemotePlayer(Remote):
    """An agent behind an address that is sent the acts, and may answer with one."""

    def _acts(self, dialogue: Dialogue) -> list[Act | None]:
        # An opening line without an act would be read on the other side, at a call a turn and perhaps wrongly.
        return [None, *(message.act or TALK for message in dialogue.messages)]

    def _move(self, text: str, response: Response) -> Move:
        if (sent := response.act) is None:
            return Move(text)
        # Whatever it is, the check of every act will see to it.
        kind, terms = (sent.get("kind"), sent.get("terms") or {}) if isinstance(sent, dict) else (None, {})
        return Move("" if response.cut_off else text, act=Act(kind, terms))  # type: ignore[arg-type]
