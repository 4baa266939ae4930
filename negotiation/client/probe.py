"""Finding out, before any work, that a user's server answers and what it can do."""

import asyncio
import os
from dataclasses import replace

import openai

from negotiation.client.chat import ChatModel, Endpoint, open_client
from negotiation.config import ModelSettings
from negotiation.errors import UserError
from negotiation.protocols import Abilities, Request

_QUESTION = Request([{"role": "user", "content": "Answer with the letter A."}], seed=0, max_tokens=1, temperature=1.0)


async def probed(role: str, settings: ModelSettings) -> Endpoint:
    endpoint = Endpoint(role, settings, api_key=_api_key(role, settings))
    # A wrong address should be reported in seconds.
    impatient = replace(endpoint, settings=settings.model_copy(update={"retries": min(settings.retries, 2)}))
    async with open_client(impatient) as client:
        model = ChatModel(impatient, client, asyncio.Semaphore())
        await model.complete(_QUESTION)
        has_logprobs = settings.estimator != "votes" and await _gives_logprobs(model)
    if settings.estimator == "logprobs" and not has_logprobs:
        raise UserError(f"The server of models.{role} gives no log-probabilities. Set models.{role}.estimator=votes.")
    abilities = Abilities("logprobs" if has_logprobs else "votes", bool(settings.steer), settings.answer_tokens)
    return replace(endpoint, abilities=abilities)


async def _gives_logprobs(model: ChatModel) -> bool:
    try:
        return bool((await model.complete(replace(_QUESTION, logprobs=True))).first_token)
    except UserError as error:
        # Only a refusal of the request says that they are not offered. A busy server says nothing about it.
        if isinstance(error.__cause__, openai.APIStatusError) and error.__cause__.status_code in (400, 403, 422, 501):
            return False
        raise


def _api_key(role: str, settings: ModelSettings) -> str | None:
    if settings.api_key_env is None:
        return None
    if key := os.environ.get(settings.api_key_env, "").strip():
        return key
    # The value is not repeated: it may be the key itself, put there by mistake.
    raise UserError(f"models.{role}.api_key_env must be the name of an environment variable that is set.")
