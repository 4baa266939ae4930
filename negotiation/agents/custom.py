"""A user's own agents and parts, in the forms that the built-in ones have: made by their code, or behind their
address."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from negotiation.agents.actor import Actor
from negotiation.agents.acts.deciders import Decision
from negotiation.agents.plugins import Plugin, result_of
from negotiation.agents.reflexion import Drafter
from negotiation.agents.search.mcts import Arm, Node
from negotiation.core.dialogue import TALK, Act, Dialogue
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Agent, ChatMessage, Move, Request, Response
from negotiation.core.seeds import attempt_seeds, derive_seed
from negotiation.game.seats import View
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


def _refused(plugin: Plugin, wanted: str, returned: object) -> UserError:
    return UserError(f"{plugin.setting}={plugin.name} must return {wanted}, not {returned!r:.60}.")


@dataclass(frozen=True)
class _Own:
    """A part that a user's function plays."""

    plugin: Plugin

    @cached_property
    def _function(self) -> Any:
        return self.plugin.made()


class OwnDecider(_Own):
    """A user's decider, which returns a move of the menu or an act."""

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        menu = view.menu()
        chosen = await result_of(self._function(dialogue, dict(menu), view.figures, seed))
        if not isinstance(chosen, str | Act):
            raise _refused(self.plugin, "a move of the menu or an Act", chosen)
        return Decision(menu.get(chosen), choice=chosen) if isinstance(chosen, str) else Decision(chosen)


class OwnWords(_Own):
    """A user's writer, which returns the words for an act."""

    async def __call__(self, dialogue: Dialogue, act: Act | None, strategy: str | None, note: str, seed: int) -> str:
        if not isinstance(words := await result_of(self._function(dialogue, act, strategy, note, seed)), str):
            raise _refused(self.plugin, "text", words)
        return words


@dataclass(frozen=True)
class OwnActor(Actor):
    """A user's writer in prose, where it writes the whole message."""

    words: OwnWords = field(kw_only=True)

    async def draft(self, dialogue: Dialogue, seed: int, note: str = "") -> Move:
        strategy, note = self.guidance.strategy, f"{self.guidance.note}\n\n{note}".strip()
        if not (text := (await self.words(dialogue, None, strategy, note, seed)).strip()):
            raise ItemStopped("agent_silent")
        return Move(text, strategy)


@dataclass(frozen=True)
class OwnRefiner(_Own):
    """A user's refiner. It can only choose among drafts, each of which has passed the usual checks."""

    drafter: Drafter

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        drafts: list[Move] = []

        async def draft(own_seed: int, note: str = "") -> Move:
            is_the_first = own_seed == seed and not note
            made = self.drafter.act(dialogue, seed) if is_the_first else self.drafter.draft(dialogue, own_seed, note)
            drafts.append(move := await made)
            return move

        if (chosen := await result_of(self._function(dialogue, draft, seed))) not in drafts:
            raise _refused(self.plugin, "one of its drafts", chosen)
        return drafts[drafts.index(chosen)]


class OwnSelection(_Own):
    """A user's selection rule, which returns one of the arms."""

    def __call__(self, node: Node[Any], priors: Mapping[str, float], value: float, seed: int) -> str:
        visited = {child.path[-1]: child for child in node.visited()}
        arms = [
            Arm(move, child.visits, child.q, prior) if (child := visited.get(move)) else Arm(move, 0, value, prior)
            for move, prior in priors.items()
        ]
        with self.plugin.answerable():
            chosen = self._function(list(arms), derive_seed(seed, node.path, node.visits))
        if chosen not in arms:
            raise _refused(self.plugin, "one of its arms", chosen)
        return arms[arms.index(chosen)].move
