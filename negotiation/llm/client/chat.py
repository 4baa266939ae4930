"""The models behind OpenAI-compatible endpoints, and a meter of the calls and tokens that they take."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import httpx2
import openai

from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Abilities, Model, Models, Request, Response
from negotiation.core.seeds import derive_seed
from negotiation.llm.client.connection import explained, is_refusal, open_client
from negotiation.llm.client.endpoint import Endpoint
from negotiation.llm.client.wire import Completion, read_completion, request_body

Key = TypeVar("Key")


class Filtered(ItemStopped):
    """A content filter held back the whole of an answer that was paid for."""

    def __init__(self, response: Response) -> None:
        super().__init__("content_filter")
        self.response = response


class _Cached(Completion):
    """A completion that came from the reply cache."""


class EndpointModel:
    def __init__(self, endpoint: Endpoint, client: openai.AsyncOpenAI, slots: asyncio.Semaphore) -> None:
        self._endpoint, self._client, self._slots = endpoint, client, slots
        self._takes_n = True

    @property
    def abilities(self) -> Abilities:
        return self._endpoint.abilities

    async def complete(self, request: Request) -> Response:
        parts = await self._all_samples(request)
        choices = [choice for part in parts for choice in part.choices or ()]
        passed = [choice for choice in choices if not choice.filtered]
        tokens = [part.tokens or (0, 0) for part in parts]
        # A reply that is continued has had its thought.
        unthinking = request.reply_start or (request.schema and self._endpoint.dialect.schema_skips_thought)
        thoughts = "none" if unthinking else self._endpoint.thoughts
        response = Response(
            tuple(choice.text(thoughts) for choice in choices),
            passed[0].first_token if passed else {},
            calls=len(parts),
            cached=sum(isinstance(part, _Cached) for part in parts),
            prompt_tokens=sum(read for read, _ in tokens),
            completion_tokens=sum(written for _, written in tokens),
            cut_off=frozenset(place for place, choice in enumerate(choices) if choice.cut_off),
            act=passed[0].message.act if passed and passed[0].message else None,
        )
        if not passed:
            raise Filtered(response)
        return response

    async def _all_samples(self, request: Request) -> list[Completion]:
        """Completions that hold `request.n` samples in all, even from a server that ignores or rejects `n`."""
        try:
            first = await self.send(request if self._takes_n else replace(request, n=1))
        except UserError as error:
            if request.n == 1 or not is_refusal(error.__cause__):
                raise
            first = await self.send(replace(request, n=1))
            self._takes_n = False
        seeds = [derive_seed(request.seed, "sample", index) for index in range(len(first.choices or ()), request.n)]
        return [first, *await asyncio.gather(*(self.send(replace(request, n=1, seed=seed)) for seed in seeds))]

    async def send(self, request: Request) -> Completion:
        """Makes one call, with the `openai` package's own retries, unless the cache has its answer."""
        endpoint, body = self._endpoint, request_body(request, self._endpoint)
        # With the seed, also where the server takes none: samples must not all become the first.
        if endpoint.cache and (kept := endpoint.cache.get([body, request.seed])):
            return _Cached.model_construct(**dict(read_completion(kept)))
        async with self._slots:
            if endpoint.ledger:
                await endpoint.ledger.admit()
            try:
                # Not `chat.completions.create`, which walks its type hints for every request.
                answer = await self._client.post("/chat/completions", body=body, cast_to=httpx2.Response)
            except openai.OpenAIError as error:
                raise explained(error, endpoint) from error
            completion: Completion = answer.extensions["completion"]
            # Without a count, the most that it can have taken: no token is shorter than a byte.
            most = len(answer.request.content), request.n * (request.max_tokens + endpoint.thinking_tokens)
            await endpoint.charge(*(completion.tokens or most))
        if endpoint.cache and any(not choice.filtered for choice in completion.choices or ()):
            endpoint.cache.put([body, request.seed], answer.content)
        return completion


def server_limits(endpoints: Mapping[Any, Endpoint]) -> dict[str | None, int]:
    """How many requests each server may have at once: the lowest `concurrency` among the roles that use it."""
    limits: dict[str | None, int] = {}
    for endpoint in endpoints.values():
        settings = endpoint.settings
        limits[settings.base_url] = min(settings.concurrency, limits.get(settings.base_url, settings.concurrency))
    return limits


@asynccontextmanager
async def connect(
    endpoints: Mapping[Key, Endpoint], worker: int = 0, workers: int = 1
) -> AsyncIterator[Mapping[Key, Model]]:
    """Opens a model for each role. Each of the `workers` takes its share of a server's limit, so the limit holds."""
    shares = {url: len(range(worker, limit, workers)) for url, limit in server_limits(endpoints).items()}
    slots = {url: asyncio.Semaphore(share) for url, share in shares.items()}
    async with AsyncExitStack() as clients:
        yield {
            role: EndpointModel(
                endpoint, await clients.enter_async_context(open_client(endpoint)), slots[endpoint.settings.base_url]
            )
            for role, endpoint in endpoints.items()
        }


class Meter:
    """Counts calls and tokens by role. Use `models` in place of the originals; `usage` then holds what they cost."""

    def __init__(self, models: Models) -> None:
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.models: Models = {role: _Metered(model, self._counts[role]) for role, model in models.items()}

    @property
    def usage(self) -> dict[str, dict[str, int]]:
        return {role: dict(counts) for role, counts in self._counts.items() if counts}


@dataclass(frozen=True)
class _Metered:
    model: Model
    counts: Counter[str]

    @property
    def abilities(self) -> Abilities:
        return self.model.abilities

    async def complete(self, request: Request) -> Response:
        try:
            return self._counted(await self.model.complete(request))
        except Filtered as filtered:
            self._counted(filtered.response)
            raise

    def _counted(self, response: Response) -> Response:
        self.counts.update(
            calls=response.calls, prompt_tokens=response.prompt_tokens, completion_tokens=response.completion_tokens
        )
        self.counts.update({"cached": response.cached} if response.cached else {})
        return response
