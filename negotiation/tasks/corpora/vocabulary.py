"""The names that a task uses, and how a file's own names are matched to them."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from negotiation.config import DataSettings
from negotiation.tasks.corpora.entries import FileEntry, Unreadable
from negotiation.tasks.corpora.numbers import unit_in

# What a file is taken to be about when no task is named.
_BUILT_IN_FACTS = {
    **dict.fromkeys(("item", "description", "seller_description", "charity", "cause"), "text"),
    **dict.fromkeys(("situation", "emotion", "problem"), "text"),
    **dict.fromkeys(("list_price", "buyer_target", "buyer_limit", "seller_limit"), "amount"),
}
_BLANKS = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """Reduces a name to what `List Price`, `listPrice` and `list_price` have in common."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def is_blank(cell: str) -> bool:
    """Whether a cell that should hold an amount or a label says that there is none."""
    return cell.strip().casefold() in _BLANKS


def is_unnamed(column: str) -> bool:
    """Whether the name is what pandas gives a column without a heading."""
    return column.lower().startswith("unnamed:")


@dataclass(frozen=True)
class Vocabulary:
    """A task's facts with their types, its roles (the agent's first) and strategies. Without them, any name will do."""

    data: DataSettings = field(default_factory=DataSettings)
    facts: Mapping[str, str] = field(default_factory=lambda: _BUILT_IN_FACTS)
    roles: tuple[str, ...] = ()
    strategies: tuple[str, ...] = ()
    limits: Mapping[str, str] = field(default_factory=dict)
    """The facts that are limits, each with its role."""
    needed: frozenset[str] = frozenset()
    """The other figures without which the agent cannot play a scenario."""
    agent_fact: str | None = None
    """The fact that may name another role as the agent's."""
    currencies: Mapping[str, str] = field(default_factory=dict)
    """By fact, the currency that the task bargains in."""
    currency_fact: str | None = None
    """The fact whose own currency, where it has one, replaces the task's."""
    thousandths: bool = False
    """Whether the task's terms go to three decimals."""

    @cached_property
    def _columns(self) -> dict[str, str | None]:
        own = {folded(name): name for name in ("id", "listing", *self.facts)}
        mapped = {folded(theirs): ours and own.get(folded(ours), ours) for theirs, ours in self.data.columns.items()}
        return own | mapped

    @cached_property
    def _headings(self) -> dict[tuple[str, ...], dict[str, str]]:
        """For each set of keys that was met, the key of each name."""
        return {}

    def knows(self, column: str) -> bool:
        return folded(column) in self._columns or self._name_of(column) != column

    def _name_of(self, key: str) -> str | None:
        """Maps `Buyer Limit (USD)` to `buyer_limit`. Its unit is checked later, when a figure is read."""
        if folded(key) in self._columns:
            return self._columns[folded(key)]
        name = self._columns.get(folded(unit_in(key).rest))
        return name if self.facts.get(name or "", "text") != "text" else key

    def renamed(self, entry: FileEntry) -> FileEntry:
        """Renames an entry's keys to the task's names. Other keys stay, but for the index that pandas writes."""
        if (written := self._headings.get(keys := tuple(entry.fields))) is None:
            written = {}
            for key in keys:
                if (name := self._name_of(key)) in written:
                    cause = f"{written[name]!r} and {key!r} both stand for {name}; map one to null in data.columns"
                    raise Unreadable(cause, entry.line)
                if name and not is_unnamed(name):
                    written[name] = key
            self._headings[keys] = written
        return replace(entry, fields={name: entry.fields[key] for name, key in written.items()}, headings=written)
