"""A kept conversation. It holds all that is shown of it, so it opens without its task. This is a stored format: a new
field needs a default."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from negotiation.conduct.standing import Standing
from negotiation.core.dialogue import TALK, Act, Dialogue, Fact, Message, Scenario
from negotiation.deals.table import Table, table_of
from negotiation.serving.scene import Source

Group = Literal["flagged", "pending", "open", "closed"]
Author = Literal["opening", "person", "agent", "operator"]
_NO_CAP = 10**9


@dataclass(frozen=True)
class IssueForm:
    """What a page needs to ask for an issue's value. `options` are values with their wording."""

    name: str
    label: str
    currency: str | None
    step: float | None
    options: tuple[tuple[Fact, str], ...]


@dataclass(frozen=True)
class About:
    """What was settled at the start. `shown` are the public facts and `private` the agent's, as people read them.
    `guessed` are the other side's, where training cannot do without."""

    task: str
    model: str
    role: str
    other_role: str
    source: Source
    scenario: Scenario
    setting: str
    shown: Mapping[str, str]
    private: Mapping[str, str]
    issues: tuple[IssueForm, ...]
    approval: bool
    own_words: str | None
    guessed: Mapping[str, Fact]


@dataclass(frozen=True)
class Entry:
    """A message. `plain` is its text without code's notices, and `written` its act's terms as people read them.
    `sent` holds digests of the request's Idempotency-Key and of its body."""

    author: Author
    speaker: str
    text: str
    plain: str
    act: Act | None = None
    written: str = ""
    strategy: str | None = None
    details: Mapping[str, Any] | None = None
    sent: tuple[str, str] | None = None
    at: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Conversation:
    """`taken_over` is the number of messages that there were when the operator took over. `version` counts changes."""

    id: str
    about: About
    standing: Standing = field(default_factory=Standing)
    entries: tuple[Entry, ...] = ()
    taken_over: int | None = None
    version: int = 0
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)

    def then(self, *entries: Entry, standing: Standing | None = None) -> Self:
        return replace(self, entries=self.entries + entries, standing=standing or self.standing)

    @property
    def group(self) -> Group:
        status = self.standing.status
        if status == "stopped":
            own = [each.author for each in self.entries if each.author != "person"]
            return "open" if own[-1:] == ["operator"] else "flagged"
        return "pending" if status == "pending" else "open" if status == "open" else "closed"

    @property
    def table(self) -> Table:
        """Without a turn cap, which holds only for the agent. To take over undoes a deal that was pending, and what the
        other side had accepted is then their offer."""
        messages = []
        for place, entry in enumerate(self.entries):
            act = entry.act
            if act and act.kind == "accept" and place < (self.taken_over or 0):
                act = TALK if entry.speaker == self.about.role else replace(act, kind="offer")
            messages.append(Message(entry.speaker, entry.text, act=act))
        return table_of(
            Dialogue(self.about.scenario, tuple(messages)), (self.about.role, self.about.other_role), _NO_CAP
        )
