"""A turn as the endpoint takes it: within its limits, counted, and with any failure told to the operator."""

import asyncio
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from negotiation.core.dialogue import Dialogue
from negotiation.core.errors import ItemStopped, UserError, with_its_place
from negotiation.core.protocols import AFFINITY, Models
from negotiation.core.seeds import digest
from negotiation.llm.client.chat import Meter
from negotiation.llm.engines.schema import ApiError
from negotiation.serving.answer import Answer
from negotiation.serving.conduct.standing import Standing
from negotiation.serving.gauges import Gauges
from negotiation.serving.history import BadHistory
from negotiation.serving.service import Service

SECONDS_UNTIL_SLOW = 10
_STOPS = {
    "context_length": (400, "context_length_exceeded", "The conversation is beyond the model's context length."),
    "content_filter": (400, "content_filter", "The model's content filter refused the conversation."),
}


class Turns:
    models: Mapping[str, Models]

    def __init__(self, service: Service) -> None:
        self.service, self.gauges = service, Gauges()
        self._under_way = 0

    @contextmanager
    def admitted(self) -> Iterator[None]:
        if self._under_way >= self.service.settings.max_requests:
            raise ApiError(429, "The server is full. Try again in a moment.", "rate_limit_exceeded")
        self._under_way += 1
        try:
            with self.gauges.under_way.track_inprogress():
                yield
        finally:
            self._under_way -= 1

    async def take(self, agent: str, dialogue: Dialogue, seed: int | None, **context: Any) -> tuple[Answer, Meter]:
        """`context` is as `Service.turn` takes it."""
        service, meter = self.service, Meter(self.models[agent])
        seed = secrets.randbits(31) if seed is None else seed
        # A caller who sends the whole conversation names none, but its first exchange stays the same.
        AFFINITY.set(digest(agent, [each.text for each in dialogue.messages[: dialogue.opening + 2]]))
        slow = f"The agent {agent} has been waiting for its model for {SECONDS_UNTIL_SLOW} seconds."
        alarm = asyncio.get_running_loop().call_later(SECONDS_UNTIL_SLOW, service.tell, slow)
        try:
            with self.gauges.turn(agent, meter), self._explained(agent):
                async with asyncio.timeout(service.settings.timeout):
                    answer = await service.turn(agent, dialogue, seed, meter.models, **context)
        finally:
            alarm.cancel()
        self.gauges.blocked.labels(agent).inc(len(answer.move.blocked))
        self.gauges.replaced.labels(agent).inc(answer.move.replaced)
        return answer, meter

    async def sees_danger(self, agent: str, text: str, before: Standing) -> bool:
        """As `Service.sees_danger`, for a message that no agent answers. Any agent's reader will do for one that is no
        longer served."""
        agent = agent if agent in self.models else next(iter(self.models))
        return await self.service.sees_danger(agent, self.models[agent], text, before)

    @contextmanager
    def _explained(self, agent: str) -> Iterator[None]:
        tell = self.service.tell
        try:
            yield
        except BadHistory as error:
            raise ApiError(400, str(error), param="messages") from error
        except ItemStopped as stopped:
            tell(f"The agent {agent} could not answer: {stopped.reason}.")
            status, code, message = _STOPS.get(stopped.reason, (502, stopped.reason, "The agent found nothing to say."))
            raise ApiError(status, message, code) from stopped
        except TimeoutError as error:
            tell(f"The agent {agent} gave no answer within serve.timeout={self.service.settings.timeout:g} seconds.")
            raise ApiError(504, "The agent took too long to answer.", "timeout") from error
        except Exception as error:
            # The cause may name the operator's servers, or quote a prompt.
            tell(f"The agent {agent} failed: {error if isinstance(error, UserError) else with_its_place(error)}")
            raise ApiError(503, "The agent could not answer. The operator has been told why.") from error
