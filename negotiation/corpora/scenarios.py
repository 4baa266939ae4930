"""The product's own scenario files: flat objects, whose facts the task validates."""

import json
import math

from negotiation.corpora.files import Entry, Unreadable
from negotiation.corpora.records import Corpus, Record, UniqueIds, listing_of
from negotiation.dialogue import Fact, Scenario
from negotiation.seeds import digest


def read(entries: list[Entry]) -> Corpus:
    ids, records = UniqueIds(), []
    first_use: dict[str, int] = {}
    for entry in entries:
        facts = _values(entry)
        given_id, given_listing = (str(facts.pop(key, "")).strip() for key in ("id", "listing"))
        if not facts:
            raise Unreadable("a scenario needs at least one fact", entry.line)
        if given_id in first_use:
            raise Unreadable(f"the id {given_id!r} is already used on line {first_use[given_id]}", entry.line)
        if given_id:
            first_use[given_id] = entry.line
        name = ids.claim(given_id or _content_id(facts))
        records.append(Record(name, Scenario(name, given_listing or _listing(facts), facts), (), None))
    return Corpus("scenarios", None, tuple(records), {})


def _values(entry: Entry) -> dict[str, Fact]:
    """Null means absent, which is how a table's empty cells are exported."""
    values = {key: value for key, value in entry.fields.items() if value is not None}
    for key, value in values.items():
        if not (type(value) in (str, int) or (isinstance(value, float) and math.isfinite(value))):
            raise Unreadable(f"{key!r} must be text or a number, not {json.dumps(value):.40}", entry.line)
    return values


def _content_id(facts: dict[str, Fact]) -> str:
    # Exporters differ on whether a whole number is written 100 or 100.0.
    return digest({key: int(v) if isinstance(v, float) and v.is_integer() else v for key, v in facts.items()})


def _listing(facts: dict[str, Fact]) -> str:
    if "item" in facts:
        return listing_of(facts["item"], facts.get("description", ""))
    if "situation" in facts:
        return listing_of(facts["situation"])
    return _content_id(facts)
