"""The format of a task file. docs/data.md describes each field."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, StringConstraints, field_validator, model_validator

from negotiation.config import Section
from negotiation.config.settings import MOST_TURNS
from negotiation.core.dialogue import Fact
from negotiation.outcomes import KINDS, Outcome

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
    weight: PositiveFloat = 1.0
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
    outcome: Outcome
    quality: dict[str, str]
    feedback: dict[str, str] | None = None
    prompts: dict[str, str]
    script: dict[str, ScriptedMove] = Field(default_factory=dict)
    checks: Checks | None = None

    @field_validator("outcome", mode="before")
    @classmethod
    def _of_its_kind(cls, fields: Any) -> Outcome:
        if not isinstance(fields, dict) or str(fields.get("kind")) not in KINDS:
            raise ValueError(f"kind must be one of {', '.join(KINDS)}")
        return KINDS[fields["kind"]].model_validate(fields)

    @model_validator(mode="after")
    def _names_are_declared(self) -> Self:
        named = self.outcome.names
        roles = [*self.sides, *(line.speaker for line in self.opening)]
        roles += [*(fact.private_to for fact in self.facts.values() if fact.private_to), *named.roles]
        strategies, drawn = [*self.script, *filter(None, [named.closing_strategy])], named.drawn
        if self.script and not self.outcome.scripted:
            raise ValueError("only a task whose outcome is a price can have a script")
        for name, fact in self.facts.items():
            if fact.private_to and set(self.sides) != {fact.private_to} and not fact.optional and name not in drawn:
                raise ValueError(f"the fact {name!r} must be optional: a search plays the {fact.private_to} without it")
        declared_amounts = [name for name, fact in self.facts.items() if fact.type == "amount"]
        for kind, used, declared in (
            ("roles", roles, list(self.roles)),
            ("strategies", strategies, list(self.strategies)),
            ("facts of type amount", named.amounts, declared_amounts),
        ):
            for name in used:
                if name not in declared:
                    raise ValueError(f"{name!r} is not among the {kind} ({', '.join(declared)})")
        return self
