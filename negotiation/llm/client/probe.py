"""Finding out, before any work, that a user's server answers and what it can do."""

import asyncio
import math
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import openai

from negotiation.config import ModelSettings
from negotiation.core.dialogue import TALK
from negotiation.core.errors import ItemStopped, ServerFault, UserError
from negotiation.core.protocols import Abilities, Request
from negotiation.llm.client.cache import ReplyCache
from negotiation.llm.client.chat import EndpointModel, is_refusal, open_client
from negotiation.llm.client.endpoint import Endpoint
from negotiation.llm.client.wire import NEUTRAL_SAMPLING, Completion, CompletionChoice

MODEL_FIELDS = ("seed", *NEUTRAL_SAMPLING, "chat_template_kwargs")
AGENT_FIELDS = ("seed", "top_p", "scenario", "act")
SCENARIO_REQUIRED = "scenario_required"

_ANSWER = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}
_QUESTION = Request([{"role": "user", "content": "Answer with the letter A."}], 0, 16, 1.0, scenario={}, acts=[TALK])
_OPEN_QUESTION = Request([{"role": "user", "content": "Make up a sentence."}], 0, 12, temperature=1.0, n=4)
_TOKENS_TO_FINISH = 1000
_SECONDS_TO_LIST = 10


async def probed(
    section: str, settings: ModelSettings, fields: tuple[str, ...] = MODEL_FIELDS, cache: ReplyCache | None = None
) -> Endpoint:
    """The endpoint of a user's server, with what trial calls show of it. `fields` are sent wherever they are taken."""
    endpoint = Endpoint(section, settings, api_key=key_in(settings.api_key_env, section))
    async with open_client(endpoint) as client:
        probe = _Probe(endpoint, client)
        answer = await probe.find_fields(fields)
        serves = await probe.what_it_serves(answer)
        await probe.find_thoughts(answer)
        await probe.find_temperatures()
        if fields == MODEL_FIELDS:
            await probe.find_schema()
        has_logprobs = settings.estimator != "votes" and await probe.find_logprobs()
        if settings.estimator == "logprobs" and not has_logprobs:
            raise UserError(f"The server of {section} gives no log-probabilities. Set {section}.estimator=votes.")
        # An agent behind an address may well answer by rule, and is never asked to vote.
        repeats_itself = not has_logprobs and fields == MODEL_FIELDS and await probe.repeats_itself()
        if cache:
            named = [settings.base_url, settings.name, settings.extra_body, endpoint.api_key, serves]
            text, odds = await probe.signature()
            # Without either, one model could not be told from the next.
            cache = cache.of_model(named, text, odds) if text.strip() or odds else None
    abilities = Abilities("logprobs" if has_logprobs else "votes", settings.steered, settings.answer_tokens)
    return replace(probe.endpoint, abilities=abilities, repeats_itself=repeats_itself, serves=serves, cache=cache)


