"""From the cells or values of a user's own file to a scenario's facts."""

import json
import sys
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from negotiation.core.dialogue import Fact
from negotiation.language.currencies import may_be_same
from negotiation.tasks.corpora.entries import Entry, Unreadable
from negotiation.tasks.corpora.numbers import currency_of, decimal_mark, is_spreadsheet_error, read_amount, unit_in
from negotiation.tasks.corpora.vocabulary import Vocabulary, folded, is_blank


@dataclass(frozen=True)
class FactReader:
    """Gives a file's values the types that clean JSON would have, so that ids do not depend on the format."""

    types: Mapping[str, str]
    mark: str | None
    vocabulary: Vocabulary

    @classmethod
    def of(cls, entries: list[Entry], vocabulary: Vocabulary) -> Self:
        types, usual = vocabulary.facts, entries[0].header.mark
        money = [name for name, kind in types.items() if kind == "amount"]
        alike = [money, *([name] for name, kind in types.items() if kind not in ("text", "amount"))]
        # Bolts by the thousandth share a file with pumps by the hundred, so there only its own row tells a sum's size.
        groups = [[entry] for entry in entries] if vocabulary.thousandths else [entries]
        units = ([entry.fields.get(name) for entry in group for name in names] for group in groups for names in alike)
        figures = ({cell for cell in cells if isinstance(cell, str | int | float)} for cells in units)
        mark = decimal_mark(figures, usual, vocabulary.thousandths)
        return cls({"id": "text", "listing": "text", **types}, mark, vocabulary)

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
        self._require_units(entry, facts)
        return facts

    def declared(self, facts: dict[str, Fact]) -> dict[str, Fact]:
        """The task's own facts, or all of them where the task is not known."""
        return {key: value for key, value in facts.items() if key in self.types} or facts

    def _fact(self, key: str, value: Fact, entry: Entry) -> Fact | None:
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

    def _require_units(self, entry: Entry, facts: Mapping[str, Fact]) -> None:
        """Nothing is converted, so a figure in thousands or in another currency would be read as another figure."""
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

    def _currencies(self, key: str, entry: Entry, of_row: str) -> list[str]:
        """Those that a figure's cell, format, heading and row name. A heading that names a scale is refused."""
        unit = unit_in(entry.heading(key), key, self.types[key] == "amount")
        if unit.scale:
            cause = f"the heading {entry.heading(key)!r:.40} gives {key} in {unit.scale!r}"
            raise entry.fault(key, f"{cause}; write each figure in full, under a heading without that")
        value, note = entry.fields[key], entry.note(key)
        in_cell = currency_of(value) if isinstance(value, str) else note and note.currency
        return [each for each in (in_cell, unit.currency, of_row and unit_in(of_row).currency) if each]
