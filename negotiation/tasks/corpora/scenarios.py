"""A user's own scenarios: flat objects or table rows, whose facts the task validates."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence

from negotiation.core.dialogue import Fact, Scenario
from negotiation.core.seeds import digest
from negotiation.tasks.corpora.entries import Entry, Unreadable
from negotiation.tasks.corpora.facts import FactReader
from negotiation.tasks.corpora.numbers import is_spreadsheet_error, unit_in
from negotiation.tasks.corpora.records import Corpus, Record, UniqueIds, listing_of
from negotiation.tasks.corpora.vocabulary import Vocabulary, folded

_DATE_OR_LINK = re.compile(r"\d{4}-\d\d-\d\d[\d:.TZ +-]*|\d\d?([./])\d\d?\1\d{2,4}|https?://\S+")
_NUMBERED_NAME = re.compile(r"(?!max|min|about|approx|ca\b|under|over|above|below)[^\W\d]+[ #-]?\d+", re.IGNORECASE)
_FIGURE = re.compile(r"\d|^=")
_WORD_FOR_A_LIMIT = re.compile("limit|floor|ceiling|reserv|budget|walkaway|lowest|highest|(?:min|max)(?:imum)?price")


def read(entries: list[Entry], vocabulary: Vocabulary) -> Corpus:
    ids, skipped, records = UniqueIds(), Counter[str](), []
    reader, given = FactReader.of(entries, vocabulary), GivenIds()
    _refuse_totals(entries[-1])
    stated = [(entry, reader.facts(entry, skipped)) for entry in entries]
    require_limits([([entry], facts) for entry, facts in stated if facts], vocabulary, used=reader.types)
    for entry, facts in stated:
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
        folded(str(cell)) in ("total", "totals", "grandtotal", "sum") for cell in last.fields.values()
    ):
        raise Unreadable("the last row looks like a total; delete it", last.line)


def require_limits(
    scenarios: Sequence[tuple[Sequence[Entry], Mapping[str, Fact]]], vocabulary: Vocabulary, used: Container[str]
) -> None:
    """Each scenario comes as the entries that state its facts, and those facts."""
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


def _unused(entry: Entry, used: Container[str]) -> Iterator[str]:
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


def _lost(limit: str, key: str, entry: Entry) -> Unreadable:
    if key not in entry.fields:
        return Unreadable(f"there is no {limit}, and {key} has no heading; give it one", entry.line)
    return entry.fault(
        key,
        f"there is no {limit}, and {key!r:.40} went unused; if that is the limit, rename it or set "
        f"data.columns.{folded(key):.40}={limit}, and otherwise delete it or set that to null",
    )
