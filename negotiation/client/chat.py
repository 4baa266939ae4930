"""A model behind an OpenAI-compatible endpoint."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

import httpx2
import openai

from negotiation.client.endpoint import Endpoint, open_client
from negotiation.client.failures import explained
from negotiation.client.wire import read_response, request_body
from negotiation.protocols import Abilities, Models, Request, Response
from negotiation.seeds import derive_seed


class ChatModel:
    def __init__(self, endpoint: Endpoint, client: openai.AsyncOpenAI, slots: asyncio.Semaphore) -> None:
        self._endpoint, self._client, self._slots = endpoint, client, slots
        self._takes_n = True

    @property
    def abilities(self) -> Abilities:
        return self._endpoint.abilities

    async def complete(self, request: Request) -> Response:
        try:
            return await self._all_samples(request)
        except openai.OpenAIError as error:
            raise explained(error, self._endpoint.section, self._endpoint.settings, self._endpoint.api_key) from error

    async def _all_samples(self, request: Request) -> Response:
        """Some servers ignore `n` and some reject it. Ten votes must never become one."""
        try:
            first = await self._send(request if self._takes_n else replace(request, n=1))
        except (openai.BadRequestError, openai.UnprocessableEntityError):
            if request.n == 1:
                raise
            first = await self._send(replace(request, n=1))
            self._takes_n = False
        seeds = [derive_seed(request.seed, "sample", index) for index in range(len(first.texts), request.n)]
        if not seeds:
            return first
        parts = [first, *await asyncio.gather(*(self._send(replace(request, n=1, seed=seed)) for seed in seeds))]
        return Response(
            tuple(text for part in parts for text in part.texts),
            first.first_token,
            calls=len(parts),
            prompt_tokens=sum(part.prompt_tokens for part in parts),
            completion_tokens=sum(part.completion_tokens for part in parts),
        )

    async def _send(self, request: Request) -> Response:
        """One call, with the `openai` package's own retries and errors."""
        ledger, settings = self._endpoint.ledger, self._endpoint.settings
        body = request_body(request, self._endpoint)
        async with self._slots:
            if ledger:
                await ledger.admit()
            # Not `chat.completions.create`, which walks its type hints for every request.
            answer = await self._client.post("/chat/completions", body=body, cast_to=httpx2.Response)
            response = read_response(answer.content)
            if ledger:
                read, written = response.prompt_tokens, response.completion_tokens
                money = (read * (settings.input_price or 0) + written * (settings.output_price or 0)) / 1e6
                await ledger.charge(read + written, money)
        return response


def server_limits(endpoints: Mapping[str, Endpoint]) -> dict[str | None, int]:
    """How many requests each server may have at once: the lowest `concurrency` among the roles that use it."""
    limits: dict[str | None, int] = {}
    for endpoint in endpoints.values():
        settings = endpoint.settings
        limits[settings.base_url] = min(settings.concurrency, limits.get(settings.base_url, settings.concurrency))
    return limits


@asynccontextmanager
async def connect(endpoints: Mapping[str, Endpoint], worker: int = 0, workers: int = 1) -> AsyncIterator[Models]:
    """Models by role. Each of the `workers` takes its share of a server's limit, so the limit holds across them."""
    shares = {url: len(range(worker, limit, workers)) for url, limit in server_limits(endpoints).items()}
    slots = {url: asyncio.Semaphore(share) for url, share in shares.items()}
    async with AsyncExitStack() as clients:
        yield {
            role: ChatModel(
                endpoint, await clients.enter_async_context(open_client(endpoint)), slots[endpoint.settings.base_url]
            )
            for role, endpoint in endpoints.items()
        }
