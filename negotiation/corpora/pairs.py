"""Preference pairs from another run, or from a user's own file."""

from pathlib import Path
from typing import Any

from negotiation.corpora import limits
from negotiation.corpora.entries import Entry, Unreadable, faults_in
from negotiation.corpora.files import PARQUET_SIGNATURE, decode, json_entries, parquet_entries, read_bytes
from negotiation.corpora.vocabulary import folded
from negotiation.errors import UserError

_SPEAKERS = {"prompt": "user", "chosen": "assistant", "rejected": "assistant"}


def read_pairs(source: str) -> list[dict[str, Any]]:
    """Rows of `prompt`, `chosen` and `rejected` as lists of chat messages. In the file, each may also be plain text."""
    path = Path(source).expanduser()
    if (path / "run.json").is_file():
        path = path / "pairs"
    if not path.exists():
        raise UserError(f"data.pairs: there is no {path}.")
    pairs: list[dict[str, Any]] = []
    # A shard that is still being written has a name that starts with a dot.
    for file in sorted(path.rglob("[!._]*.parquet")) if path.is_dir() else [path]:
        with faults_in(file):
            content = read_bytes(file)
            parquet = content.startswith(PARQUET_SIGNATURE)
            pairs += [
                _pair(entry) for entry in (parquet_entries(content) if parquet else json_entries(decode(content)))
            ]
    if not pairs:
        raise UserError(f"{path} holds no pairs.")
    return pairs


def _pair(entry: Entry) -> dict[str, Any]:
    pair = {column: _chat(entry, column) for column in _SPEAKERS}
    if pair["prompt"][-1]["role"] == "assistant" or any(
        [message["role"] for message in pair[column]] != ["assistant"] for column in ("chosen", "rejected")
    ):
        raise Unreadable("chosen and rejected must each be the assistant's one reply to the prompt", entry.line)
    return pair


def _chat(entry: Entry, column: str) -> list[dict[str, str]]:
    value = entry.fields.get(column)
    messages = [{"role": _SPEAKERS[column], "content": value}] if isinstance(value, str) else value
    if not (messages and isinstance(messages, list) and all(map(_is_message, messages))):
        raise Unreadable(f"{column} must be text, or a list of messages that each have a role and content", entry.line)
    limits.check_messages([message["content"] for message in messages], entry.line)
    return [{"role": folded(message["role"]), "content": message["content"]} for message in messages]


def _is_message(message: object) -> bool:
    return (
        isinstance(message, dict)
        and folded(str(message.get("role"))) in ("system", "user", "assistant")
        and isinstance(message.get("content"), str)
    )
