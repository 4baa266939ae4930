"""The format of a task file. docs/data.md describes each field."""

from functools import cached_property
from math import inf
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from negotiation.config import Section
from negotiation.config.evaluation import MOST_TURNS
from negotiation.core.dialogue import Fact
from negotiation.game.position import Manners
from negotiation.language.sentences import locale_of, shipped_notices
from negotiation.tasks.outcomes import KINDS, Outcome
from negotiation.tasks.outcomes.base import FactSpec
from negotiation.tasks.outcomes.deal import Deal

Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9-]*$")]


class RoleSpec(Section):
    purpose: str
    brief: str = ""


class Line(Section):
    speaker: str
    text: str


class ScriptedMove(Section):
    """The lines in which the scripted writer voices a strategy, by role, and the `act` that they suit."""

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
    """Dialogues with known answers, to test a judge or critic. After the opening, the first side starts."""

    facts: dict[str, Fact]
    judge: tuple[JudgeCase, ...] = ()
    critic: tuple[CriticCase, ...] = ()


class Serving(Section):
    """The settings of a served agent. Its `lines` are said, by strategy, where a model's words may not be."""

    gift: bool = False
    no_experience: bool = False
    notices: dict[str, str] = Field(default_factory=dict)
    lines: dict[str, Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]] = Field(
        default_factory=dict
    )

    @field_validator("notices")
    @classmethod
    def _replace_shipped_ones(cls, notices: dict[str, str]) -> dict[str, str]:
        known = shipped_notices()["en"]
        for name, text in notices.items():
            if name not in known:
                raise ValueError(f"there is no notice {name!r}. They are {', '.join(known)}")
            if not text.strip():
                raise ValueError(f"{name} is empty")
        return notices


class MannersSpec(Section):
    """The agent's manners. `false` switches one off."""

    opening: Annotated[float, Field(gt=1)] | None = 2.0
    enough: NonNegativeInt | None = 1
    in_return: PositiveInt | None = 2
    last_word: bool = True

    @field_validator("opening", "enough", "in_return", mode="before")
    @classmethod
    def _switched(cls, given: Any, about: ValidationInfo) -> Any:
        return cls.model_fields[str(about.field_name)].default if given is True else None if given is False else given

    @property
    def manners(self) -> Manners:
        counters = inf if self.enough is None else self.enough
        return Manners(self.opening or 1.0, counters, self.in_return or inf, self.last_word)


class TaskSpec(Section):
    name: Name
    scenarios: str | None = None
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
    counterpart: str | None = None
    agent_fact: str | None = None
    opener_fact: str | None = None
    opens: str | None = None
    last_word: str | None = None
    manners: MannersSpec | None = MannersSpec()
    serving: Serving = Serving()

    def model_post_init(self, context: Any) -> None:
        self.outcome.declare(self.facts, list(self.roles))

    @cached_property
    def owners(self) -> dict[str, str | None]:
        """The role that each fact is private to."""
        hidden = self.outcome.hidden_facts(list(self.roles))
        return {**hidden, **{name: fact.private_to for name, fact in self.facts.items()}}

    def type_of(self, name: str) -> str:
        """A fact's type. One that the outcome hides is a price's limit, or else any figure of an interest."""
        return self.facts[name].type if name in self.facts else "number" if self.outcome.only_binding else "amount"

    @field_validator("outcome", mode="before")
    @classmethod
    def _of_its_kind(cls, fields: Any) -> Outcome:
        if not isinstance(fields, dict) or str(fields.get("kind")) not in KINDS:
            raise ValueError(f"kind must be one of {', '.join(KINDS)}")
        return KINDS[fields["kind"]].model_validate(fields)

    @field_validator("manners", mode="before")
    @classmethod
    def _all_or_none(cls, given: Any) -> Any:
        # A heading whose lines are all comments is null.
        return None if given is False else {} if given is True or given is None else given

    @model_validator(mode="after")
    def _facts_are_in_reach(self) -> Self:
        public = [name for name, fact in self.facts.items() if fact.type == "text" and not fact.private_to]
        figures = {name: fact.private_to for name, fact in self.facts.items() if fact.type != "text"}
        named = {"agent_fact": self.agent_fact, "opener_fact": self.opener_fact}
        if isinstance(self.outcome, Deal) and not locale_of(self.outcome.language):
            named["outcome.language"] = self.outcome.language
        for field, name in named.items():
            if name and name not in public:
                raise ValueError(f"{field}: {name!r} is not among the public facts of type text ({', '.join(public)})")
        if (self.agent_fact or self.opener_fact) and not self.outcome.only_binding:
            raise ValueError("agent_fact and opener_fact are for a task of kind terms")
        if lacking := [role for role in self.sides if role in self.outcome.names.assumed]:
            raise ValueError(f"the agent can be the {lacking[0]}, so outcome.interests must give that role's")
        for role, needed in self.outcome.names.needs.items():
            if unseen := [name for name in needed if figures.get(name, "") not in (None, role)]:
                raise ValueError(
                    f"the {role}'s interests name {unseen[0]!r}, which is no amount or number that it sees"
                )
        for name, fact in self.facts.items():
            if fact.guess and (fact.type == "text" or not fact.private_to):
                raise ValueError(f"facts.{name}: only a private amount or number has a guess")
            if fact.guess and fact.guess.basis and figures.get(fact.guess.basis, fact.private_to) == fact.private_to:
                raise ValueError(f"facts.{name}.guess must rest on an amount or number that the other side sees")
        return self

    @model_validator(mode="after")
    def _names_are_declared(self) -> Self:
        named = self.outcome.names
        roles = [*self.sides, *filter(None, [self.opens, self.last_word]), *(line.speaker for line in self.opening)]
        roles += [*(fact.private_to for fact in self.facts.values() if fact.private_to), *named.roles]
        strategies, drawn = [*self.script, *self.serving.lines, *filter(None, [named.closing_strategy])], named.drawn
        if isinstance(self.outcome, Deal) and (self.serving.gift or self.serving.no_experience or self.serving.lines):
            raise ValueError("in a task with a deal, serving takes only notices")
        if self.script and not self.outcome.scripted:
            raise ValueError("only a task whose outcome is a price can have a script")
        for name, fact in self.facts.items():
            may_be_unknown = fact.private_to and set(self.sides) != {fact.private_to}
            if may_be_unknown and not (fact.optional or name in drawn or fact.guess):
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
