"""One chat completion in tokens: what an engine is to read, and the answer that its samples make."""

import time
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from negotiation.llm.engines.chat_format import ChatFormat, TemplateRefusal
from negotiation.llm.engines.schema import ApiError, ChatRequest

# Some tokenizers add or drop a space at the start of a text, so a reply is converted behind the end of its prompt.
_CONTEXT_TOKENS = 4
# JSON has no infinity; this is what OpenAI and vLLM send in its place.
_LOWEST_LOGPROB = -9999.0


@dataclass(frozen=True)
class Drawn:
    """One generated token, its log-probability, and the likeliest tokens at its position with theirs."""

    token: int
    logprob: float = 0.0
    alternatives: Sequence[tuple[int, float]] = ()


class Exchange:
    def __init__(self, chat_format: ChatFormat, request: ChatRequest, declared_ends: Collection[int] = ()) -> None:
        self._format, self._request = chat_format, request
        # A reply that is continued has had its thought, and one that is a choice has no room for one.
        self._thinks = request.thinking and not (request.continue_final_message or request.structured_outputs)
        self.prompt = self._rendered()
        self.end_tokens = chat_format.end_tokens(self._thinks) | frozenset(declared_ends)
        self.stop = [*request.stop, *chat_format.end_texts(self._thinks)]
        self.codec = ReplyCodec(chat_format.tokenizer, self.prompt)

    def _rendered(self) -> list[int]:
        request, chat = self._request, [message.for_template() for message in self._request.messages]
        try:
            if request.continue_final_message:
                tokens = self._format.prompt(chat[:-1], request.thinking, start=chat[-1]["content"])
            elif not request.add_generation_prompt:
                tokens = self._format.transcript(chat, request.thinking)
            else:
                tokens = self._format.prompt(
                    chat, request.thinking, "" if request.thinking and not self._thinks else None
                )
        except TemplateRefusal as error:
            raise ApiError(
                400, f"The model's chat template refuses these messages: {error}", param="messages"
            ) from error
        if not tokens:
            raise ApiError(400, "The messages make an empty prompt.", param="messages")
        return tokens

    def token_limit(self, context: int) -> int:
        asked = self._request.max_completion_tokens or self._request.max_tokens
        if len(self.prompt) + (asked or 1) > context:
            message = (
                f"This model's maximum context length is {context} tokens, but the request has "
                f"{len(self.prompt)} in its messages and needs {asked or 1} for the completion."
            )
            raise ApiError(400, message, "context_length_exceeded", "messages")
        return asked or context - len(self.prompt)

    def has_stopped(self, tokens: Sequence[int]) -> bool:
        text = self.codec.decode(tokens)
        return any(stop in text for stop in self.stop)

    def answer(self, samples: Sequence[tuple[Sequence[Drawn], str | None]], cached_tokens: int) -> dict[str, Any]:
        """The chat completion that holds these samples, each given as its tokens and its finish reason."""
        written = sum(len(drawn) for drawn, _ in samples)
        return {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": self._request.model,
            "choices": [self._choice(index, *sample) for index, sample in enumerate(samples)],
            "usage": {
                "prompt_tokens": len(self.prompt),
                "completion_tokens": written,
                "total_tokens": len(self.prompt) + written,
                "prompt_tokens_details": {"cached_tokens": cached_tokens},
            },
        }

    def _choice(self, index: int, drawn: Sequence[Drawn], finish_reason: str | None) -> dict[str, Any]:
        text = self.codec.decode([each.token for each in drawn if each.token not in self.end_tokens])
        end = min((text.index(stop) for stop in self.stop if stop in text), default=len(text))
        return {
            "index": index,
            "message": {"role": "assistant", "content": self._format.said(text[:end], self._thinks)},
            "finish_reason": finish_reason,
            "logprobs": {"content": list(map(self._position, drawn))} if self._request.logprobs else None,
        }

    def _position(self, drawn: Drawn) -> dict[str, Any]:
        likeliest = [self._described(*each) for each in drawn.alternatives]
        return self._described(drawn.token, drawn.logprob) | {"top_logprobs": likeliest}

    def _described(self, token: int, logprob: float) -> dict[str, Any]:
        text = self.codec.decode([token])
        return {"token": text, "logprob": max(logprob, _LOWEST_LOGPROB), "bytes": list(text.encode())}


class ReplyCodec:
    """Converts between the text and the tokens of what follows one prompt, special tokens included."""

    def __init__(self, tokenizer: Any, prompt: Sequence[int]) -> None:
        self._tokenizer = tokenizer
        self._context = list(prompt[-_CONTEXT_TOKENS:])
        self._context_text = self._decode(self._context)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        start = self._encode(self._context_text)
        joined = [self._encode(self._context_text + text) for text in texts]
        return [
            tokens[len(start) :] if tokens[: len(start)] == start else self._encode(text)
            for text, tokens in zip(texts, joined, strict=True)
        ]

    def decode(self, tokens: Sequence[int]) -> str:
        return self._decode([*self._context, *tokens])[len(self._context_text) :]

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False, clean_up_tokenization_spaces=False))
