"""A chat completion as JSON: the request that is sent, and the answer in any of the servers' many spellings.

The `openai` package's `ChatCompletion` would refuse most of these spellings, so only its innermost types are used.
"""

import re
from contextlib import suppress
from typing import Annotated, Any

import openai
from openai.types.chat.chat_completion_token_logprob import TopLogprob
from openai.types.completion_usage import CompletionTokensDetails
from pydantic import AliasPath, BaseModel, BeforeValidator, Field, OnErrorOmit, ValidationError

from negotiation.core.protocols import Request
from negotiation.language.utterances import closes_a_thought, opens_a_thought, without_control_tokens, without_reasoning
from negotiation.llm.client.endpoint import Endpoint, Thoughts

# vLLM and llama.cpp fill in what a request leaves out from the model's own defaults.
NEUTRAL_SAMPLING = {"top_p": 1.0, "top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}
# OpenAI's reasoning models answer a limit of a few tokens with an error, even when they do not reason.
_LEAST_COMPLETION_TOKENS = 16

_FILTERED = re.compile(r"content_filter|safety|refusal|prohibited|sensitive|guardrail|recitation|blocklist", re.I)
_CUT_OFF = re.compile(r"length|max_(?:output_)?tokens|context_window", re.I)
_FAILED = re.compile(r"error|abort|insufficient_system_resource", re.I)
_FIRST_POSITION = AliasPath("logprobs", "content", 0, "top_logprobs")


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
    """Applies a JSON merge patch: objects merge, and null removes."""
    patched = dict(fields)
    for name, change in changes.items():
        inner = patched.pop(name, None)
        if isinstance(change, dict):
            patched[name] = _patched(inner if isinstance(inner, dict) else {}, change)
        elif change is not None:
            patched[name] = change
    return patched


class _ContentPart(BaseModel):
    type: str = "text"
    text: str | None = None
    thought: bool = False

    @property
    def is_said(self) -> bool:
        return self.type in ("text", "output_text") and not self.thought


class _ChoiceMessage(BaseModel):
    content: str | list[_ContentPart] | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    act: Any = None


class CompletionChoice(BaseModel):
    message: _ChoiceMessage | None = None
    finish_reason: str | None = None
    # JSON has no minus infinity, so some servers give an impossible token a null.
    alternatives: list[OnErrorOmit[TopLogprob]] | None = Field(None, validation_alias=_FIRST_POSITION)
    error: Any = None

    @property
    def written(self) -> str:
        content = (self.message and self.message.content) or ""
        return content if isinstance(content, str) else "".join(part.text or "" for part in content if part.is_said)

    @property
    def thought_apart(self) -> bool:
        message = self.message or _ChoiceMessage()
        parts = message.content if isinstance(message.content, list) else []
        return bool(message.reasoning or message.reasoning_content) or not all(part.is_said for part in parts)

    @property
    def cut_off(self) -> bool:
        return bool(_CUT_OFF.search(self.finish_reason or ""))

    @property
    def filtered(self) -> bool:
        # Null content is also what a model leaves that has only thought.
        has_none = self.message is None or (self.message.content is None and self.message.act is None)
        return bool(_FILTERED.search(self.finish_reason or "")) or (
            has_none and not self.cut_off and not self.thought_apart
        )

    def text(self, thoughts: Thoughts) -> str:
        """The reply without any thought, even an unmarked one that began in the prompt and never ended."""
        written = self.written
        unmarked = not closes_a_thought(written) and not self.thought_apart
        if self.filtered or (unmarked and (thoughts == "opened" or (self.cut_off and thoughts != "none"))):
            return ""
        # A continued reply keeps the space that it starts with.
        return written if (said := without_reasoning(written)) == written.strip() else said

    @property
    def first_token(self) -> dict[str, float]:
        # Likeliest last, so that it wins where two tokens decode to the same text.
        return {each.token: each.logprob for each in reversed(self.alternatives or [])}


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: CompletionTokensDetails | None = None


class Completion(BaseModel):
    model: Annotated[str | None, BeforeValidator(lambda name: name if isinstance(name, str) else None)] = None
    choices: list[CompletionChoice] | None = None
    usage: _Usage | None = None
    error: Any = None

    @property
    def tokens(self) -> tuple[int, int] | None:
        """The numbers of tokens read and written, if given. Some servers count reasoning only in the total."""
        usage = self.usage or _Usage()
        read = usage.prompt_tokens or 0
        written = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - read)
        return (read, written) if read or written else None

    @property
    def thoughts(self) -> Thoughts:
        """What this answer shows of how the model thinks."""
        choice, usage = (self.choices or [CompletionChoice()])[0], self.usage or _Usage()
        if closes_a_thought(choice.written) and not opens_a_thought(choice.written):
            return "opened"
        counted = usage.completion_tokens_details and usage.completion_tokens_details.reasoning_tokens
        uncounted = self.tokens and usage.completion_tokens is not None and self.tokens[1] > usage.completion_tokens
        if counted or uncounted or choice.thought_apart or opens_a_thought(choice.written):
            return "marked"
        return "unknown" if choice.cut_off else "none"

    @property
    def hidden_error(self) -> dict[str, Any] | None:
        """The error in an answer with status 200. A router sends its status before the model has answered."""
        errors = [self.error]
        for choice in self.choices or ():
            failed = _FAILED.search(choice.finish_reason or "")
            errors += [choice.error, failed and f"The answer ended with {choice.finish_reason}."]
        return next((each if isinstance(each, dict) else {"message": str(each)} for each in errors if each), None)


def read_completion(content: bytes) -> Completion:
    with suppress(ValidationError):
        completion = Completion.model_validate_json(content)
        if completion.choices or completion.error:
            return completion
    raise openai.OpenAIError("the answer is not a chat completion")
