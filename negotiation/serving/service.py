"""A run's agents, ready to answer. The endpoint and the terminal both take their turns here."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field, replace

from negotiation.binding.reader import Reader
from negotiation.binding.seat import table_in
from negotiation.client.chat import connect
from negotiation.client.endpoint import Endpoint, Ledger
from negotiation.config.serve import ServeSettings
from negotiation.core.dialogue import Act, Dialogue, Message
from negotiation.core.protocols import Agent, Models, Move
from negotiation.deals.table import Table
from negotiation.serving.conversation import Scene
from negotiation.serving.history import with_checked_acts


@dataclass(frozen=True)
class Answer:
    """In a task with a deal: the `table` after the move, and what the last message was `heard` as."""

    move: Move
    table: Table | None = None
    heard: Act | None = None


@dataclass(frozen=True)
class Service:
    """Each agent has models of its own, so `endpoints` is keyed by agent and role. An agent is made from its models
    and its `role`."""

    scene: Scene
    settings: ServeSettings
    agents: Mapping[str, Callable[..., Agent]]
    endpoints: Mapping[tuple[str, str], Endpoint]
    key: str | None = field(default=None, repr=False)
    open_ledger: Callable[[], AbstractContextManager[Ledger | None]] = nullcontext
    """For endpoints that come without one."""

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Mapping[str, Models]]:
        """By agent."""
        with self.open_ledger() as ledger:
            endpoints = {key: replace(each, ledger=each.ledger or ledger) for key, each in self.endpoints.items()}
            async with connect(endpoints) as models:
                yield {
                    name: {role: each for (own, role), each in models.items() if own == name} for name in self.agents
                }

    async def turn(self, agent: str, dialogue: Dialogue, seed: int, models: Models) -> Answer:
        task = self.scene.task.seated(dialogue.scenario)
        player = self.agents[agent](models, role=task.agent)
        if not task.binding:
            return Answer(await player.act(dialogue, seed))
        heard = await with_checked_acts(dialogue, Reader(task, models.get("reader")))
        move = await player.act(heard, seed)
        last = heard.messages[-1].act if heard.messages and not dialogue.messages[-1].act else None
        return Answer(move, table_in(task, heard.then(Message(task.agent, move.text, act=move.act))), last)
