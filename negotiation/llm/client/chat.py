"""Calling models through the `openai` package: what is sent and retried, what errors mean, and what calls cost."""

import asyncio
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import httpx2
import openai

from negotiation.core.errors import ItemStopped, ServerFault, UserError
from negotiation.core.protocols import AFFINITY, Abilities, Model, Models, Request, Response
from negotiation.core.seeds import derive_seed
from negotiation.llm.client.endpoint import Endpoint
from negotiation.llm.client.wire import Completion, read_completion, request_body

# The product's own engine has no address: it is given a name that no resolver knows.
_ENGINE_URL = "http://engine.invalid/v1"
_SECONDS_TO_CONNECT = 10
# Gemini sends no Retry-After. Its `RetryInfo` is in the body, which a router may quote as a string.
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")

_OUT_OF_CREDIT = re.compile(
    r"insufficient[ _](?:quota|credit|balance|funds)|credit balance|out of credit|API usage limits|spend_limit_reached",
    re.I,
)
_CONTEXT = re.compile(
    r"context[ _](?:length|size|window|limit)|maximum (?:model |prompt |input )?length|too many (?:input )?tokens"
    r"|(?:prompt|input|request) (?:is )?too (?:long|large)|token count.{0,40}exceeds|model token limit"
    r"|reduce the length of the messages|range of input length|`inputs` (?:tokens \+|must have less than)",
    re.I,
)
_FILTER = re.compile(
    r"content[ _](?:filter|policy|management)|moderation|flagged|guardrail|prohibited_content|data_?inspection", re.I
)
_WRONG_KEY = re.compile(r"api[ _]key (?:is )?(?:not valid|invalid|expired)|(?:invalid|incorrect)[ _]api[ _]key", re.I)
_NO_MODEL = re.compile(r"model_not_found|(?:invalid|unknown)[ _]model\b|not a valid model", re.I)
_NOT_FOR_REASONING = re.compile(
    r"(?=.*\b(?:max_tokens|temperature)\b).*(?:unsupported|not support|deprecated|only 1 is allowed)", re.I | re.S
)
_BY_WORDS = ((_OUT_OF_CREDIT, 402), (_CONTEXT, 400), (_FILTER, 400), (_WRONG_KEY, 401), (_NO_MODEL, 404))

Key = TypeVar("Key")

_has_stalled: ContextVar[bool] = ContextVar("has_stalled", default=False)


def status_of(error: Mapping[str, Any]) -> int:
    """The HTTP status for an error that came without one: its code, what its words mean, or else a passing fault."""
    if re.fullmatch(r"[45]\d\d", code := str(error.get("code"))):
        return int(code)
    return next((status for words, status in _BY_WORDS if words.search(str(error))), 502)


def is_refusal(error: BaseException | None) -> bool:
    """Whether the server refused the request itself, which a busy server or a spent account has not done."""
    return (
        isinstance(error, openai.APIStatusError)
        and error.status_code in (400, 403, 422, 501)
        and not _OUT_OF_CREDIT.search(error.response.text)
    )


def explained(error: openai.OpenAIError, endpoint: Endpoint) -> Exception:
    """What an error means once retries are spent: the end of one item, a passing fault, or the end of the job."""
    section, settings, api_key = endpoint.section, endpoint.settings, endpoint.api_key
    server = f"The server of {section} ({settings.base_url or 'the embedded engine'})"
    # The package's own text leaves out any answer that is not shaped as OpenAI's, such as Gemini's list.
    cause = f"{error.status_code} {error.response.text}" if isinstance(error, openai.APIStatusError) else str(error)
    # Some servers repeat the key that they refuse.
    detail = " ".join((cause.replace(api_key, "...") if api_key else cause).split())[:300]
    if isinstance(error, openai.APITimeoutError):
        return ServerFault(f"{server} did not answer in time. Check it, or raise {section}.timeout.")
    if isinstance(error, openai.APIConnectionError):
        return ServerFault(f"{server} cannot be reached. Check that it is running, and {section}.base_url.")
    if not isinstance(error, openai.APIStatusError):
        return ServerFault(f"{server} does not speak OpenAI's protocol: {detail}. A base_url usually ends in /v1.")
    status = error.status_code
    if status in (400, 413, 422) and _CONTEXT.search(cause):
        return ItemStopped("context_length")
    if status in (400, 403, 422) and _FILTER.search(cause):
        return ItemStopped("content_filter")
    if status == 402 and "retry-after" in error.response.headers:
        return ServerFault(f"{server} keeps asking to wait for credit. Lower {section}.concurrency. {detail}")
    if status == 402 or _OUT_OF_CREDIT.search(cause):
        return UserError(
            f"{server} says that the account has no credit left, or has reached its spend limit. "
            f"Add credit or raise the limit, and run again. {detail}"
        )
    if status in (400, 422) and _NOT_FOR_REASONING.match(cause):
        return UserError(f"{server} refuses a sampling field. Set {section}.reasoning_tokens, to 2000 say. {detail}")
    if status in (401, 403) or (status == 400 and _WRONG_KEY.search(cause)):
        return UserError(f"{server} wants another key. Name its variable in {section}.api_key_env. {detail}")
    if status == 404 or (status == 400 and _NO_MODEL.search(cause)):
        return UserError(f"{server} has no model {settings.name!r}, or the base_url lacks its /v1. {detail}")
    if status in (400, 422) and settings.extra_body:
        return ServerFault(f"{server} refuses the request. Check {section}.extra_body. {detail}")
    return ServerFault(f"{server} failed: {detail}")


class _EngineTransport(httpx2.AsyncBaseTransport):
    """Carries requests to a hosted engine over Ray, so that it needs no open port and every node reaches it."""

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
    """The HTTP client below the `openai` package's retries. It times, checks and classifies each attempt."""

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
        if response.status_code == 429 and _OUT_OF_CREDIT.search(response.text):
            response.headers["x-should-retry"] = "false"
        return response

    def _with_own_headers(self, request: httpx2.Request) -> httpx2.Request:
        """The request without the headers that were meant for another server.

        The package adds OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS for any server. They were given for
        one: that of OPENAI_BASE_URL, or else OpenAI's.
        """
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
