"""Preference pairs from another run, or from a user's own file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from negotiation.errors import UserError

_SPEAKERS = {"prompt": "user", "chosen": "assistant", "rejected": "assistant"}


def read_pairs(source: str) -> list[dict[str, Any]]:
    """Rows of `prompt`, `chosen` and `rejected` as lists of chat messages. In the file, each may also be plain text."""
    path = Path(source).expanduser()
    if (path / "run.json").is_file():
        path = path / "pairs"
    if not path.exists():
        raise UserError(f"data.pairs: there is no {path}.")
    pairs = []
    for place, row in _rows(path):
        if not isinstance(row, dict):
            raise UserError(f"{path}, {place}: a pair is an object with prompt, chosen and rejected.")
        pair = {column: _chat(row.get(column), column, f"{path}, {place}") for column in _SPEAKERS}
        if pair["prompt"][-1]["role"] == "assistant" or any(
            [message["role"] for message in pair[column]] != ["assistant"] for column in ("chosen", "rejected")
        ):
            raise UserError(
                f"{path}, {place}: chosen and rejected must each be the assistant's one reply to the prompt."
            )
        pairs.append(pair)
    if not pairs:
        raise UserError(f"{path} holds no pairs.")
    return pairs


def _rows(path: Path) -> Iterator[tuple[str, object]]:
    try:
        content = None if path.is_dir() else path.read_bytes()
        if content is None or content.startswith(b"PAR1"):
            yield from ((f"row {number}", row) for number, row in enumerate(pq.read_table(path).to_pylist(), 1))
            return
        text = content.decode("utf-8-sig")
    except (OSError, pa.ArrowInvalid, UnicodeDecodeError) as error:
        raise UserError(f"Cannot read {path} as Parquet or as UTF-8 JSON: {error}") from error
    if text.lstrip().startswith("["):
        yield from ((f"item {number}", row) for number, row in enumerate(_parsed(text, path, 1), 1))
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield f"line {number}", _parsed(line, path, number)


def _parsed(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {first_line + error.lineno - 1}: not valid JSON ({error.msg}).") from error


def _chat(value: object, column: str, place: str) -> list[dict[str, str]]:
    messages = [{"role": _SPEAKERS[column], "content": value}] if isinstance(value, str) else value
    if not (messages and isinstance(messages, list) and all(map(_is_message, messages))):
        raise UserError(f"{place}: {column} must be text, or a list of messages that each have a role and content.")
    return [{"role": message["role"], "content": message["content"]} for message in messages]


def _is_message(message: object) -> bool:
    return (
        isinstance(message, dict)
        and message.get("role") in ("system", "user", "assistant")
        and isinstance(message.get("content"), str)
    )
