"""The limits on a file's size. docs/data.md states each beside the most that a published corpus needs."""

import re
from collections.abc import Sequence
from typing import Any

from negotiation.tasks.corpora.entries import Unreadable

FILE_BYTES = 256 * 2**20
ROWS = 2_000_000
NESTING = 32
TEXT_CHARACTERS = 100_000
MESSAGES = 2_000

_SURROGATE = re.compile("[\ud800-\udfff]")


def check_size(size: int, what: str = "the file") -> None:
    if size > FILE_BYTES:
        raise Unreadable(f"{what} is over the limit of {FILE_BYTES // 2**20} MiB; use a part of it")


def check_rows(count: int) -> None:
    if count > ROWS:
        raise Unreadable(f"the file is over the limit of {ROWS:,} rows; use a part of it")


def too_deep(line: int) -> Unreadable:
    return Unreadable(f"the nesting is over the limit of {NESTING} levels", line)


def check_nesting(value: object, line: int) -> None:
    level: list[Any] = [value]
    for _ in range(NESTING + 1):
        containers = [each.values() if isinstance(each, dict) else each for each in level if type(each) in (dict, list)]
        if not containers:
            return
        level = [inner for container in containers for inner in container]
    raise too_deep(line)


def check_messages(texts: Sequence[str], line: int | None) -> None:
    if len(texts) > MESSAGES:
        raise Unreadable(f"a dialogue of {len(texts):,} messages is over the limit of {MESSAGES:,}", line)
    for text in texts:
        check_text(text, "a message", line)


def check_text(text: str, what: str, line: int | None) -> None:
    if len(text) > TEXT_CHARACTERS:
        raise Unreadable(f"{what} of {len(text):,} characters is over the limit of {TEXT_CHARACTERS:,}", line)
    # JSON can spell half of an emoji, which no tokeniser, request or Parquet file can hold.
    if half := _SURROGATE.search(text):
        raise Unreadable(f"{what} holds {half[0]!r}, which is half of a character; remove it", line)
