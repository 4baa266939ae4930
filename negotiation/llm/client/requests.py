"""A request as the JSON of a chat completion."""

from typing import Any

from negotiation.core.protocols import Request
from negotiation.language.markup import without_control_tokens
from negotiation.llm.client.endpoint import Endpoint

# vLLM and llama.cpp fill in what a request leaves out from the model's own defaults.
NEUTRAL_SAMPLING = {"top_p": 1.0, "top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}
# OpenAI's reasoning models answer a limit of a few tokens with an error, even when they do not reason.
_LEAST_COMPLETION_TOKENS = 16


def request_body(request: Request, endpoint: Endpoint) -> dict[str, Any]:
    settings, dialect = endpoint.settings, endpoint.dialect
    # The product's own engines keep text as text. A server tokenises the whole rendered chat.
    as_text = without_control_tokens if settings.base_url else str
    messages: list[dict[str, Any]] = [
        {"role": each["role"], "content": as_text(each["content"])} for each in request.messages
    ]
    for place, (message, act) in enumerate(
        zip(messages, request.acts if "act" in dialect.fields else (), strict=False)
    ):
        message |= {"opening": True} if place < request.opening and message["role"] != "system" else {}
        message |= {"act": {"kind": act.kind, "terms": dict(act.terms)}} if act else {}
    body: dict[str, Any] = {"model": settings.name, "messages": messages}
    optional: dict[str, Any] = {"seed": request.seed, "random_seed": request.seed}
    optional["chat_template_kwargs"] = {"enable_thinking": settings.thinks}
    limit = "max_tokens"
    if settings.reasoning_tokens is None:
        highest = dialect.max_temperature
        body["temperature"] = request.temperature if highest is None else min(request.temperature, highest)
        optional |= NEUTRAL_SAMPLING
    elif "max_completion_tokens" in dialect.fields:
        limit = "max_completion_tokens"
    tokens = request.max_tokens + endpoint.thinking_tokens
    if "reasoning_effort" in dialect.fields:
        body |= {"reasoning_effort": "none", "max_completion_tokens": max(tokens, _LEAST_COMPLETION_TOKENS)}
    else:
        body[limit] = tokens
    if request.scenario is not None:
        optional["scenario"] = dict(request.scenario)
    if request.schema is not None:
        described = {"name": "act", "strict": True, "schema": request.schema}
        optional["response_format"] = {"type": "json_schema", "json_schema": described}
    body |= {name: value for name, value in optional.items() if name in dialect.fields}
    if request.reply_start:
        messages.append({"role": "assistant", "content": request.reply_start})
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    if request.choices:
        body["structured_outputs"] = {"choice": list(request.choices)}
    if request.n > 1:
        body["n"] = request.n
    if request.logprobs:
        body |= {"logprobs": True, "top_logprobs": dialect.top_logprobs}
    return _patched(body, settings.extra_body)


def _patched(fields: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A JSON merge patch: objects merge, and null removes."""
    patched = dict(fields)
    for name, change in changes.items():
        inner = patched.pop(name, None)
        if isinstance(change, dict):
            patched[name] = _patched(inner if isinstance(inner, dict) else {}, change)
        elif change is not None:
            patched[name] = change
    return patched
