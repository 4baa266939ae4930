"""A run's agents, ready to answer. Both kinds of route and the terminal take their turns here."""

import asyncio
import ipaddress
import logging
import secrets
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from negotiation.agents.acts.reader import Reader
from negotiation.config.serve import ServeSettings
from negotiation.core.dialogue import TALK, Dialogue, Message, Scenario
from negotiation.core.errors import ItemStopped, UserError, with_its_place
from negotiation.core.protocols import AFFINITY, Agent, Models
from negotiation.core.seeds import digest
from negotiation.llm.client.chat import Meter, connect
from negotiation.llm.client.endpoint import Endpoint, Ledger
from negotiation.llm.engines.schema import ApiError
from negotiation.serving.conduct.dealing import DealTurn
from negotiation.serving.conduct.history import BadHistory, Memory
from negotiation.serving.conduct.manner import Manner
from negotiation.serving.conduct.notices import Answer, Notices, Question, Standing
from negotiation.serving.conduct.signs import Watch, asks_what_it_is, concerns_of, shows_danger
from negotiation.serving.kept.store import Database, Store
from negotiation.serving.scene import Scene

SECONDS_UNTIL_HELP = 10
"""How long someone who may be in danger waits for a model, at each step."""
SECONDS_UNTIL_SLOW = 10
_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)
_STOPS = {
    "context_length": (400, "The conversation is beyond the model's context length.", "context_length_exceeded"),
    "content_filter": (400, "The model's content filter refused the conversation.", "content_filter"),
}


def log(line: str) -> None:
    logging.getLogger("ray.serve").warning(line)


@dataclass(frozen=True)
class Service:
    """A server's agents and settings, in a form that can be sent to its replicas.

    Each agent has models of its own, so `endpoints` is keyed by agent and role. An agent is made from its models and
    its `role`. The `planners` read their own earlier strategies. `tell` gets a line to the operator.
    """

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
    """Opens the budget's ledger for endpoints that come without one."""
    _trusted: dict[str, Sequence[str]] = field(default_factory=dict, repr=False)

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Mapping[str, Models]]:
        """Connects to each agent's models, and yields them by agent and role."""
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
        """The cap on a conversation. By default it allows each of the task's turns, and for an aside beside it."""
        return self.settings.max_messages or max(200, 2 * self.scene.messages_needed)

    def dialogue(self, scenario: Scenario, said: Sequence[Message], no_turns: int = 0) -> Dialogue:
        return self.scene.dialogue(scenario, [*map(self.notices(scenario).unintroduced, said)], no_turns)

    async def watch(self, agent: str, models: Models) -> Watch:
        """What looks for concerns in the messages to an agent. Each reader is tested once, on known messages."""
        if not (watch := Watch(models.get("reader"))).model:
            return watch
        reader, concerns = self.endpoints[agent, "reader"].settings, concerns_of(self.scene.task)
        if (key := reader.model_dump_json()) not in self._trusted:
            self._trusted[key] = trusted = [each for each in concerns if await watch.passes(each)]
            if doubted := [each for each in concerns if each not in trusted]:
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
        task, reader = notices.task, Reader(notices.task, models.get("reader"))
        player = self.agents[agent](models, role=task.agent)
        last = next((each for each in dialogue.messages[-1:] if each.speaker != task.agent), None)
        if task.has_a_deal:
            turn = DealTurn(player, reader, notices, question, approval, memory)
            heard = replace(dialogue, messages=dialogue.messages[:-1]) if last else dialogue
            text = last.text if last and not self.scene.ends_with_its_opening(dialogue) else ""
            in_danger, is_asked = await self.sees_danger(agent, models, text, before), asks_what_it_is(text)
            answer = await (_with_help(turn, heard, last, seed) if in_danger else turn.answer(heard, last, seed))
        else:
            heard = await memory.recalled(dialogue, reader) if memory else dialogue
            # Help must not wait for a model that is down.
            in_danger = bool((before and before.flag == "crisis") or (last and shows_danger(last.text)))
            manner = Manner(task, notices, Watch() if in_danger else await self.watch(agent, models))
            answer, is_asked = await manner.answer(player, heard, seed, before)
            if memory:
                await memory.remember(task, heard, answer.move)
        if introduced and not is_asked:
            return answer
        text = notices.introduced(answer.move.text, approval and not introduced)
        return replace(answer, move=replace(answer.move, text=text))


