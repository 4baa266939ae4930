"""A run's agents, ready to answer. The endpoint and the terminal both take their turns here."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field, replace

from negotiation.client.chat import connect
from negotiation.client.endpoint import Endpoint, Ledger
from negotiation.config.serve import ServeSettings
from negotiation.core.dialogue import Dialogue
from negotiation.core.protocols import Agent, Models, Move
from negotiation.serving.conversation import Scene


@dataclass(frozen=True)
class Service:
    """Each agent has models of its own, so `endpoints` is keyed by agent and role."""

    scene: Scene
    settings: ServeSettings
    agents: Mapping[str, Callable[[Models], Agent]]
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

    async def turn(self, agent: str, dialogue: Dialogue, seed: int, models: Models) -> Move:
        return await self.agents[agent](models).act(dialogue, seed)
