"""A run's agents, ready to answer. Both kinds of route and the terminal take their turns here."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace

from negotiation.agents.acts.reader import Reader
from negotiation.config.serve import ServeSettings
from negotiation.core.dialogue import TALK, Dialogue, Message, Scenario
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Agent, Models, Move
from negotiation.llm.client.chat import connect
from negotiation.llm.client.endpoint import Endpoint, Ledger
from negotiation.serving.answer import Answer
from negotiation.serving.conduct.confirmation import Question
from negotiation.serving.conduct.manner import Manner
from negotiation.serving.conduct.notices import Notices
from negotiation.serving.conduct.signs import asks_what_it_is, shows_danger
from negotiation.serving.conduct.standing import Standing
from negotiation.serving.conduct.watch import Watch, concerns_of
from negotiation.serving.deal_turn import DealTurn, last_heard
from negotiation.serving.kept.database import Database
from negotiation.serving.memory import Memory
from negotiation.serving.scene import Scene

SECONDS_UNTIL_HELP = 10
"""How long someone who may be in danger waits for a model, at each step."""


def log(line: str) -> None:
    logging.getLogger("ray.serve").warning(line)


@dataclass(frozen=True)
class Service:
    """Each agent has models of its own, so `endpoints` is keyed by agent and role. An agent is made from its models
    and its `role`. The `planners` read their own earlier strategies. `tell` gets a line to the operator."""

    scene: Scene
    settings: ServeSettings
    agents: Mapping[str, Callable[..., Agent]]
    endpoints: Mapping[tuple[str, str], Endpoint]
    planners: frozenset[str] = frozenset()
    key: str | None = field(default=None, repr=False)
    operator_key: str | None = field(default=None, repr=False)
    database: Database | None = None
    tell: Callable[[str], None] = log
    open_ledger: Callable[[], AbstractContextManager[Ledger | None]] = nullcontext
    """For endpoints that come without one."""
    _trusted: dict[str, Sequence[str]] = field(default_factory=dict, repr=False)

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Mapping[str, Models]]:
        """By agent."""
        with self.open_ledger() as ledger:
            endpoints = {key: replace(each, ledger=each.ledger or ledger) for key, each in self.endpoints.items()}
            async with connect(endpoints) as models:
                yield {
                    name: {role: each for (own, role), each in models.items() if own == name} for name in self.agents
                }

    def notices(self, scenario: Scenario) -> Notices:
        return Notices(self.scene.task.seated(scenario), scenario, self.settings.help_text)

    @property
    def max_messages(self) -> int:
        """By default there is room for each of the task's turns, and for an aside beside it."""
        return self.settings.max_messages or max(200, 2 * self.scene.messages_needed)

    def dialogue(self, scenario: Scenario, said: Sequence[Message], no_turns: int = 0) -> Dialogue:
        return self.scene.dialogue(scenario, [*map(self.notices(scenario).unintroduced, said)], no_turns)

    async def watch(self, agent: str, models: Models) -> Watch:
        """Each reader is checked once."""
        watch = Watch(self.scene.task, models.get("reader"))
        if not watch.model:
            return watch
        reader = self.endpoints[agent, "reader"].settings
        if (key := reader.model_dump_json()) not in self._trusted:
            self._trusted[key] = trusted = (await watch.checked()).trusted
            if doubted := [each for each in concerns_of(watch.task) if each not in trusted]:
                self.tell(
                    f"Warning: {reader.name} misread known messages, so only the word lists look for: "
                    f"{', '.join(doubted)}. They miss much. Name a stronger models.reader."
                )
        return replace(watch, trusted=self._trusted[key])

    async def sees_danger(self, agent: str, models: Models, text: str, before: Standing | None) -> bool:
        """Whether a message shows danger, by its words or to the reader. If the reader gives no answer, it does for
        someone who was flagged `before`."""
        if (by_words := shows_danger(text)) or not text.strip():
            return by_words
        with suppress(UserError, ItemStopped, TimeoutError):
            async with asyncio.timeout(SECONDS_UNTIL_HELP):
                return await (await self.watch(agent, models)).notices("crisis", text)
        self.tell("The reader gave no answer, so only the word lists looked for danger in a message.")
        return before is not None and before.flag == "crisis"

    async def turn(
        self,
        agent: str,
        dialogue: Dialogue,
        seed: int,
        models: Models,
        *,
        before: Standing | None = None,
        question: Question | None = None,
        introduced: bool = False,
        approval: bool = False,
        memory: Memory | None = None,
    ) -> Answer:
        """The answer to a dialogue, which holds no asides. `before` is where the conversation stood, if it is kept.
        One that a caller sends has a `memory`. `question` is what code asked last."""
        notices = self.notices(dialogue.scenario)
        player, last = self.agents[agent](models, role=notices.task.agent), last_heard(dialogue, notices)
        if notices.task.has_a_deal:
            turn = DealTurn(player, Reader(notices.task, models.get("reader")), notices, question, approval, memory)
            text = last.text if last and not self.scene.ends_with_its_opening(dialogue) else ""
            in_danger = await self.sees_danger(agent, models, text, before)
            answer = await (_with_help(turn, dialogue, seed) if in_danger else turn.answer(dialogue, seed))
            is_asked = asks_what_it_is(text)
        else:
            heard = await memory.recalled(notices.task, dialogue) if memory else dialogue
            # Help must not wait for a model that is down.
            in_danger = bool((before and before.flag == "crisis") or (last and shows_danger(last.text)))
            manner = Manner(notices, Watch(notices.task) if in_danger else await self.watch(agent, models))
            answer, is_asked = await _talk(player, heard, seed, manner, before or await manner.recalled(heard))
            if memory:
                await memory.remember(notices.task, heard, answer.move)
        if introduced and not is_asked:
            return answer
        text = notices.introduced(answer.move.text, approval and not introduced)
        return replace(answer, move=replace(answer.move, text=text))


async def _with_help(turn: DealTurn, dialogue: Dialogue, seed: int) -> Answer:
    """The help lines, and then the answer. If a model fails or is slow, or the act is bad, the message only talks."""
    try:
        async with asyncio.timeout(SECONDS_UNTIL_HELP):
            answer = await turn.answer(dialogue, seed, in_danger=True)
    except (UserError, ItemStopped, TimeoutError):
        *earlier, last = dialogue.messages
        only_talk = replace(dialogue, messages=(*earlier, replace(last, act=TALK)))
        answer = await replace(turn, reader=Reader(turn.notices.task)).answer(only_talk, seed, in_danger=True)
    move = replace(answer.move, text=f"{turn.notices.say('help')} {answer.move.text}")
    return replace(answer, move=move, standing=replace(answer.standing, flag="crisis"))


async def _talk(player: Agent, heard: Dialogue, seed: int, manner: Manner, before: Standing) -> tuple[Answer, bool]:
    standing, line = await manner.heard(before, heard)
    is_asked = await (replace(manner, watch=Watch(manner.task)) if line else manner).is_asked_what_it_is(heard)
    if line or is_asked:
        return Answer(Move(line or manner.notices.say("neutral")), standing), is_asked
    return Answer(manner.vetted(await player.act(heard, seed), heard), standing), False
