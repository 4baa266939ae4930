"""Formats a dialogue's messages for a model, as a chat or as a transcript."""

from collections.abc import Iterable

from negotiation.core.dialogue import Message
from negotiation.core.protocols import ChatMessage


def chat_of(instructions: str, messages: Iterable[Message], role: str) -> list[ChatMessage]:
    chat = [ChatMessage(role="user", content=instructions)]
    for message in messages:
        if message.speaker == role:
            chat = _adding(chat, ChatMessage(role="assistant", content=message.text))
        elif len(chat) == 1:
            chat = with_request(chat, f"{message.speaker.capitalize()}: {message.text}")
        else:
            chat = _adding(chat, ChatMessage(role="user", content=message.text))
    return chat


def with_request(chat: list[ChatMessage], request: str) -> list[ChatMessage]:
    """Returns the chat with one more request from the user at its end."""
    return _adding(chat, ChatMessage(role="user", content=request))


def _adding(chat: list[ChatMessage], message: ChatMessage) -> list[ChatMessage]:
    if chat[-1]["role"] != message["role"]:
        return [*chat, message]
    return [*chat[:-1], ChatMessage(role=message["role"], content=f"{chat[-1]['content']}\n\n{message['content']}")]


def transcript(messages: Iterable[Message]) -> str:
    # One line a message, so that nobody can put words in the other's mouth by starting a new line.
    return "\n".join(f"{message.speaker.capitalize()}: {' '.join(message.text.split())}" for message in messages)