@dataclass
class _Probe:
    """Trial calls to one server. Each step adds what it finds to the endpoint's dialect.

    No step reads the words of a refusal, since every provider has its own.
    """

    endpoint: Endpoint
    client: openai.AsyncOpenAI

    async def find_fields(self, wanted: tuple[str, ...]) -> Completion:
        limits = ("max_completion_tokens",) if self.endpoint.settings.reasoning_tokens is not None else ()
        if answer := await self._takes(fields=frozenset({*limits, *wanted})):
            return answer
        self._note(fields=frozenset(limits))
        answer = await self._takes() or await self._without_reasoning()
        answer = answer or await self._ask(_QUESTION, fields=frozenset())
        for field in wanted:
            # Mistral has a name of its own for the seed.
            for name in (field, "random_seed") if field == "seed" else (field,):
                if taken := await self._takes(fields=self.endpoint.dialect.fields | {name}):
                    answer = taken
                    break
        return answer

    async def _without_reasoning(self) -> Completion | None:
        """Tries the effort `none`, at which GPT-5.1 and later sample as others do, though they refuse `max_tokens`."""
        settings = self.endpoint.settings
        if settings.thinks or settings.reasoning_tokens is not None:
            return None
        # A model that does reason still takes a temperature of 1.
        fields = frozenset({"max_completion_tokens", "reasoning_effort"})
        return await self._takes(replace(_QUESTION, temperature=0.5), fields=fields)

    async def what_it_serves(self, answer: Completion) -> dict[str, str]:
        """What is behind the model's name: vLLM's `root`, llama.cpp's file and size, or OpenAI's dated name."""
        name = self.endpoint.settings.name
        facts: dict[str, object] = {"answering as": answer.model != name and answer.model}
        # Many servers have no list, or one of another shape.
        with suppress(openai.OpenAIError, UserError, TimeoutError, AttributeError, TypeError, ValueError):
            async with asyncio.timeout(_SECONDS_TO_LIST):
                listed = (await self.client.with_options(max_retries=0).models.list()).data
            (own,) = [each.to_dict(warnings=False) for each in listed if each.id == name or len(listed) == 1]
            meta: Any = own.get("meta") or {}
            facts |= {"listed as": own["id"] != name and own["id"], "root": own.get("root"), "size": meta.get("size")}
        return {fact: str(value) for fact, value in facts.items() if value}

    async def find_thoughts(self, answer: Completion) -> None:
        self._note(reports_usage=answer.tokens is not None or not answer.choices)
        if answer.thoughts == "unknown":
            # Only its end can tell a thought that the template opened from a long answer.
            longer = await self._takes(replace(_QUESTION, max_tokens=_TOKENS_TO_FINISH))
            answer = longer if longer and longer.choices else answer
        self._note(thoughts=answer.thoughts)

    async def find_temperatures(self) -> None:
        if self.endpoint.settings.reasoning_tokens is None and not await self._takes(
            replace(_QUESTION, temperature=1.5)
        ):
            self._note(max_temperature=1.0)

    async def find_schema(self) -> None:
        """Tries a JSON schema, in a call of its own: it would hide from the other steps that the model thinks."""
        fields = self.endpoint.dialect.fields | {"response_format"}
        try:
            answer = await self._takes(replace(_QUESTION, schema=_ANSWER), fields=fields)
        except ServerFault as fault:
            # Some servers crash on a schema, and most roles can do without one.
            if getattr(fault.__cause__, "status_code", None) != 500:
                raise
            return
        if answer and self.endpoint.thoughts == "opened":
            self._note(schema_skips_thought=answer.thoughts == "none")

    async def find_logprobs(self) -> bool:
        if self.endpoint.thinks or self.endpoint.settings.reasoning_tokens is not None:
            return False
        for count in (20, 10, 5):
            if answer := await self._takes(replace(_QUESTION, max_tokens=1, logprobs=True), top_logprobs=count):
                return any(choice.first_token for choice in answer.choices or ())
        return False

    async def repeats_itself(self) -> bool:
        try:
            texts = (await self._model().complete(_OPEN_QUESTION)).texts
        except ItemStopped:
            return False
        return len(set(texts)) == 1

    async def signature(self) -> tuple[str, dict[str, float]]:
        """The model's likeliest answer to an open question, and its first token's odds if the server gives them."""
        request = replace(_OPEN_QUESTION, n=1, temperature=0.0)
        answer = await self._takes(replace(request, logprobs=True)) if not self.endpoint.thinks else None
        (choice, *_) = (answer or await self._takes(request) or Completion()).choices or [CompletionChoice()]
        return choice.written, {token: math.exp(each) for token, each in choice.first_token.items()}

    def _with(self, **traits: Any) -> Endpoint:
        return replace(self.endpoint, dialect=replace(self.endpoint.dialect, **traits))

    def _note(self, **found: Any) -> None:
        self.endpoint = self._with(**found)

    def _model(self, **tried: Any) -> EndpointModel:
        return EndpointModel(self._with(**tried), self.client, asyncio.Semaphore())

    async def _ask(self, request: Request, **tried: Any) -> Completion:
        """Sends a request under a `tried` change of dialect, and keeps that change if the server takes it."""
        try:
            answer = await self._model(**tried).send(request)
        except ItemStopped:
            # It answered, though with no text.
            answer = Completion()
        except UserError as error:
            # One of the product's own agents, which took the fields and has no scenario until it is sent one.
            if getattr(error.__cause__, "code", None) != SCENARIO_REQUIRED:
                raise
            answer = Completion()
        self._note(**tried)
        return answer

    async def _takes(self, request: Request = _QUESTION, **tried: Any) -> Completion | None:
        try:
            return await self._ask(request, **tried)
        except UserError as error:
            if is_refusal(error.__cause__):
                return None
            raise


def key_in(variable: str | None, section: str, setting: str = "api_key_env") -> str | None:
    if variable is None:
        return None
    if key := os.environ.get(variable, "").strip():
        return key
    # The value is not repeated: it may be the key itself, put there by mistake.
    raise UserError(f"{section}.{setting} must be the name of an environment variable that is set.")
