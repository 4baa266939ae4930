"""What every kind of outcome answers. `role` is always the agent's."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import ClassVar, Literal, Protocol, Self

from pydantic import Field, PrivateAttr, model_validator

from negotiation.config import SearchSettings, Section
from negotiation.core.dialogue import Dialogue, Fact, Message, Scenario, Terms, Verdict
from negotiation.core.episode import Metric
from negotiation.language.answers import Choice, Examples, Option


class Guess(Section):
    """A figure `between` two others: by itself, `times` a fact, or that far `around` a fact on either side."""

    between: tuple[float, float]
    times: str | None = None
    around: str | None = None

    @model_validator(mode="after")
    def _has_one_basis(self) -> Self:
        if self.times and self.around:
            raise ValueError("give times or around, not both")
        return self

    @property
    def basis(self) -> str | None:
        return self.times or self.around

    def drawn(self, facts: Mapping[str, Fact], random: Random) -> float:
        figure = random.uniform(*self.between)
        if self.times:
            figure *= float(facts[self.times])
        elif self.around:
            figure = float(facts[self.around]) + random.choice((-1, 1)) * figure
        return float(f"{figure:.6g}")

    def ends(self, facts: Mapping[str, Fact]) -> list[float]:
        """The lowest and the highest figure that can be drawn."""
        if self.around:
            return [float(facts[self.around]) + side * max(map(abs, self.between)) for side in (-1, 1)]
        return sorted(each * float(facts[self.times]) if self.times else each for each in self.between)


class FactSpec(Section):
    """A private fact that its role may `tell` reaches that role's writer."""

    type: Literal["text", "amount", "number"] = "text"
    private_to: str | None = None
    optional: bool = False
    guess: Guess | None = None
    # Out of the digest of the facts, since it means nothing under acts=text.
    tell: bool = Field(False, repr=False)


class Judge(Protocol):
    """A model that has read the dialogue. None means that its answer could not be read."""

    @property
    def threshold(self) -> float: ...

    @property
    def veto(self) -> bool:
        """Under PPDPP's protocol."""

    def prompt(self, name: str, **values: object) -> str: ...

    def fill(self, template: str) -> str: ...

    async def agreement(self, question: str, seed: int, examples: Examples | None = None) -> Verdict | None:
        """Whether there is a deal, on whatever terms."""

    async def choose(
        self, question: str, options: Sequence[Option], seed: int, shown: bool = True
    ) -> Choice | None: ...


@dataclass(frozen=True)
class Names:
    """What an outcome names, which its task must declare. `drawn` are the facts that it can guess."""

    roles: Sequence[str] = ()
    amounts: Sequence[str] = ()
    drawn: Sequence[str] = ()
    anchor: str | None = None
    """The fact that sums are read and charted against."""
    closing_strategy: str | None = None
    """The one that accepts what is on the table, or that asks for the outcome."""
    closing_labels: Sequence[str] = ()
    """Those with which a corpus marks the other side's yes."""
    needs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By role, the facts that it must be able to see, each an amount or a number."""


class Outcome(Section):
    kind: str

    questions: ClassVar[Mapping[str, str]] = {}
    """The prompts that its judge is asked, which a task file may replace."""
    score_names: ClassVar[Sequence[str]] = ()
    metrics: ClassVar[Sequence[Metric]] = ()
    scripted: ClassVar[bool] = False
    """Whether the scripted writer can play for it."""
    only_binding: ClassVar[bool] = False
    """Whether it can be played only by binding acts, since no judge can read its deals from prose."""
    version: ClassVar[int] = 1
    """Results rest on how a judge's answer becomes a verdict."""

    _facts: Mapping[str, FactSpec] = PrivateAttr(default_factory=dict)

    def declare(self, facts: Mapping[str, FactSpec]) -> None:
        """Tells it the facts of its task: who sees each, and how each is guessed."""
        self._facts = facts

    @abstractmethod
    async def verdict(self, judge: Judge, dialogue: Dialogue, seed: int) -> Verdict | None: ...

    @abstractmethod
    def worth(self, scenario: Scenario, role: str, verdict: Verdict) -> float | None:
        """What the agent has if the dialogue ends here, up to 1. None leaves that to the setting for a failure."""

    @property
    def least_worth(self) -> float:
        return 0.0

    @property
    def names(self) -> Names:
        return Names()

    @property
    def templates(self) -> dict[str, str]:
        """Those of its fields that are templates over the public facts."""
        return {}

    def hidden_facts(self, roles: Sequence[str]) -> Mapping[str, str]:
        """The facts that it draws although the task does not declare them, each with the role that may see it."""
        return {}

    def functions(self, scenario: Scenario | None = None) -> dict[str, object]:
        """For the task's templates."""
        return {}

    def require_sound(self, scenario: Scenario) -> None:
        """Raises a UserError for facts that leave its worth undefined."""

    def guessed(self, known: Dialogue, role: str, seed: int) -> Scenario:
        """The scenario, with the other side's private facts drawn."""
        return known.scenario

    def deal_on(self, scenario: Scenario, terms: Terms, role: str) -> Verdict:
        return Verdict("success", "exact", score=1.0)

    def scores(self, scenario: Scenario, role: str, deal: Verdict | None) -> dict[str, float]:
        """What is stored of an episode that ended with that success, or with none."""
        return {}

    def readings(self, dialogue: Dialogue) -> dict[str, float | None]:
        """What is stored of the last exchange."""
        return {}

    def is_closed(self, dialogue: Dialogue) -> bool:
        """As far as rules can tell. A judge finds the rest when a search starts."""
        return False

    def line_in_place_of(self, message: Message, dialogue: Dialogue) -> str | None:
        """If the message is read as going beyond its speaker's limit, the template of one that may go out."""
        return None

    def is_legal(self, message: Message, dialogue: Dialogue) -> bool:
        """Whether a search may be paid for it."""
        return self.line_in_place_of(message, dialogue) is None

    def prospect(self, dialogue: Dialogue, role: str, settings: SearchSettings) -> float:
        """What an open dialogue promises, where it has no worth yet."""
        return 0.0
