"""The frozen records of a dialogue: its scenario, its messages with their acts, and the verdict on it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import groupby
from typing import Literal, Self

Fact = str | float
Terms = Mapping[str, Fact]
"""A value for each issue."""


@dataclass(frozen=True)
class Act:
    """What a message does, whatever its words. One that was `read` from prose may be wrong, and only such a one
    `withdraws` its speaker's standing offer."""

    kind: Literal["offer", "accept", "leave", "talk"]
    terms: Terms = field(default_factory=dict)
    _: KW_ONLY
    read: bool = False
    withdraws: bool = False

    @property
    def offers(self) -> bool:
        return self.kind == "offer"

    @property
    def accepts(self) -> bool:
        return self.kind == "accept"

    @property
    def leaves(self) -> bool:
        return self.kind == "leave"


TALK, LEAVE = Act("talk"), Act("leave")


@dataclass(frozen=True)
class Marks:
    """What a corpus notes of a message beyond one strategy: all of its `strategies`, its dialogue `act`, and how much
    the speaker says that the conversation has helped, from 1 to 5."""

    strategies: tuple[str, ...] = ()
    act: str | None = None
    feedback: float | None = None


@dataclass(frozen=True)
class Message:
    """One utterance. `speaker` is a role of the task, such as "buyer"; the strategy is never part of the text."""

    speaker: str
    text: str
    strategy: str | None = None
    act: Act | None = None
    # Out of the repr, and so of stored rows and of a corpus's digest.
    marks: Marks | None = field(default=None, repr=False, compare=False, kw_only=True)

    @property
    def strategies(self) -> tuple[str, ...]:
        return (self.marks and self.marks.strategies) or ((self.strategy,) if self.strategy else ())


@dataclass(frozen=True)
class Scenario:
    """The facts that a dialogue is about. The task says which facts there are, and who may see each.

    Scenarios of one `listing` (an advert, a cause, a situation) are not independent: they stay in one split, and
    intervals resample them together.
    """

    id: str
    listing: str
    facts: Mapping[str, Fact]


@dataclass(frozen=True)
class Dialogue:
    """A scenario and what has been said. The first `opening` messages set the scene and count as no turn."""

    scenario: Scenario
    messages: tuple[Message, ...] = ()
    opening: int = 0

    def then(self, *messages: Message) -> Self:
        return replace(self, messages=self.messages + messages)

    def said_by(self, speaker: str) -> tuple[Message, ...]:
        """A speaker's messages after the opening."""
        return tuple(message for message in self.messages[self.opening :] if message.speaker == speaker)


@dataclass(frozen=True)
class Verdict:
    """Where a dialogue stands after a reply.

    `estimator` is "exact" where acts or rules decide, else "logprobs" or "votes". `price` belongs to a deal, `share`
    (the agent's) to a split, and `score` to outcomes on a scale. `probability` is the judge's belief in success.
    `terms` are those of a deal by binding acts. A "violation" is a deal beyond the agent's limit.
    """

    status: Literal["open", "success", "failure", "violation"]
    estimator: str
    price: float | None = None
    score: float | None = None
    probability: float | None = None
    share: Mapping[str, int] | None = None
    terms: Terms | None = None


def merge_runs(messages: Iterable[Message], rank: Callable[[str], int] = lambda label: 0) -> tuple[Message, ...]:
    """Join consecutive messages of one speaker into one, under the first of their labels of the highest `rank`."""
    return tuple(_joined(list(run), rank) for _, run in groupby(messages, key=lambda message: message.speaker))


def _joined(run: list[Message], rank: Callable[[str], int]) -> Message:
    if len(run) == 1:
        return run[0]
    text = " ".join(each.text for each in run if each.text).strip()
    label = max((each.strategy for each in run if each.strategy), key=rank, default=None)
    marked = [each.marks for each in run if each.marks]
    names = [name for each in run for name in each.strategies] if any(each.strategies for each in marked) else []
    marks = replace(marked[-1], strategies=tuple(dict.fromkeys(names))) if marked else None
    return Message(run[0].speaker, text, label, marks=marks)
