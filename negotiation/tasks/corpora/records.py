"""The records that every reader of dialogues and scenarios returns, and the builder that collects them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from negotiation.core.dialogue import Fact, Message, Scenario
from negotiation.core.seeds import digest
from negotiation.tasks.corpora.entries import Labels, Unreadable
from negotiation.tasks.corpora.vocabulary import Vocabulary, folded, is_blank

_CHAT_FILLERS = ("system", "developer", "tool", "function")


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
    """Counts what a file holds. Empty dialogues count, and so does a scenario each time that it recurs."""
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


class CorpusBuilder:
    """Collects a file's records under the task's names for speakers and labels, and counts what is `skipped`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.records, self.skipped = vocabulary, list[Record](), Counter[str]()
        self._ids = Counter[str]()
        self._roles = {folded(theirs): ours for theirs, ours in vocabulary.data.roles.items()}
        self._labels = {folded(theirs): ours for theirs, ours in vocabulary.data.labels.items()}
        self._strategies = {folded(each): each for each in vocabulary.strategies}
        in_chats = zip(("assistant", "user", "gpt", "human"), vocabulary.roles * 2, strict=False)
        self._speakers = dict(in_chats) | {folded(role): role for role in vocabulary.roles}

    def speaker(self, written: str, line: int, known: Mapping[str, str] | None = None) -> str:
        """Returns the speaker's role, or "" if its messages are left out. A published corpus has `known` names."""
        name, known = self._roles.get(folded(written), written), known or self._speakers
        if name and folded(name) in known:
            return known[folded(name)]
        if name is None or folded(name) in _CHAT_FILLERS:
            self.skipped[f"message of {written.lower()!r}"] += 1
            return ""
        if not name:
            raise Unreadable("the message has no speaker", line)
        if known:
            roles = " or ".join(dict.fromkeys(known.values()))
            raise Unreadable(
                f"the speaker {name!r:.40} is not {roles}; set data.roles.{folded(written):.40}=ROLE", line
            )
        return name.casefold()

    def label(self, labels: Labels, known: Mapping[str, str] | None = None) -> str | None:
        """Spells a message's first label as the task or the corpus does, or else in lower case with hyphens."""
        written, *others = [each.strip() for each in (labels if isinstance(labels, list) else [labels]) if each] or [""]
        self.skipped.update("label after a message's first" for _ in others)
        name = self._labels.get(folded(written), written)
        if name is None:
            self.skipped[f"label {written!r}"] += 1
            return None
        spelt = (known or self._strategies).get(folded(name))
        return spelt or (None if is_blank(name) else re.sub(r"[\s_-]+", "-", name.lower()))

    def spoken(self, messages: Iterable[Message]) -> tuple[Message, ...]:
        """Drops and counts the messages with neither text nor a label. Those of no role were counted by `speaker`."""
        of_roles = [message for message in messages if message.speaker]
        kept = tuple(message for message in of_roles if message.text or message.strategy)
        self.skipped.update("empty message" for _ in of_roles[len(kept) :])
        return kept

    def add(
        self,
        name: str,
        listing: str | None,
        facts: Mapping[str, Fact] | None,
        messages: tuple[Message, ...] = (),
        outcome: TrueOutcome | None = None,
        line: int | None = None,
    ) -> None:
        """Adds a record. Without `facts` it has no scenario, and without a `listing` it is a listing of its own."""
        self._ids[name] += 1
        # The repeats of an id are numbered, so that identical records stay apart.
        while self._ids[name] > 1:
            name = f"{name}-{self._ids[name]}"
            self._ids[name] += 1
        scenario = None if facts is None else Scenario(name, name if listing is None else listing, facts)
        self.records.append(Record(name, scenario, messages, outcome, line))

    def build(self, layout: str, task: str | None = None) -> Corpus:
        return Corpus(layout, task, tuple(self.records), dict(self.skipped))
