"""The interface of a task's outcome, and the facts that it rests on. `role` is always the agent's."""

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
    """How an unknown fact is drawn: `between` two figures, perhaps `times` another fact or `around` one."""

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
    """A fact as a task file declares it. A private fact that its role may `tell` reaches that role's writer."""

    type: Literal["text", "amount", "number"] = "text"
    private_to: str | None = None
    optional: bool = False
    guess: Guess | None = None
    # Out of the digest of the facts, since it means nothing under acts=text.
    tell: bool = Field(False, repr=False)


class Judge(Protocol):
    """A model that answers questions about a dialogue. None means that its answer could not be read."""

    @property
    def threshold(self) -> float: ...

    @property
    def veto(self) -> bool:
        """Whether one vote for no deal is enough, as under PPDPP's protocol."""

    def prompt(self, name: str, **values: object) -> str: ...

    def fill(self, template: str) -> str: ...

    async def agreement(self, question: str, seed: int, examples: Examples | None = None) -> Verdict | None:
        """Asks whether there is a deal, on whatever terms."""

    async def choose(
        self, question: str, options: Sequence[Option], seed: int, shown: bool = True
    ) -> Choice | None: ...


@dataclass(frozen=True)
class Names:
    """The roles, facts and strategies that an outcome refers to. `drawn` are the facts that it can guess."""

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
    assumed: Sequence[str] = ()
    """The roles whose interests the task leaves out."""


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
    _roles: Sequence[str] = PrivateAttr(default=())

    def declare(self, facts: Mapping[str, FactSpec], roles: Sequence[str]) -> None:
        """Gives the outcome its task's roles and facts: who sees each, and how each is guessed."""
        self._facts, self._roles = facts, roles

    @abstractmethod
    async def verdict(self, judge: Judge, dialogue: Dialogue, seed: int) -> Verdict | None: ...

    @abstractmethod
    def worth(self, scenario: Scenario, role: str, verdict: Verdict) -> float | None:
        """The agent's value, up to 1, if the dialogue ends here. None stands for the configured value of a failure."""

    @property
    def least_worth(self) -> float:
        return 0.0

    @property
    def names(self) -> Names:
        return Names()

    @property
    def templates(self) -> dict[str, str]:
        """The outcome's fields that are templates over the public facts, by name."""
        return {}

    def hidden_facts(self, roles: Sequence[str]) -> Mapping[str, str]:
        """The facts that it draws although the task does not declare them, each with the role that may see it."""
        return {}

    def functions(self, scenario: Scenario | None = None) -> dict[str, object]:
        """The functions that the task's templates may call, by name."""
        return {}

    def require_sound(self, scenario: Scenario) -> None:
        """Raises a UserError for facts that leave the outcome's worth undefined."""

    def guessed(self, known: Dialogue, role: str, seed: int) -> Scenario:
        """Returns the scenario with the other side's private facts drawn."""
        return known.scenario

    def deal_on(self, scenario: Scenario, terms: Terms, role: str) -> Verdict:
        return Verdict("success", "exact", score=1.0)

    def scores(self, scenario: Scenario, role: str, deal: Verdict | None) -> dict[str, float]:
        """The scores that are stored of an episode that ended with this deal, or with none."""
        return {}

    def readings(self, dialogue: Dialogue) -> dict[str, float | None]:
        """The figures that are stored of the last exchange, such as its two offers."""
        return {}

    def is_closed(self, dialogue: Dialogue) -> bool:
        """Whether rules can tell that the dialogue is over. A judge finds the rest when a search starts."""
        return False

    def line_in_place_of(self, message: Message, dialogue: Dialogue) -> str | None:
        """The template of a safe line, if the message is read as going beyond its speaker's limit."""
        return None

    def is_legal(self, message: Message, dialogue: Dialogue) -> bool:
        """Whether a search may be rewarded for the message."""
        return self.line_in_place_of(message, dialogue) is None

    def prospect(self, dialogue: Dialogue, role: str, settings: SearchSettings) -> float:
        """Estimates the value of a dialogue that is still open, and so has no worth yet."""
        return 0.0
