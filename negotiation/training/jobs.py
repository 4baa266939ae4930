"""What the driver hands to the training workers."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from negotiation.config import DpoSettings, TrainSettings, WarmupSettings
from negotiation.errors import UserError

Chat = tuple[tuple[str, str], ...]
"""Messages as (role, content), so that chats can be sorted and used as keys."""


def as_chat(messages: Iterable[Mapping[str, str]]) -> Chat:
    return tuple((message["role"], message["content"]) for message in messages)


@dataclass(frozen=True)
class Start:
    """The policy that training starts from. Folders are absolute, since workers run in another directory."""

    base: str
    adapter: str | None = None


def find_start(name: str) -> Start:
    """`name` is a hub id, a model folder or a LoRA folder."""
    location = _located(name)
    adapter_config = Path(location) / "adapter_config.json"
    if not adapter_config.is_file():
        return Start(location)
    try:
        base = json.loads(adapter_config.read_text(encoding="utf-8"))["base_model_name_or_path"]
    except (ValueError, KeyError):
        base = None
    if not base:
        raise UserError(f"Cannot load the adapter {name}: its adapter_config.json names no base model.")
    return Start(_located(base), location)


def _located(name: str) -> str:
    path = Path(name).expanduser()
    if path.is_dir():
        return str(path.resolve())
    if path.is_absolute() or name.startswith(".") or name.count("/") > 1:
        raise UserError(f"Cannot load the model {name}: there is no such folder.")
    return name


@dataclass(frozen=True)
class State:
    """A prompt, its distinct replies, and its pairs as (chosen, rejected) indices into them."""

    prompt: Chat
    replies: tuple[Chat, ...]
    pairs: tuple[tuple[int, int], ...]


def group_by_prompt(rows: Iterable[Mapping[str, Any]]) -> tuple[State, ...]:
    """Everything is sorted, so the order in which the rows were mined leaves no trace."""
    by_prompt: dict[Chat, list[tuple[Chat, Chat]]] = {}
    for row in rows:
        by_prompt.setdefault(as_chat(row["prompt"]), []).append((as_chat(row["chosen"]), as_chat(row["rejected"])))
    return tuple(_state(prompt, by_prompt[prompt]) for prompt in sorted(by_prompt))


def _state(prompt: Chat, pairs: Sequence[tuple[Chat, Chat]]) -> State:
    replies = sorted({reply for pair in pairs for reply in pair})
    place = {reply: index for index, reply in enumerate(replies)}
    return State(prompt, tuple(replies), tuple(sorted((place[chosen], place[rejected]) for chosen, rejected in pairs)))


@dataclass(frozen=True)
class DpoJob:
    states: tuple[State, ...]
    start: Start
    dpo: DpoSettings
    train: TrainSettings
    seed: int


@dataclass(frozen=True)
class SupervisedJob:
    """Each dialogue is a (prompt, completion) for each of the agent's turns."""

    dialogues: tuple[tuple[tuple[Chat, Chat], ...], ...]
    start: Start
    warmup: WarmupSettings
    train: TrainSettings
    seed: int
