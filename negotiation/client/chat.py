"""A model behind an OpenAI-compatible endpoint."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import openai
from openai.types.chat import ChatCompletion

from negotiation.client.failures import explained
from negotiation.config import ModelSettings
from negotiation.errors import ItemStopped
from negotiation.protocols import Abilities, Models, Request, Response
from negotiation.seeds import derive_seed

_TOP_LOGPROBS = 20


@dataclass(frozen=True)
class Endpoint:
    """Where a role's model is. `role` is the name of its settings; `embedded` marks the product's own server."""

    role: str
    settings: ModelSettings
    abilities: Abilities = field(default_factory=Abilities)
    embedded: bool = False
    api_key: str | None = field(default=None, repr=False)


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
            raise explained(error, self._endpoint.role, self._endpoint.settings, self._endpoint.api_key) from error

    async def _all_samples(self, request: Request) -> Response:
        """Some servers ignore `n` and some reject it. Ten votes must never become one."""
        try:
            first = await self.send(request if self._takes_n else replace(request, n=1))
        except (openai.BadRequestError, openai.UnprocessableEntityError):
            if request.n == 1:
                raise
            first = await self.send(replace(request, n=1))
            self._takes_n = False
        seeds = [derive_seed(request.seed, "sample", index) for index in range(len(first.texts), request.n)]
        parts = [first, *await asyncio.gather(*(self.send(replace(request, n=1, seed=seed)) for seed in seeds))]
        return Response(
            tuple(text for part in parts for text in part.texts),
            first.first_token,
            calls=len(parts),
            prompt_tokens=sum(part.prompt_tokens for part in parts),
            completion_tokens=sum(part.completion_tokens for part in parts),
        )

    async def send(self, request: Request) -> Response:
        """One call, with the `openai` package's own retries and errors."""
        async with self._slots:
            completion = await self._client.chat.completions.create(**self._arguments(request))
        if not isinstance(completion, ChatCompletion) or not completion.choices:
            raise openai.OpenAIError("the answer is not a chat completion")
        choices = [choice for choice in completion.choices if choice.finish_reason != "content_filter"]
        if not choices:
            raise ItemStopped("content_filter")
        tokens = choices[0].logprobs.content if choices[0].logprobs else None
        usage = completion.usage
        return Response(
            tuple(choice.message.content or "" for choice in completion.choices),
            # Likeliest last, so that it wins where two tokens decode to the same text.
            {top.token: top.logprob for top in reversed(tokens[0].top_logprobs or [])} if tokens else {},
            prompt_tokens=usage.prompt_tokens if usage else 0,
            completion_tokens=usage.completion_tokens if usage else 0,
        )

    def _arguments(self, request: Request) -> dict[str, Any]:
        messages = list(request.messages)
        extras: dict[str, Any] = {}
        if request.reply_start:
            messages.append({"role": "assistant", "content": request.reply_start})
            extras |= {"continue_final_message": True, "add_generation_prompt": False}
        if request.choices:
            extras["structured_outputs"] = {"choice": list(request.choices)}
        # top_p is sent too: vLLM fills in what is missing from the model's generation config.
        arguments: dict[str, Any] = {
            "model": self._endpoint.settings.name,
            "messages": messages,
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "top_p": 1.0,
            "seed": request.seed,
            "extra_body": extras,
        }
        if request.n > 1:
            arguments["n"] = request.n
        if request.logprobs:
            arguments |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
        return arguments


def server_limits(endpoints: Mapping[str, Endpoint]) -> dict[str | None, int]:
    """How many requests each server may have at once: the lowest `concurrency` among the roles that use it."""
    limits: dict[str | None, int] = {}
    for endpoint in endpoints.values():
        settings = endpoint.settings
        limits[settings.base_url] = min(settings.concurrency, limits.get(settings.base_url, settings.concurrency))
    return limits


def open_client(endpoint: Endpoint) -> openai.AsyncOpenAI:
    settings = endpoint.settings
    return openai.AsyncOpenAI(
        base_url=settings.base_url,
        # Never None, or the package would send OPENAI_API_KEY to whatever server this is.
        api_key=endpoint.api_key or "none",
        timeout=openai.Timeout(settings.timeout, connect=10),
        max_retries=settings.retries,
        http_client=openai.DefaultAsyncHttpxClient(trust_env=not endpoint.embedded),
    )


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
