"""Where a role's model is, and how to open a connection to it."""

import json
from dataclasses import dataclass, field
from typing import Any, Protocol

import httpx2
import openai

from negotiation.client.failures import OUT_OF_CREDIT
from negotiation.config import ModelSettings
from negotiation.protocols import Abilities

# The product's own engine has no address: a name that no resolver knows stands in for one.
_ENGINE_URL = "http://engine.invalid/v1"


class Ledger(Protocol):
    async def admit(self) -> None:
        """Raises a UserError once the budget is used up."""

    async def charge(self, tokens: int, money: float) -> None: ...


@dataclass(frozen=True)
class Endpoint:
    """`section` names its settings, such as "models.judge". `engine` is the Serve handle of a model that the product
    hosts. `extensions` are the fields beyond OpenAI's that its server was found to accept, and
    `repeats_itself` says that its samples were all the same."""

    section: str
    settings: ModelSettings
    abilities: Abilities = field(default_factory=Abilities)
    engine: Any = None
    api_key: str | None = field(default=None, repr=False)
    extensions: frozenset[str] = frozenset()
    repeats_itself: bool = False
    ledger: Ledger | None = None


class _EngineTransport(httpx2.AsyncBaseTransport):
    """Ray carries the request, so the engine needs no open port, and a node that joins later reaches it too."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        from ray.exceptions import RayActorError

        call = self._handle.answer.remote(await request.aread())
        try:
            status, body = await call
        except RayActorError:
            status, body = 503, json.dumps({"error": {"message": "A replica of the engine died."}})
        except BaseException:
            call.cancel()
            raise
        return httpx2.Response(status, headers={"content-type": "application/json"}, content=body)


async def _never_retry_without_credit(response: httpx2.Response) -> None:
    """The status is that of a busy server, which the `openai` package would wait for."""
    if response.status_code == 429 and OUT_OF_CREDIT.search((await response.aread()).decode(errors="replace")):
        response.headers["x-should-retry"] = "false"


def open_client(endpoint: Endpoint) -> openai.AsyncOpenAI:
    settings = endpoint.settings
    if endpoint.engine is None:
        http = openai.DefaultAsyncHttpxClient(event_hooks={"response": [_never_retry_without_credit]})
    else:
        http = openai.DefaultAsyncHttpxClient(transport=_EngineTransport(endpoint.engine), trust_env=False)
    return openai.AsyncOpenAI(
        base_url=settings.base_url or _ENGINE_URL,
        # Never None, or the package would send OPENAI_API_KEY to whatever server this is.
        api_key=endpoint.api_key or "none",
        timeout=openai.Timeout(settings.timeout, connect=10),
        max_retries=settings.retries,
        http_client=http,
    )
