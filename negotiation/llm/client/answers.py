"""What a server sends back with status 200: a chat completion in one of many spellings, or an error after all.

The `openai` package's `ChatCompletion` would refuse most of these spellings, so only its innermost types are used.
"""

import re
from contextlib import suppress
from typing import Annotated, Any

import openai
from openai.types.chat.chat_completion_token_logprob import TopLogprob
from openai.types.completion_usage import CompletionTokensDetails
from pydantic import AliasPath, BaseModel, BeforeValidator, Field, OnErrorOmit, ValidationError

from negotiation.language.markup import closes_a_thought, opens_a_thought, without_reasoning
from negotiation.llm.client.dialect import Thoughts

_FILTERED = re.compile(r"content_filter|safety|refusal|prohibited|sensitive|guardrail|recitation|blocklist", re.I)
_CUT_OFF = re.compile(r"length|max_(?:output_)?tokens|context_window", re.I)
_FAILED = re.compile(r"error|abort|insufficient_system_resource", re.I)
_FIRST_POSITION = AliasPath("logprobs", "content", 0, "top_logprobs")


class _Part(BaseModel):
    type: str = "text"
    text: str | None = None
    thought: bool = False

    @property
    def is_said(self) -> bool:
        return self.type in ("text", "output_text") and not self.thought


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    act: Any = None


class Choice(BaseModel):
    message: _Message | None = None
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
        message = self.message or _Message()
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
        """Without any thought, even one that has no mark because it began in the prompt and never ended."""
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
    choices: list[Choice] | None = None
    usage: _Usage | None = None
    error: Any = None

    @property
    def tokens(self) -> tuple[int, int] | None:
        """Read and written. Some servers count reasoning only in the total."""
        usage = self.usage or _Usage()
        read = usage.prompt_tokens or 0
        written = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - read)
        return (read, written) if read or written else None

    @property
    def thoughts(self) -> Thoughts:
        """What this answer shows of how the model thinks."""
        choice, usage = (self.choices or [Choice()])[0], self.usage or _Usage()
        if closes_a_thought(choice.written) and not opens_a_thought(choice.written):
            return "opened"
        counted = usage.completion_tokens_details and usage.completion_tokens_details.reasoning_tokens
        uncounted = self.tokens and usage.completion_tokens is not None and self.tokens[1] > usage.completion_tokens
        if counted or uncounted or choice.thought_apart or opens_a_thought(choice.written):
            return "marked"
        return "unknown" if choice.cut_off else "none"

    @property
    def hidden_error(self) -> dict[str, Any] | None:
        """A router sends its status before the model has answered, and a later error in the body."""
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
