"""Reads a user's own scenarios, as flat objects or table rows, and the facts in any file of theirs."""

import json
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from negotiation.core.dialogue import Fact
from negotiation.core.seeds import digest
from negotiation.language.currencies import may_be_same
from negotiation.tasks.corpora.entries import FileEntry, Unreadable
from negotiation.tasks.corpora.numbers import currency_of, decimal_mark, is_spreadsheet_error, read_amount, unit_in
from negotiation.tasks.corpora.records import Corpus, CorpusBuilder, listing_of
from negotiation.tasks.corpora.vocabulary import Vocabulary, folded, is_blank

_DATE_OR_LINK = re.compile(r"\d{4}-\d\d-\d\d[\d:.TZ +-]*|\d\d?([./])\d\d?\1\d{2,4}|https?://\S+")
_NUMBERED_NAME = re.compile(r"(?!max|min|about|approx|ca\b|under|over|above|below)[^\W\d]+[ #-]?\d+", re.IGNORECASE)
_FIGURE = re.compile(r"\d|^=")
_WORD_FOR_A_LIMIT = re.compile("limit|floor|ceiling|reserv|budget|walkaway|lowest|highest|(?:min|max)(?:imum)?price")


@dataclass(frozen=True)
class FactReader:
    """Reads an entry's values as facts, typed as in clean JSON so that ids do not depend on the file's format."""

    types: Mapping[str, str]
    mark: str | None
    vocabulary: Vocabulary

    @classmethod
    def of(cls, entries: list[FileEntry], vocabulary: Vocabulary) -> Self:
        types, usual = vocabulary.facts, entries[0].header.mark
        money = [name for name, kind in types.items() if kind == "amount"]
        alike = [money, *([name] for name, kind in types.items() if kind not in ("text", "amount"))]
        # Bolts by the thousandth share a file with pumps by the hundred, so there only its own row tells a sum's size.
        groups = [[entry] for entry in entries] if vocabulary.thousandths else [entries]
        units = ([entry.fields.get(name) for entry in group for name in names] for group in groups for names in alike)
        figures = ({cell for cell in cells if isinstance(cell, str | int | float)} for cells in units)
        mark = decimal_mark(figures, usual, vocabulary.thousandths)
        return cls({"id": "text", "listing": "text", **types}, mark, vocabulary)

    def facts(self, entry: FileEntry, skipped: Counter[str]) -> dict[str, Fact]:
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
        self._require_units(entry, facts)
        return facts

    def declared(self, facts: dict[str, Fact]) -> dict[str, Fact]:
        """The task's own facts, or all of them where the task is not known."""
        return {key: value for key, value in facts.items() if key in self.types} or facts

    def _fact(self, key: str, value: Fact, entry: FileEntry) -> Fact | None:
        kind = self.types.get(key)
        if kind and (note := entry.note(key)) and note.doubt and (note.unknown or kind != "text"):
            raise entry.fault(key, f"{key} is {note.doubt}")
        if kind and isinstance(value, str) and is_spreadsheet_error(value):
            raise entry.fault(key, f"{key} is {value!r:.40}, a spreadsheet's error; mend its formula, or empty it")
        if kind in (None, "text") and entry.typed:
            return value
        if kind == "text":
            return unicodedata.normalize("NFC", str(value)).replace("\u00a0", " ") or None
        if not isinstance(value, str):
            return value
        try:
            return None if is_blank(value) else read_amount(value, self.mark, self.vocabulary.thousandths)
        except ValueError as error:
            if kind:
                raise entry.fault(key, f"{key} is {value!r:.40}: {error}") from None
            return value

    def _require_units(self, entry: FileEntry, facts: Mapping[str, Fact]) -> None:
        """Refuses a figure in thousands or in another currency, since nothing is converted."""
        of_row = next((str(value) for key, value in facts.items() if folded(key) == "currency"), "")
        named = {key: self._currencies(key, entry, of_row) for key in facts if self.types.get(key, "text") != "text"}
        if not any(named.values()):
            return
        instead, met = named.get(self.vocabulary.currency_fact or ""), dict[str, list[str]]()
        for key, currencies in named.items():
            for currency in currencies if (expected := self.vocabulary.currencies.get(key, "")) else ():
                # "$" suits both USD and CAD, which do not suit each other.
                earlier = met.setdefault(expected, [instead[0] if instead else expected])
                if other := next((each for each in earlier if not may_be_same(each, currency)), None):
                    cause = f"{key} is in {currency}, and the deal is in {other}"
                    raise entry.fault(key, f"{cause}; convert it, or change the task's currency")
                earlier.append(currency)

    def _currencies(self, key: str, entry: FileEntry, of_row: str) -> list[str]:
        """The currencies that a figure's cell, format, heading and row name. A scale in the heading is refused."""
        unit = unit_in(entry.heading(key), key, self.types[key] == "amount")
        if unit.scale:
            cause = f"the heading {entry.heading(key)!r:.40} gives {key} in {unit.scale!r}"
            raise entry.fault(key, f"{cause}; write each figure in full, under a heading without that")
        value, note = entry.fields[key], entry.note(key)
        in_cell = currency_of(value) if isinstance(value, str) else note and note.currency
        return [each for each in (in_cell, unit.currency, of_row and unit_in(of_row).currency) if each]


