"""The `openai` client for an endpoint: what it may send, how long it waits, and what it tries again."""

import asyncio
import json
import os
import re
from contextvars import ContextVar
from typing import Any

import httpx2
import openai

from negotiation.core.affinity import AFFINITY
from negotiation.core.errors import UserError
from negotiation.llm.client.answers import read_completion
from negotiation.llm.client.endpoint import Endpoint
from negotiation.llm.client.failures import OUT_OF_CREDIT, status_of

# The product's own engine has no address: a name that no resolver knows stands in for one.
_ENGINE_URL = "http://engine.invalid/v1"
_SECONDS_TO_CONNECT = 10
# Gemini sends no Retry-After. Its `RetryInfo` is in the body, which a router may quote as a string.
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")

_has_stalled: ContextVar[bool] = ContextVar("has_stalled", default=False)


class _EngineTransport(httpx2.AsyncBaseTransport):
    """Ray carries the request, so the engine needs no open port, and a node that joins later reaches it too."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        from ray.exceptions import OutOfMemoryError, RayActorError

        call = self._handle.options(session_id=AFFINITY.get()).answer.remote(await request.aread())
        try:
            status, body = await call
        except RayActorError:
            status, body = 503, json.dumps({"error": {"message": "A replica of the engine died."}})
        except OutOfMemoryError:
            status, body = 503, json.dumps({"error": {"message": "The engine's node ran out of memory."}})
        except BaseException:
            call.cancel()
            raise
        return httpx2.Response(status, headers={"content-type": "application/json"}, content=body)


class _Http(openai.DefaultAsyncHttpxClient):
    """Every attempt passes through here, below the `openai` package's retries."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        engine: dict[str, Any] = {"transport": _EngineTransport(endpoint.engine), "trust_env": False}
        super().__init__(
            event_hooks={"request": [self._stay_on_its_host]}, **({} if endpoint.engine is None else engine)
        )

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.headers.get("x-stainless-retry-count") == "0":
            _has_stalled.set(False)
        try:
            # Not a timeout on each read: some servers send blanks for as long as they make a caller wait.
            async with asyncio.timeout(self._endpoint.settings.seconds_to_answer):
                options["stream"] = False
                response = await super().send(self._with_own_headers(request), **options)
        except TimeoutError:
            if _has_stalled.get():
                raise openai.APITimeoutError(request) from None
            _has_stalled.set(True)
            raise httpx2.ReadTimeout("The call stalled.", request=request) from None
        if response.is_success and request.method == "POST":
            completion = response.extensions["completion"] = read_completion(response.content)
            if error := completion.hidden_error:
                await self._endpoint.charge(*(completion.tokens or (0, 0)))
                waits = {name: value for name, value in response.headers.items() if name.startswith("retry-after")}
                response = httpx2.Response(status_of(error), headers=waits, json={"error": error}, request=request)
        if response.is_error and (delay := _RETRY_DELAY.search(response.text)):
            response.headers.setdefault("retry-after", delay[1])
        if response.status_code == 402 and "retry-after" in response.headers:
            response.headers["x-should-retry"] = "true"
        # The status is that of a busy server, which the package would wait for.
        if response.status_code == 429 and OUT_OF_CREDIT.search(response.text):
            response.headers["x-should-retry"] = "false"
        return response

    def _with_own_headers(self, request: httpx2.Request) -> httpx2.Request:
        """The package adds OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS for any server. They were given
        for one: that of OPENAI_BASE_URL, or else OpenAI's."""
        meant = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1").rstrip("/")
        own = {"accept": "application/json", "content-type": "application/json"}
        own["authorization"] = f"Bearer {self._endpoint.api_key or 'none'}"
        return self.build_request(
            request.method,
            request.url,
            content=request.content,
            headers=dict(request.headers) | own if self._endpoint.settings.base_url == meant else own,
            extensions=request.extensions,
        )

    async def _stay_on_its_host(self, request: httpx2.Request) -> None:
        if request.url.host != httpx2.URL(self._endpoint.settings.base_url or _ENGINE_URL).host:
            section = self._endpoint.section
            raise UserError(
                f"The server of {section} redirects to {request.url.host}. "
                f"If you trust it, set it as {section}.base_url."
            )


def open_client(endpoint: Endpoint) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(
        base_url=endpoint.settings.base_url or _ENGINE_URL,
        # Never None, or the package would read OPENAI_API_KEY.
        api_key=endpoint.api_key or "none",
        timeout=openai.Timeout(None, connect=_SECONDS_TO_CONNECT),
        max_retries=endpoint.settings.retries,
        http_client=_Http(endpoint),
    )
