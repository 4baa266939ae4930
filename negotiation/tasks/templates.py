"""The parts of prompts: a task file's Jinja templates, checked against its facts, and dialogues shown as chats."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from jinja2 import StrictUndefined, Template, TemplateError, meta
from jinja2.sandbox import SandboxedEnvironment

from negotiation.core.dialogue import Message
from negotiation.core.errors import UserError
from negotiation.core.protocols import ChatMessage
from negotiation.tasks.schema import TaskSpec

_JINJA = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


@cache
def compiled(source: str) -> Template:
    return _JINJA.from_string(source)


def require_sound_templates(spec: TaskSpec, path: Path) -> None:
    """Refuses an invalid template, or one that uses a fact that its role cannot see, and names the field."""
    for field, source, role in _texts(spec):
        visible = [name for name, fact in spec.facts.items() if fact.private_to in (None, role)]
        given = list(spec.outcome.functions()) + ["price"] * field.startswith("script.")
        if field.startswith("serving."):
            visible += [name for name, fact in spec.facts.items() if fact.tell and {fact.private_to} == {*spec.sides}]
            given.append("terms")
        if unknown := sorted(_variables(source, field, path) - {*visible, *given}):
            raise UserError(f"{path}: {field} uses {unknown[0]!r}. The facts that it may use are {', '.join(visible)}.")
    for name, source in spec.prompts.items():
        _variables(source, f"prompts.{name}", path)


def _texts(spec: TaskSpec) -> Iterator[tuple[str, str, str | None]]:
    """Yields each field that is a template, with its text and the role whose private facts it may use."""
    public = {"setting": spec.setting} | {f"critics.{place}": text for place, text in enumerate(spec.critics)}
    for part in ("strategies", "resistance", "quality", "feedback"):
        public |= {f"{part}.{name}": text for name, text in (getattr(spec, part) or {}).items()}
    public |= {f"outcome.{field}": text for field, text in spec.outcome.templates.items()}
    for part in ("notices", "lines"):
        public |= {f"serving.{part}.{name}": text for name, text in getattr(spec.serving, part).items()}
    yield from ((field, text, None) for field, text in public.items())
    for role, told in spec.roles.items():
        yield f"roles.{role}.purpose", told.purpose, role
        yield f"roles.{role}.brief", told.brief, role
    yield from ((f"opening.{place}.text", line.text, line.speaker) for place, line in enumerate(spec.opening))
    for name, move in spec.script.items():
        yield from ((f"script.{name}.lines.{role}", line, role) for role, lines in move.lines.items() for line in lines)


def _variables(source: str, field: str, path: Path) -> set[str]:
    try:
        return names_in(source)
    except TemplateError as error:
        raise UserError(f"{path}: {field} is not a valid template: {error}") from error


@cache
def names_in(source: str) -> set[str]:
    return meta.find_undeclared_variables(_JINJA.parse(source))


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
