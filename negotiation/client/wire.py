"""A request as the JSON of a chat completion, and the answer to it as a response."""

from typing import Any

import openai
from pydantic import BaseModel, Field, ValidationError

from negotiation.client.endpoint import Endpoint
from negotiation.errors import ItemStopped
from negotiation.protocols import Request, Response

SAMPLING, SCENARIO = "sampling", "scenario"
"""The extensions that a server may accept."""

_TOP_LOGPROBS = 20
# vLLM and llama.cpp fill in what a request leaves out from the model's own defaults. OpenAI refuses these fields.
_NEUTRAL_SAMPLING = {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}


def request_body(request: Request, endpoint: Endpoint) -> dict[str, Any]:
    settings = endpoint.settings
    body: dict[str, Any] = {"model": settings.name, "messages": list(request.messages), "seed": request.seed}
    if settings.reasoning_tokens is None:
        body |= {"max_tokens": request.max_tokens, "temperature": request.temperature, "top_p": 1.0}
        body |= _NEUTRAL_SAMPLING if SAMPLING in endpoint.extensions else {}
    else:
        body["max_completion_tokens"] = request.max_tokens + settings.reasoning_tokens
    if request.reply_start:
        body["messages"].append({"role": "assistant", "content": request.reply_start})
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    if request.choices:
        body["structured_outputs"] = {"choice": list(request.choices)}
    if request.n > 1:
        body["n"] = request.n
    if request.logprobs:
        body |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
    if request.scenario is not None and SCENARIO in endpoint.extensions:
        body["scenario"] = dict(request.scenario)
    return body


class _Alternative(BaseModel):
    token: str
    logprob: float | None


class _Position(BaseModel):
    top_logprobs: list[_Alternative] | None = None


class _Logprobs(BaseModel):
    content: list[_Position] | None = None


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None

    @property
    def filtered(self) -> bool:
        # Null content is also what a model leaves that has spent all its tokens on thinking.
        return self.finish_reason == "content_filter" or (
            self.message.content is None and self.finish_reason != "length"
        )


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


def read_response(content: bytes) -> Response:
    try:
        completion = _Completion.model_validate_json(content)
    except ValidationError as error:
        raise openai.OpenAIError("the answer is not a chat completion") from error
    passed = [choice for choice in completion.choices if not choice.filtered]
    if not passed:
        raise ItemStopped("content_filter")
    positions, usage = passed[0].logprobs and passed[0].logprobs.content, completion.usage or _Usage()
    alternatives = positions[0].top_logprobs or [] if positions else []
    return Response(
        tuple("" if choice.filtered else choice.message.content or "" for choice in completion.choices),
        # Likeliest last, so that it wins where two tokens decode to the same text.
        {each.token: each.logprob for each in reversed(alternatives) if each.logprob is not None},
        prompt_tokens=usage.prompt_tokens or 0,
        completion_tokens=usage.completion_tokens or 0,
    )
