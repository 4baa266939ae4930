"""Chats to token ids, as the server would read them, within a length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import TemplateError

from negotiation.errors import UserError
from negotiation.training.jobs import Chat

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Example:
    prompt: Tokens
    reply: Tokens
    truncated: bool = False


FILLER = Example((0, 0), (0,))
"""ZeRO needs every worker in every pass, so one with nothing left to read runs this and gives it no weight."""


def encode(tokenizer: Any, prompt: Chat, replies: Sequence[Chat], max_length: int) -> list[Example]:
    """An example for each reply. They share one prompt, cut until the longest of them fits."""
    roles = [role for role, _ in prompt]
    instructions = roles.index("user") + 1 if "user" in roles else len(prompt)
    kept = prompt
    while True:
        prompt_ids = _ids(tokenizer, _render(tokenizer, kept, add_generation_prompt=True))
        examples = [
            Example(prompt_ids, _reply_ids(tokenizer, kept, prompt_ids, reply), kept != prompt) for reply in replies
        ]
        length = len(prompt_ids) + max(len(example.reply) for example in examples)
        if length <= max_length:
            return examples
        if len(kept) < instructions + 2:
            raise UserError(
                f"The instructions and the reply of one example take {length} tokens without any earlier turn, "
                f"and train.max_length is {max_length}. Raise it."
            )
        # Two at a time, so that the roles still alternate.
        kept = kept[:instructions] + kept[instructions + 2 :]


def _reply_ids(tokenizer: Any, prompt: Chat, prompt_ids: Tokens, reply: Chat) -> Tokens:
    text = _render(tokenizer, prompt + reply, add_generation_prompt=False)
    ids = _ids(tokenizer, text)
    if ids[: len(prompt_ids)] == prompt_ids:
        return ids[len(prompt_ids) :]
    # Tokens merged across the boundary, or the template opens a finished turn differently from one to be written.
    # The prompt must stay what the server reads, so the reply is tokenised alone, from where its words begin.
    marked = _render(tokenizer, (*prompt, (reply[0][0], "\0")), add_generation_prompt=False)
    return _ids(tokenizer, text[marked.rindex("\0") :])


def _render(tokenizer: Any, chat: Chat, add_generation_prompt: bool) -> str:
    messages = [{"role": role, "content": content} for role, content in chat]
    try:
        return str(tokenizer.apply_chat_template(messages, add_generation_prompt=add_generation_prompt, tokenize=False))
    except TemplateError as error:
        raise UserError(f"The model's chat template refuses a training example: {error}") from error


def _ids(tokenizer: Any, text: str) -> Tokens:
    return tuple(tokenizer(text, add_special_tokens=False)["input_ids"])