def read(entries: list[FileEntry], corpus: CorpusBuilder) -> Corpus:
    vocabulary = corpus.vocabulary
    reader, given = FactReader.of(entries, vocabulary), GivenIds()
    _refuse_totals(entries[-1])
    stated = [(entry, reader.facts(entry, corpus.skipped)) for entry in entries]
    require_limits([([entry], facts) for entry, facts in stated if facts], vocabulary, used=reader.types)
    for entry, facts in stated:
        given_id, given_listing = (str(facts.pop(key, "")).strip() for key in ("id", "listing"))
        if not facts and (vocabulary.facts or not given_id):
            if given_id or given_listing:
                raise Unreadable("a scenario needs at least one fact", entry.line)
            continue
        # Adding a column of notes to a spreadsheet must not rename its scenarios, or part those of one listing.
        named_by = facts if entry.typed else reader.declared(facts)
        name = given.claim(given_id, entry.line) or _content_id(named_by)
        corpus.add(name, given_listing or listing_for(named_by), facts, line=entry.line)
    if not corpus.records:
        raise Unreadable("the file holds no records")
    return corpus.build("scenarios")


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


def _refuse_totals(last: FileEntry) -> None:
    """Refuses a spreadsheet's row of sums, which would pass for one more scenario."""
    if not last.typed and any(
        folded(str(cell)) in ("total", "totals", "grandtotal", "sum") for cell in last.fields.values()
    ):
        raise Unreadable("the last row looks like a total; delete it", last.line)


def require_limits(
    scenarios: Sequence[tuple[Sequence[FileEntry], Mapping[str, Fact]]], vocabulary: Vocabulary, used: Container[str]
) -> None:
    """Refuses a scenario, given as its entries and facts, whose missing limit may be in an unused column."""
    # The task refuses the others, for a fact that their unused column is likelier to be.
    scenarios = [(entries, facts) for entries, facts in scenarios if vocabulary.needed <= facts.keys()]
    for limit, role in vocabulary.limits.items():
        if not (lacking := [(entries, facts) for entries, facts in scenarios if limit not in facts]):
            continue
        # A column that has a figure beside this limit elsewhere in the file holds something else.
        beside = (entry for entries, facts in scenarios if limit in facts for entry in entries)
        cleared = {key for entry in beside for key in _unused(entry, used)}
        for entries, facts in lacking:
            # Few know the other side's limit, so only a heading that names one is taken for it.
            is_own = facts.get(vocabulary.agent_fact or "", vocabulary.roles[0]) == role
            for entry in entries:
                for key in _unused(entry, used):
                    if key not in cleared and (is_own or _names_a_limit(key, limit)):
                        raise _lost(limit, key, entry)


def _unused(entry: FileEntry, used: Container[str]) -> Iterator[str]:
    """The columns with a figure that no fact took."""
    for key, value in (*entry.fields.items(), *entry.without_heading()):
        if key not in used and _has_figure(key, str(value)):
            yield key


def _has_figure(key: str, text: str) -> bool:
    # "shade 3" and "SKU-120" are names, but "USD 320" is not.
    if _NUMBERED_NAME.fullmatch(text):
        return bool(unit_in(text).currency or _WORD_FOR_A_LIMIT.search(folded(key + text)))
    return is_spreadsheet_error(text) or bool(_FIGURE.search(text) and not _DATE_OR_LINK.fullmatch(text))


def _names_a_limit(key: str, limit: str) -> bool:
    return folded(limit) in folded(key) or bool(_WORD_FOR_A_LIMIT.search(folded(key)))


def _lost(limit: str, key: str, entry: FileEntry) -> Unreadable:
    if key not in entry.fields:
        return Unreadable(f"there is no {limit}, and {key} has no heading; give it one", entry.line)
    return entry.fault(
        key,
        f"there is no {limit}, and {key!r:.40} went unused; if that is the limit, rename it or set "
        f"data.columns.{folded(key):.40}={limit}, and otherwise delete it or set that to null",
    )
