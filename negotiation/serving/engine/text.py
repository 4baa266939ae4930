"""Between messages and token ids."""

from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError

from negotiation.serving.schema import ApiError, ChatRequest

# Some tokenizers add or drop a space at the start of a text, so a reply is converted behind the end of its prompt.
_CONTEXT_TOKENS = 4


def render_prompt(tokenizer: Any, request: ChatRequest) -> list[int]:
    try:
        tokens: list[int] = tokenizer.apply_chat_template(
            [message.for_template() for message in request.messages],
            add_generation_prompt=request.add_generation_prompt,
            continue_final_message=request.continue_final_message,
            return_dict=False,
        )
    except (TemplateError, ValueError) as error:
        raise ApiError(400, f"The model's chat template refuses these messages: {error}", param="messages") from error
    if not tokens:
        raise ApiError(400, "The messages make an empty prompt.", param="messages")
    return tokens


class ReplyCodec:
    """Text and tokens of what follows one prompt."""

    def __init__(self, tokenizer: Any, prompt: Sequence[int]) -> None:
        self._tokenizer = tokenizer
        self._context = list(prompt[-_CONTEXT_TOKENS:])

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        context = self._decode(self._context, special=True)
        start = self._encode(context)
        joined = [self._encode(context + text) for text in texts]
        return [
            tokens[len(start) :] if tokens[: len(start)] == start else self._encode(text)
            for text, tokens in zip(texts, joined, strict=True)
        ]

    def decode(self, tokens: Sequence[int], special: bool = False) -> str:
        return self._decode([*self._context, *tokens], special)[len(self._decode(self._context, special)) :]

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _decode(self, tokens: list[int], special: bool) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=not special, clean_up_tokenization_spaces=False))
