"""A user's own scenarios: flat objects or table rows, whose facts the task validates."""

from collections import Counter
from collections.abc import Mapping

from negotiation.core.dialogue import Fact, Scenario
from negotiation.core.seeds import digest
from negotiation.tasks.corpora.entries import Entry, Unreadable
from negotiation.tasks.corpora.facts import FactReader
from negotiation.tasks.corpora.records import Corpus, Record, UniqueIds, listing_of
from negotiation.tasks.corpora.unused import require_limits
from negotiation.tasks.corpora.vocabulary import Vocabulary, folded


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
