"""A kept conversation. It holds all that is shown of it, so it opens without its task. This is a stored format: a new
field needs a default."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from negotiation.core.dialogue import TALK, Act, Dialogue, Fact, Message, Scenario
from negotiation.game.table import Table, said_in
from negotiation.serving.conduct.notices import Question, Standing
from negotiation.serving.scene import Source

Group = Literal["flagged", "pending", "stranded", "open", "closed"]
Author = Literal["opening", "person", "agent", "operator"]
_NO_CAP = 10**9


class CaseKey(NamedTuple):
    """A case, as one side of a task negotiates it."""

    task: str
    role: str
    id: str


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
    """What a conversation is about. `shown` are the public facts and `private` the agent's, as people read them.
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

    @property
    def case(self) -> CaseKey | None:
        """The operator's case that a deal would close."""
        return CaseKey(self.task, self.role, self.scenario.id) if self.source == "case" and self.issues else None


@dataclass(frozen=True)
class Entry:
    """A message. `plain` is its text without code's notices, and `written` its act's terms as people read them.
    `sent` holds digests of the request's Idempotency-Key and of its body. The act of an `aside` does not reach the
    table. A message that `asks` for a confirmation holds only until the next one."""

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
    aside: bool = False
    asks: Question | None = None


@dataclass(frozen=True)
class Conversation:
    """A conversation with its messages and its status. `version` counts its changes.

    `taken_over` is the number of messages that there were when the operator took over. The latest sign of danger is
    `dealt_with` once an operator has said so. `trouble` says how the conversation no longer fits the server's task or
    cases. While it is `frozen`, no offer can be made or accepted.
    """

    id: str
    about: About
    standing: Standing = field(default_factory=Standing)
    entries: tuple[Entry, ...] = ()
    taken_over: int | None = None
    version: int = 0
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    dealt_with: bool = False
    trouble: str = ""
    frozen: bool = False

    def then(self, *entries: Entry, standing: Standing | None = None) -> Self:
        """The conversation with more messages. A flag outlasts any change of status."""
        standing = standing or self.standing
        standing = replace(standing, flag=standing.flag or self.standing.flag)
        updated = time.time() if entries else self.updated
        return replace(self, entries=self.entries + entries, standing=standing, updated=updated)

    def told(self, author: Author, text: str, standing: Standing | None = None, act: Act | None = None) -> Self:
        """The conversation with one of code's messages, which is an aside unless it has an act."""
        return self.then(Entry(author, self.about.role, text, "", act, aside=act is None), standing=standing)

    @property
    def is_live(self) -> bool:
        return self.standing.status in ("open", "pending")

    @property
    def group(self) -> Group:
        """Where the operator finds it. This must not rest on the messages, since lists are read without them."""
        status = self.standing.status
        if self.standing.flag == "crisis" and not self.dealt_with:
            return "flagged"
        if status == "open" and self.trouble and self.taken_over is None:
            return "stranded"
        return "pending" if status == "pending" else "open" if status in ("open", "stopped") else "closed"

    @property
    def question(self) -> Question | None:
        return self.entries[-1].asks if self.entries else None

    def as_asked_by(self, moment: float) -> Self:
        """Drops a question that was put after this moment: a message that was already on its way cannot answer it."""
        if not (self.question and self.entries[-1].at > moment):
            return self
        return replace(self, entries=(*self.entries[:-1], replace(self.entries[-1], asks=None)))

    @cached_property
    def undone(self) -> int:
        """The number of messages before this side's latest withdrawal, which undoes any deal among them."""
        own = ((place, each.act) for place, each in enumerate(self.entries) if each.speaker == self.about.role)
        return max((place for place, act in own if act and act.withdraws), default=0)

    def messages(self, opening: bool = True) -> list[Message]:
        """The messages that reach the table. Of a deal that was undone, what the other side accepted is their offer."""
        messages, undone = [], self.undone
        for place, entry in enumerate(self.entries):
            act = entry.act
            if act and act.kind == "accept" and place < undone:
                act = TALK if entry.speaker == self.about.role else replace(act, kind="offer")
            if not entry.aside and (opening or entry.author != "opening"):
                messages.append(Message(entry.speaker, entry.text, entry.strategy, act))
        return messages

    @cached_property
    def table(self) -> Table:
        """The table after its acts. It has no turn cap, which holds only for the agent."""
        dialogue = Dialogue(self.about.scenario, tuple(self.messages()))
        return Table.empty((self.about.role, self.about.other_role), _NO_CAP).after_all(said_in(dialogue, 0))
