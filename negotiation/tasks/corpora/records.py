"""What every reader returns."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from negotiation.core.dialogue import Message, Scenario
from negotiation.core.seeds import digest


@dataclass(frozen=True)
class TrueOutcome:
    """How a human dialogue ended. `source` says what that rests on."""

    success: bool
    price: float | None
    source: str


@dataclass(frozen=True)
class Record:
    """One dialogue, its messages as stored. A record's scenario has the record's id."""

    id: str
    scenario: Scenario | None
    messages: tuple[Message, ...]
    outcome: TrueOutcome | None
    # For error messages only: where a record stands in its file is no part of a run's fingerprint.
    line: int | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Corpus:
    """The content of one file. `task` is None for a user's own file; `skipped` counts by reason what was left out."""

    layout: str
    task: str | None
    records: tuple[Record, ...]
    skipped: Mapping[str, int]


def describe(corpus: Corpus) -> dict[str, Any]:
    """Counts of what a file holds. Empty dialogues count, and so does a scenario each time that it recurs."""
    messages = [message for record in corpus.records for message in record.messages]
    scenarios = [record.scenario for record in corpus.records if record.scenario]
    acts = Counter(message.marks.act for message in messages if message.marks and message.marks.act)
    return {
        "layout": corpus.layout,
        "dialogues": 0 if corpus.layout.endswith(("scenarios", "amazon-history-price")) else len(corpus.records),
        "messages": len(messages),
        "scenarios": len(scenarios),
        "listings": len({scenario.listing for scenario in scenarios}),
        "labels": dict(Counter(name for message in messages for name in message.strategies).most_common()),
        **({"acts": dict(acts.most_common())} if acts else {}),
        "skipped": sum(corpus.skipped.values()),
        "skipped_reasons": dict(corpus.skipped),
    }


def listing_of(*texts: object) -> str:
    """Name a listing by its text, whatever the case, spacing and encoding of accents."""
    return digest(*(unicodedata.normalize("NFKC", str(text)).casefold().split() for text in texts))


def spoken(messages: list[Message], skipped: Counter[str]) -> tuple[Message, ...]:
    """Leave out, and count, the messages that have neither text nor a label. Those of no role are counted already."""
    messages = [message for message in messages if message.speaker]
    kept = tuple(message for message in messages if message.text or message.strategy)
    if len(kept) < len(messages):
        skipped["empty message"] += len(messages) - len(kept)
    return kept


class UniqueIds:
    """Numbers the repeats of an id, so that identical records stay apart."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def claim(self, name: str) -> str:
        self._seen[name] += 1
        return name if self._seen[name] == 1 else self.claim(f"{name}-{self._seen[name]}")
