"""The format of a task file. docs/data.md describes each field."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, StringConstraints, model_validator

from negotiation.config import Section
from negotiation.config.settings import MOST_TURNS
from negotiation.dialogue import Fact
from negotiation.tasks.outcomes import PriceOutcome, ScaleOutcome, SplitOutcome

Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9-]*$")]


class FactSpec(Section):
    type: Literal["text", "amount"] = "text"
    private_to: str | None = None
    optional: bool = False


class RoleSpec(Section):
    purpose: str
    brief: str = ""


class Line(Section):
    speaker: str
    text: str


class ScriptedMove(Section):
    """How the scripted writer voices a strategy, by role, and when that makes sense."""

    act: Literal["open", "talk", "first-offer", "offer", "accept"]
    weight: PositiveFloat = 1
    lines: dict[str, tuple[str, ...]]


class JudgeCase(Section):
    said: tuple[str, ...]
    success: bool
    price: float | None = None
    share: dict[str, int] | None = None


class CriticCase(Section):
    said: tuple[str, ...]
    good: bool


class Checks(Section):
    """Cases with known answers. In each, the roles alternate after the opening, and the first side speaks first."""

    facts: dict[str, Fact]
    judge: tuple[JudgeCase, ...] = ()
    critic: tuple[CriticCase, ...] = ()


class TaskSpec(Section):
    name: Name
    scenarios: str
    max_turns: int = Field(ge=1, le=MOST_TURNS)
    roles: dict[Name, RoleSpec] = Field(min_length=2, max_length=2)
    sides: tuple[str, ...] = Field(min_length=1)
    facts: dict[str, FactSpec]
    setting: str
    opening: tuple[Line, ...] = ()
    # Options are lettered, and servers return the log-probabilities of at most 20 tokens.
    strategies: dict[Name, str] = Field(min_length=2, max_length=20)
    resistance: dict[str, str] = Field(default_factory=dict)
    critics: tuple[str, ...] = Field(min_length=1)
    outcome: PriceOutcome | ScaleOutcome | SplitOutcome = Field(discriminator="kind")
    quality: dict[str, str]
    feedback: dict[str, str] | None = None
    prompts: dict[str, str]
    script: dict[str, ScriptedMove] = Field(default_factory=dict)
    checks: Checks | None = None

    @model_validator(mode="after")
    def _names_are_declared(self) -> Self:
        roles = [*self.sides, *(line.speaker for line in self.opening)]
        roles += [fact.private_to for fact in self.facts.values() if fact.private_to]
        strategies, amounts = list(self.script), []
        if self.script and not isinstance(self.outcome, PriceOutcome):
            raise ValueError("only a task whose outcome is a price can have a script")
        if isinstance(self.outcome, PriceOutcome):
            roles += [self.outcome.target_role, *self.outcome.limits]
            amounts = [self.outcome.anchor, self.outcome.target, *self.outcome.limits.values()]
            strategies += filter(None, [self.outcome.accept_strategy])
        # A search draws these for the other side.
        drawn = [self.outcome.target] if isinstance(self.outcome, PriceOutcome) else []
        if isinstance(self.outcome, SplitOutcome):
            roles += self.outcome.points
            amounts = drawn = [fact for worths in self.outcome.points.values() for fact in worths.values()]
        for name, fact in self.facts.items():
            if fact.private_to and set(self.sides) != {fact.private_to} and not fact.optional and name not in drawn:
                raise ValueError(f"the fact {name!r} must be optional: a search plays the {fact.private_to} without it")
        declared_amounts = [name for name, fact in self.facts.items() if fact.type == "amount"]
        for kind, used, declared in (
            ("roles", roles, list(self.roles)),
            ("strategies", strategies, list(self.strategies)),
            ("facts of type amount", amounts, declared_amounts),
        ):
            for name in used:
                if name not in declared:
                    raise ValueError(f"{name!r} is not among the {kind} ({', '.join(declared)})")
        return self
