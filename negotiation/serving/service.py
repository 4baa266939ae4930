"""A run's agents, ready to answer. Both kinds of route and the terminal take their turns here."""

import logging
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field, replace

from negotiation.binding.reader import Reader
from negotiation.client.chat import connect
from negotiation.client.endpoint import Endpoint, Ledger
from negotiation.conduct import dealing
from negotiation.conduct.manner import Manner
from negotiation.conduct.notices import Notices
from negotiation.conduct.signs import asks_what_it_is, shows_danger
from negotiation.conduct.standing import Standing
from negotiation.conduct.watch import Watch, concerns_of
from negotiation.config.serve import ServeSettings
from negotiation.core.dialogue import Act, Dialogue, Message, Scenario
from negotiation.core.protocols import Agent, Models, Move
from negotiation.serving.history import with_checked_acts
from negotiation.serving.kept.database import Database
from negotiation.serving.memory import Memory
from negotiation.serving.scene import Scene


@dataclass(frozen=True)
class Answer:
    """`heard` is the last message as the table holds it, in a task with a deal."""

    move: Move
    standing: Standing
    heard: Message | None = None

    @property
    def reading(self) -> Act | None:
        return self.heard.act if self.heard and self.heard.act and self.heard.act.read else None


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

    def dialogue(self, scenario: Scenario, said: Sequence[Message], no_turns: int = 0) -> Dialogue:
        return self.scene.dialogue(scenario, [*map(self.notices(scenario).unintroduced, said)], no_turns)

    async def watch(self, agent: str, models: Models) -> Watch:
        """Each reader is checked once."""
        watch = Watch(self.scene.task, models.get("reader"))
        if watch.task.binding or not watch.model:
            return Watch(watch.task)
        reader = self.endpoints[agent, "reader"].settings
        if (key := reader.model_dump_json()) not in self._trusted:
            self._trusted[key] = trusted = (await watch.checked()).trusted
            if doubted := [each for each in concerns_of(watch.task) if each not in trusted]:
                self.tell(
                    f"Warning: {reader.name} misread known messages, so only the word lists look for: "
                    f"{', '.join(doubted)}. They miss much. Name a stronger models.reader."
                )
        return replace(watch, trusted=self._trusted[key])

    async def turn(
        self,
        agent: str,
        dialogue: Dialogue,
        seed: int,
        models: Models,
        *,
        before: Standing | None = None,
        introduced: bool = False,
        approval: bool = False,
        memory: Memory | None = None,
    ) -> Answer:
        """`before` is where the conversation stood, if it is kept. One that a caller sends has a `memory`."""
        notices, memory = self.notices(dialogue.scenario), memory or Memory()
        player = self.agents[agent](models, role=notices.task.agent)
        if notices.task.binding:
            reader = Reader(notices.task, models.get("reader"))
            heard = await memory.recalled(notices.task, await with_checked_acts(dialogue, reader))
            answer, is_asked = await _deal(player, heard, seed, notices, approval)
        else:
            heard = await memory.recalled(notices.task, dialogue)
            # Help must not wait for a model that is down.
            in_danger = (before and before.flag == "crisis") or (
                heard.messages and shows_danger(heard.messages[-1].text)
            )
            manner = Manner(notices, Watch(notices.task) if in_danger else await self.watch(agent, models))
            answer, is_asked = await _talk(player, heard, seed, manner, before or await manner.recalled(heard))
        await memory.remember(notices.task, heard, answer.move)
        if introduced and not is_asked:
            return answer
        text = notices.introduced(answer.move.text, approval and not introduced)
        return replace(answer, move=replace(answer.move, text=text))


async def _deal(player: Agent, heard: Dialogue, seed: int, notices: Notices, approval: bool) -> tuple[Answer, bool]:
    task = notices.task
    last = next((each for each in heard.messages[-1:] if each.speaker != task.agent), None)
    is_asked = last is not None and asks_what_it_is(last.text)
    move = dealing.vetted(await player.act(heard, seed), heard, notices, is_asked)
    standing = dealing.standing_in(task, heard.then(Message(task.agent, move.text, act=move.act)), approval)
    if standing.status == "pending":
        move = replace(move, text=notices.say("pending", standing.written))
    return Answer(move, standing, last), is_asked


async def _talk(player: Agent, heard: Dialogue, seed: int, manner: Manner, before: Standing) -> tuple[Answer, bool]:
    standing, line = await manner.heard(before, heard)
    is_asked = await (replace(manner, watch=Watch(manner.task)) if line else manner).is_asked_what_it_is(heard)
    if line or is_asked:
        return Answer(Move(line or manner.notices.say("neutral")), standing), is_asked
    return Answer(manner.vetted(await player.act(heard, seed), heard), standing), False
