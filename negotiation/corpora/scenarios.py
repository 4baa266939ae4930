"""A user's own scenarios: flat objects or table rows, whose facts the task validates."""

import json
import sys
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from negotiation.core.dialogue import Fact, Scenario
from negotiation.core.seeds import digest
from negotiation.corpora.entries import Entry, Unreadable
from negotiation.corpora.numbers import decimal_mark, read_amount
from negotiation.corpora.records import Corpus, Record, UniqueIds, listing_of
from negotiation.corpora.vocabulary import Vocabulary, folded, is_blank


@dataclass(frozen=True)
class FactReader:
    """Gives a file's values the types that clean JSON would have, so that ids do not depend on the format."""

    types: Mapping[str, str]
    mark: str | None

    @classmethod
    def of(cls, entries: list[Entry], types: Mapping[str, str]) -> Self:
        money = [name for name, kind in types.items() if kind == "amount"]
        alike = [money, *([name] for name, kind in types.items() if kind not in ("text", "amount"))]
        units = ([entry.fields.get(name) for entry in entries for name in names] for names in alike)
        return cls(
            {"id": "text", "listing": "text", **types},
            decimal_mark({cell for cell in cells if isinstance(cell, str | int | float)} for cells in units),
        )

    def facts(self, entry: Entry, skipped: Counter[str]) -> dict[str, Fact]:
        facts = {}
        for key, value in entry.fields.items():
            if type(value) is str or (type(value) in (int, float) and abs(value) <= sys.float_info.max):
                if (fact := self._fact(key, value, entry)) is not None:
                    facts[key] = fact
            elif value is not None and key in self.types:
                raise Unreadable(
                    f"{key!r} must be text or a number, not {json.dumps(value, default=str):.40}", entry.line
                )
            elif value is not None:
                skipped[f"value of {key!r} that is neither text nor a number"] += 1
        return facts

    def declared(self, facts: dict[str, Fact]) -> dict[str, Fact]:
        """The task's own facts, or all of them where the task is not known."""
        return {key: value for key, value in facts.items() if key in self.types} or facts

    def _fact(self, key: str, value: Fact, entry: Entry) -> Fact | None:
        kind = self.types.get(key)
        if kind in (None, "text") and entry.typed:
            return value
        if kind == "text":
            return unicodedata.normalize("NFC", str(value)).replace("\u00a0", " ") or None
        if not isinstance(value, str):
            return value
        try:
            return None if is_blank(value) else read_amount(value, self.mark)
        except ValueError as error:
            if kind:
                raise Unreadable(f"{key} is {value!r:.40}: {error}", entry.line) from None
            return value


def read(entries: list[Entry], vocabulary: Vocabulary) -> Corpus:
    ids, skipped, records = UniqueIds(), Counter[str](), []
    reader, given = FactReader.of(entries, vocabulary.facts), GivenIds()
    _refuse_totals(entries[-1])
    for entry in entries:
        facts = reader.facts(entry, skipped)
        given_id, given_listing = (str(facts.pop(key, "")).strip() for key in ("id", "listing"))
        if not facts and (vocabulary.facts or not given_id):
            if given_id or given_listing:
                raise Unreadable("a scenario needs at least one fact", entry.line)
            continue
        # Adding a column of notes to a spreadsheet must not rename its scenarios, or part those of one listing.
        named_by = facts if entry.typed else reader.declared(facts)
        name = ids.claim(given.claim(given_id, entry.line) or _content_id(named_by))
        scenario = Scenario(name, given_listing or listing_for(named_by), facts)
        records.append(Record(name, scenario, (), None, entry.line))
    if not records:
        raise Unreadable("the file holds no records")
    return Corpus("scenarios", None, tuple(records), dict(skipped))


class GivenIds:
    """Refuses an id that a user has given twice."""

    def __init__(self) -> None:
        self._lines: dict[str, int] = {}

    def claim(self, name: str, line: int) -> str:
        if name in self._lines:
            raise Unreadable(f"the id {name!r} is already used on line {self._lines[name]}", line)
        if name:
            self._lines[name] = line
        return name


def listing_for(facts: Mapping[str, Fact]) -> str:
    if "item" in facts:
        return listing_of(facts["item"], facts.get("description", ""))
    if "situation" in facts:
        return listing_of(facts["situation"])
    return _content_id(facts)


def _content_id(facts: Mapping[str, Fact]) -> str:
    # Exporters differ on whether a whole number is written 100 or 100.0.
    return digest({key: int(v) if isinstance(v, float) and v.is_integer() else v for key, v in facts.items()})


def _refuse_totals(last: Entry) -> None:
    """A spreadsheet's sums would pass for one more scenario."""
    if not last.typed and any(
        folded(last.text(key)) in ("total", "totals", "grandtotal", "sum") for key in last.fields
    ):
        raise Unreadable("the last row looks like a total; delete it", last.line)
