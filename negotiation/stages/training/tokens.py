"""Chats as the training workers are given them, and their tokens as the server would read them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from negotiation.core.errors import UserError
from negotiation.language.answers import LETTERS
from negotiation.llm.engines.chat_format import ChatFormat, TemplateRefusal

Tokens = tuple[int, ...]
Chat = tuple[tuple[str, str], ...]
"""Messages as (role, content), so that chats can be sorted and used as keys."""


def as_chat(messages: Iterable[Mapping[str, str]]) -> Chat:
    return tuple((message["role"], message["content"]) for message in messages)


@dataclass(frozen=True)
class TokenExample:
    """A prompt and its reply, in tokens. `truncated` says that earlier turns were dropped to fit."""

    prompt: Tokens
    reply: Tokens
    truncated: bool = False


FILLER = TokenExample((0, 0), (0,))
"""What a worker with nothing left to read runs, and gives no weight: ZeRO needs every worker in every pass."""


def encode(
    chat_format: ChatFormat, prompt: Chat, replies: Sequence[Chat], max_length: int, thinking: bool = False
) -> list[TokenExample]:
    """An example for each reply. They share one prompt, cut until the longest of them fits."""
    roles = [role for role, _ in prompt]
    instructions = roles.index("user") + 1 if "user" in roles else len(prompt)
    kept = prompt
    while True:
        examples = [TokenExample(*_tokens(chat_format, kept, reply, thinking), kept != prompt) for reply in replies]
        length = max(len(example.prompt) + len(example.reply) for example in examples)
        if length <= max_length:
            return examples
        if len(kept) < instructions + 2:
            raise UserError(
                f"The instructions and the reply of one example take {length} tokens without any earlier turn, "
                f"and train.max_length is {max_length}. Raise it."
            )
        # Two at a time, so that the roles still alternate.
        kept = kept[:instructions] + kept[instructions + 2 :]


def _tokens(chat_format: ChatFormat, prompt: Chat, reply: Chat, thinking: bool) -> tuple[Tokens, Tokens]:
    messages = [{"role": role, "content": content} for role, content in prompt]
    try:
        read, written = chat_format.example(messages, reply[0][1], thinking)
    except TemplateRefusal as error:
        raise UserError(f"The model's chat template refuses a training example: {error}") from error
    return tuple(read), tuple(written)


class Letters:
    """A chat's tokens up to where its answer's letter stands, and the token of each letter there."""

    def __init__(self, chat_format: ChatFormat, thinking: bool) -> None:
        self._format, self._thinking = chat_format, thinking
        replies = [chat_format.example([{"role": "user", "content": "Pick."}], each, thinking)[1] for each in LETTERS]
        self._lead = shared_start(replies)
        self.tokens = {letter: reply[len(self._lead)] for letter, reply in zip(LETTERS, replies, strict=True)}

    def prompt(self, chat: Sequence[Mapping[str, Any]]) -> Tokens:
        return (*self._format.prompt(chat, self._thinking), *self._lead)


def shared_start(sequences: Sequence[Sequence[int]]) -> Tokens:
    return tuple(each[0] for each in takewhile(lambda tokens: len(set(tokens)) == 1, zip(*sequences, strict=False)))
