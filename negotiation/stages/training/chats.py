"""Chats as the training workers are given them."""

from collections.abc import Iterable, Mapping

Chat = tuple[tuple[str, str], ...]
"""Messages as (role, content), so that chats can be sorted and used as keys."""


def as_chat(messages: Iterable[Mapping[str, str]]) -> Chat:
    return tuple((message["role"], message["content"]) for message in messages)