async def _with_help(turn: DealTurn, heard: Dialogue, last: Message | None, seed: int) -> Answer:
    """The help lines, and then the answer. If a model fails or is slow, or the act is bad, the message only talks."""
    try:
        async with asyncio.timeout(SECONDS_UNTIL_HELP):
            answer = await turn.answer(heard, last, seed, in_danger=True)
    except (UserError, ItemStopped, TimeoutError):
        by_rules = replace(turn, reader=Reader(turn.notices.task))
        answer = await by_rules.answer(heard, last and replace(last, act=TALK), seed, in_danger=True)
    move = replace(answer.move, text=f"{turn.notices.say('help')} {answer.move.text}")
    return replace(answer, move=move, standing=replace(answer.standing, flag="crisis"))


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


class Turns:
    """Takes a replica's turns: within its limits, counted for Prometheus, and with any failure told to the operator."""

    models: Mapping[str, Models]

    def __init__(self, service: Service) -> None:
        self.service, self.store, self._under_way = service, Store(service.database), 0
        self.registry = registry = CollectorRegistry()
        under_way = Gauge("negotiation_requests_under_way", "Being answered, or waiting", registry=registry)
        under_way.set_function(lambda: self._under_way)
        self.refusals = Counter("negotiation_errors", "Requests that got an error", ["status"], registry=registry)
        self._blocked = Counter("negotiation_blocked", "Wordings that were dropped", ["agent"], registry=registry)
        self._replaced = Counter(
            "negotiation_replaced", "Illegal acts that were replaced", ["agent"], registry=registry
        )
        self._turns = Counter("negotiation_turns", "Turns begun", ["agent", "end"], registry=registry)
        self._use = Counter("negotiation_model_use", "Calls and tokens", ["agent", "role", "unit"], registry=registry)
        self._seconds = Histogram(
            "negotiation_turn_seconds", "Time to answer", ["agent"], buckets=_SECONDS, registry=registry
        )

    @contextmanager
    def admitted(self) -> Iterator[None]:
        if self._under_way >= self.service.settings.max_requests:
            raise ApiError(429, "The server is full. Try again in a moment.", "rate_limit_exceeded")
        self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1

    async def take(self, agent: str, dialogue: Dialogue, seed: int | None, **context: Any) -> tuple[Answer, Meter]:
        """The agent's answer, and what its models used. `context` is as `Service.turn` takes it."""
        service, meter = self.service, Meter(self.models[agent])
        seed = secrets.randbits(31) if seed is None else seed
        # A caller who sends the whole conversation names none, but its first exchange stays the same.
        AFFINITY.set(digest(agent, [each.text for each in dialogue.messages[: dialogue.opening + 2]]))
        slow = f"The agent {agent} has been waiting for its model for {SECONDS_UNTIL_SLOW} seconds."
        alarm = asyncio.get_running_loop().call_later(SECONDS_UNTIL_SLOW, service.tell, slow)
        end, started = "cancelled", time.perf_counter()
        try:
            async with asyncio.timeout(service.settings.timeout):
                answer, end = await service.turn(agent, dialogue, seed, meter.models, **context), "answered"
        except Exception as error:
            end = "failed"
            raise self._refusal(agent, error) from error
        finally:
            alarm.cancel()
            self._turns.labels(agent, end).inc()
            for role, used in meter.usage.items():
                for unit, amount in used.items():
                    self._use.labels(agent, role, unit).inc(amount)
        self._seconds.labels(agent).observe(time.perf_counter() - started)
        self._blocked.labels(agent).inc(len(answer.move.blocked))
        self._replaced.labels(agent).inc(answer.move.replaced)
        return answer, meter

    def _refusal(self, agent: str, error: Exception) -> ApiError:
        """What the caller is told of a failed turn. The operator is told the cause."""
        tell = self.service.tell
        if isinstance(error, BadHistory):
            return ApiError(400, str(error), param="messages")
        if isinstance(error, ItemStopped):
            tell(f"The agent {agent} could not answer: {error.reason}.")
            return ApiError(*_STOPS.get(error.reason, (502, "The agent found nothing to say.", error.reason)))
        if isinstance(error, TimeoutError):
            tell(f"The agent {agent} gave no answer within serve.timeout={self.service.settings.timeout:g} seconds.")
            return ApiError(504, "The agent took too long to answer.", "timeout")
        # The cause may name the operator's servers, or quote a prompt.
        tell(f"The agent {agent} failed: {error if isinstance(error, UserError) else with_its_place(error)}")
        return ApiError(503, "The agent could not answer. The operator has been told why.")
