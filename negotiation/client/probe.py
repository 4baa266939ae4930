"""Finding out, before any work, that a user's server answers and what it can do."""

import asyncio
import os
from dataclasses import replace

import openai

from negotiation.client.chat import ChatModel
from negotiation.client.endpoint import Endpoint, open_client
from negotiation.client.wire import SAMPLING
from negotiation.config import ModelSettings
from negotiation.errors import ItemStopped, UserError
from negotiation.protocols import Abilities, Request, Response

_QUESTION = Request([{"role": "user", "content": "Answer with the letter A."}], 0, 1, temperature=1.0, scenario={})
_OPEN_QUESTION = Request([{"role": "user", "content": "Make up a sentence."}], 0, 12, temperature=1.0, n=4)


async def probed(section: str, settings: ModelSettings, extension: str = SAMPLING) -> Endpoint:
    endpoint = Endpoint(section, settings, api_key=key_in(settings.api_key_env, section))
    await _ask(endpoint, _QUESTION)
    extended = replace(endpoint, extensions=frozenset({extension}))
    endpoint = extended if await _unless_refused(extended, _QUESTION) else endpoint
    has_logprobs = False
    # A reasoning model's first token is a thought, and no answer.
    if settings.estimator != "votes" and settings.reasoning_tokens is None:
        response = await _unless_refused(endpoint, replace(_QUESTION, logprobs=True))
        has_logprobs = bool(response and response.first_token)
    if settings.estimator == "logprobs" and not has_logprobs:
        raise UserError(f"The server of {section} gives no log-probabilities. Set {section}.estimator=votes.")
    abilities = Abilities("logprobs" if has_logprobs else "votes", bool(settings.steer), settings.answer_tokens)
    # An agent behind an address may well answer by rule, and is never asked to vote.
    votes = not has_logprobs and extension == SAMPLING
    samples = set((await _ask(endpoint, _OPEN_QUESTION)).texts) if votes else set()
    return replace(endpoint, abilities=abilities, repeats_itself=len(samples) == 1)


async def _ask(endpoint: Endpoint, request: Request) -> Response:
    async with open_client(endpoint) as client:
        try:
            return await ChatModel(endpoint, client, asyncio.Semaphore()).complete(request)
        except ItemStopped:
            # It answered, though with no text.
            return Response(("",))


async def _unless_refused(endpoint: Endpoint, request: Request) -> Response | None:
    try:
        return await _ask(endpoint, request)
    except UserError as error:
        # Only a refusal of the request says that a field is not offered. A busy server says nothing about it.
        if isinstance(error.__cause__, openai.APIStatusError) and error.__cause__.status_code in (400, 403, 422, 501):
            return None
        raise


def key_in(variable: str | None, section: str) -> str | None:
    if variable is None:
        return None
    if key := os.environ.get(variable, "").strip():
        return key
    # The value is not repeated: it may be the key itself, put there by mistake.
    raise UserError(f"{section}.api_key_env must be the name of an environment variable that is set.")
