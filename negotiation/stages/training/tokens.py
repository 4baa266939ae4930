"""Chats to token ids, as the server would read them, within a length."""

from collections.abc import Sequence
from dataclasses import dataclass

from negotiation.core.errors import UserError
from negotiation.llm.engines.chat_format import ChatFormat, TemplateRefusal
from negotiation.stages.training.chats import Chat

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Example:
    prompt: Tokens
    reply: Tokens
    truncated: bool = False


FILLER = Example((0, 0), (0,))
"""ZeRO needs every worker in every pass, so one with nothing left to read runs this and gives it no weight."""


def encode(
    chat_format: ChatFormat, prompt: Chat, replies: Sequence[Chat], max_length: int, thinking: bool = False
) -> list[Example]:
    """An example for each reply. They share one prompt, cut until the longest of them fits."""
    roles = [role for role, _ in prompt]
    instructions = roles.index("user") + 1 if "user" in roles else len(prompt)
    kept = prompt
    while True:
        examples = [Example(*_tokens(chat_format, kept, reply, thinking), kept != prompt) for reply in replies]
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
