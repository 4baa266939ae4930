"""A deal on several issues: how a task file states issues and interests, and the positions that they give."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cached_property, partial
from itertools import pairwise
from random import Random
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from negotiation.config import Section
from negotiation.core.dialogue import Dialogue, Fact, Scenario, Verdict
from negotiation.core.errors import UserError
from negotiation.game.interests import Firm, Interest, Linear, firm, linear, listed
from negotiation.game.issues import LARGEST, Issue, multiple
from negotiation.game.manners import Aim
from negotiation.game.position import Position
from negotiation.language.sentences import locale_of, written_figure
from negotiation.tasks.outcomes.base import Judge, Names
from negotiation.tasks.outcomes.deal import DEAL_METRICS, DEAL_SCORES, Deal

Figure = float | str
"""A number, or the name of a fact."""

# On the way from the agent's best to their own, the limit of a side that is assumed is no nearer than this. So a
# target may be within reach.
_NEAREST_ASSUMED_LIMIT = -0.6


def _has_no_truth_values(given: Any) -> Any:
    if isinstance(given, list | dict) and any(isinstance(each, bool) for each in given):
        raise ValueError("YAML reads yes, no, on and off as truth values: put them in quotes")
    return given


class IssueSpec(Section):
    """One issue of a deal. `names` translates its options. On a `shared` issue both sides may want the same.
    `present` is the list price, or the term that holds now."""

    type: Literal["amount", "number", "choice"]
    currency: str | None = None
    step: float | None = Field(None, ge=1e-9)
    between: tuple[float, float] | None = None
    options: tuple[Fact, ...] = Field((), max_length=100)
    label: str | dict[str, str] | None = None
    names: dict[str, dict[str, str]] = Field(default_factory=dict)
    shared: bool = False
    present: Figure | None = None

    _quoted = field_validator("options", mode="before")(_has_no_truth_values)

    @model_validator(mode="after")
    def _has_legal_values(self) -> Self:
        if self.type == "choice" and not self.options:
            raise ValueError("a choice needs options")
        if "options" in self.model_fields_set and not self.options:
            raise ValueError("options is empty, so no value is legal")
        if self.type != "choice" and any(isinstance(each, str) for each in self.options):
            raise ValueError("options that are words need type: choice")
        if self.type == "choice" and self.present is not None:
            raise ValueError("only an amount or a number has a present term")
        if self.options and (self.step or self.between):
            raise ValueError("give either options, or step and between")
        if len(set(self.values)) < len(self.options):
            raise ValueError("an option is given twice")
        if self.between:
            low, high = self.between
            if not low <= self.issue("").nearest_valid(low, 1) <= high:
                raise ValueError("no value is legal: between is [lowest, highest], with a multiple of step in it")
        return self

    @property
    def values(self) -> tuple[Fact, ...]:
        return tuple(map(self.spelt, self.options))

    def spelt(self, option: Fact) -> Fact:
        return f"{option:g}" if self.type == "choice" and not isinstance(option, str) else option

    def issue(self, name: str, width: float = 0.0) -> Issue:
        """Builds the game's issue. Offers are rounded to a power of ten, of which some hundreds fit in `width`."""
        low, high = self.between or (0.0 if self.type == "amount" else -LARGEST, LARGEST)
        grain = 10.0 ** (math.floor(math.log10(width)) - 2) if width else 1.0
        if self.step:
            grain = multiple(10 ** max(0, math.floor(math.log10(grain / self.step) + 1e-9)), self.step)
        return Issue(name, self.values, low, high, self.step, grain)


class InterestSpec(Section):
    """What a role wants of an issue: a `best` and a `limit`, which if equal are a firm requirement, or `values` for the
    options, of which those below 0 are beyond the limit."""

    best: Figure | None = None
    limit: Figure | None = None
    values: dict[Fact, Figure] | None = None
    weight: Figure = 1.0

    _quoted = field_validator("values", mode="before")(_has_no_truth_values)

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if (self.best is None, self.limit is None) != (self.values is not None,) * 2:
            raise ValueError("give either best and limit, or values")
        return self

    @property
    def figures(self) -> list[Figure]:
        return [
            each for each in (self.best, self.limit, self.weight, *(self.values or {}).values()) if each is not None
        ]

    @property
    def limiting_facts(self) -> set[str]:
        """The facts that decide which values are within the limit."""
        return {each for each in (self.best, self.limit, *(self.values or {}).values()) if isinstance(each, str)}

    def direction(self, ranges: Mapping[str, Sequence[float]], ends: tuple[float, float]) -> int:
        """+1 if the task shows that more is better, -1 if less is, and 0 if it does not show which.

        `ranges` has the lowest and highest value of some facts. Any other may lie anywhere between the issue's `ends`.
        """

        def reach(figure: Figure | None) -> list[float]:
            known = [figure, figure] if isinstance(figure, float) else ranges.get(figure or "", ends)
            return [min(ends[1], max(ends[0], each)) for each in known]

        if self.values is None:
            rises = [best - limit for best, limit in zip(reach(self.best), reach(self.limit), strict=True)]
        else:
            worths = [] if self.limiting_facts else [float(self.values[option]) for option in sorted(self.values)]
            rises = [higher - lower for lower, higher in pairwise(worths)]
        return any(each > 0 for each in rises) - any(each < 0 for each in rises)


class RoleInterests(Section, extra="allow"):
    """A role's interest in each issue, under the issue's name, and the worth of no deal."""

    __pydantic_extra__: dict[str, InterestSpec]
    no_deal: Figure = 0.0

    @property
    def by_issue(self) -> dict[str, InterestSpec]:
        return self.__pydantic_extra__

    @cached_property
    def facts(self) -> list[str]:
        figures = [self.no_deal, *(figure for each in self.by_issue.values() for figure in each.figures)]
        return [each for each in figures if isinstance(each, str)]


class TermsOutcome(Deal):
    issues: dict[str, IssueSpec] = Field(min_length=1, max_length=8)
    interests: dict[str, RoleInterests] = Field(min_length=1, max_length=2)
    accept_strategy: str | None = None
    firm_concessions: bool = False

    only_binding = True
    score_names = DEAL_SCORES
    metrics = DEAL_METRICS

    @model_validator(mode="after")
    def _every_issue_has_a_worth(self) -> Self:
        for role, own in self.interests.items():
            if own.by_issue.keys() != self.issues.keys():
                raise ValueError(f"interests.{role} must give each of {', '.join(self.issues)}, and nothing else")
            for name, interest in own.by_issue.items():
                issue, where = self.issues[name], f"interests.{role}.{name}"
                if interest.values is None and issue.type == "choice":
                    raise ValueError(f"{where} needs values, since {name} is a choice")
                if interest.values is not None and {*map(issue.spelt, interest.values)} != ({*issue.values} or None):
                    raise ValueError(f"{where}.values must give each of the issue's options, and nothing else")
            if not any(each.weight for each in own.by_issue.values()):
                raise ValueError(f"interests.{role}: the weights are all 0")
        return self

    @property
    def names(self) -> Names:
        facts = [fact for own in self.interests.values() for fact in own.facts]
        present = [each.present for each in self.issues.values() if isinstance(each.present, str)]
        needs = {
            role: [*(self.interests[role].facts if role in self.interests else ()), *present] for role in self._roles
        }
        assumed = [role for role in self._roles if role not in self.interests]
        return Names(
            list(self.interests), drawn=facts, closing_strategy=self.accept_strategy, needs=needs, assumed=assumed
        )

    @cached_property
    def _of_both(self) -> dict[str, RoleInterests]:
        """Each role's interests. Those that the task leaves out are hidden facts, which are then drawn."""
        given = next(iter(self.interests.values()))

        def assumed(role: str, name: str) -> InterestSpec:
            its, own = f"the {role}'s {name}:", given.by_issue[name]
            if own.values:
                return InterestSpec(values={each: f"{its} {each}" for each in own.values}, weight=f"{its} weight")
            return InterestSpec(best=f"{its} best", limit=f"{its} limit", weight=f"{its} weight")

        return {
            role: self.interests.get(role) or RoleInterests(**{name: assumed(role, name) for name in self.issues})
            for role in self._roles
        }

    def hidden_facts(self, roles: Sequence[str]) -> Mapping[str, str]:
        return {
            name: role for role in self.names.assumed for name in self._of_both[role].facts if name not in self._facts
        }

    def limit_facts(self, role: str) -> Sequence[str]:
        return self._of_both[role].facts

    def aims(self, scenario: Scenario, role: str) -> Mapping[str, Aim]:
        """A target is a `best` that is a private fact, or a sum. Without a `present`, the other side's best stands for
        that if it is public, and else the role's own limit."""
        aims, (other,) = {}, self._of_both.keys() - {role}
        public = {name for name, fact in self._facts.items() if not fact.private_to and name in scenario.facts}
        for name, own in self._of_both[role].by_issue.items():
            issue, theirs = self.issues[name], self._of_both[other].by_issue[name].best
            is_secret = own.best not in public if isinstance(own.best, str) else issue.type == "amount"
            if is_secret and not issue.shared and own.best is not None and own.limit is not None:
                known = (each for each in (issue.present, theirs) if isinstance(each, float) or each in public)
                aims[name] = Aim(_figure(own.best, scenario), _figure(next(known, own.limit), scenario))
        return aims

    def guessed_position(self, scenario: Scenario, role: str, number: int) -> Position:
        """Weights are drawn where the task gives none. Those that it gives are the user's own guess, so every third
        guess has others, and may need more of a deal than the task says."""
        position, random = self.position(scenario, role), Random(number)
        has_weights = any("weight" in each.model_fields_set for each in self._of_both[role].by_issue.values())
        if len(self.issues) == 1 or (has_weights and number % 3):
            return position
        weighted = [(interest, 0.02 + random.random() ** 2) for _, interest, _ in position.parts]
        no_deal = position.no_deal or random.choice((0.0, random.uniform(0, 0.5) * position.top))
        return Position(weighted, no_deal * sum(weight for _, weight in weighted), self.firm_concessions)

    def functions(self, scenario: Scenario | None = None) -> dict[str, object]:
        currency = next((each.currency for each in self.issues.values() if each.currency), None)
        language = self.language_of(scenario) if scenario else "en"
        return {"money": partial(written_figure, language=language, currency=currency)}

    async def verdict(self, judge: Judge, dialogue: Dialogue, seed: int) -> Verdict | None:
        raise UserError("No judge decides a task of kind terms: its acts are always binding.")

    def worth(self, scenario: Scenario, role: str, verdict: Verdict) -> float | None:
        return None if verdict.terms is None else self.position(scenario, role).gain(verdict.terms)

    def new_position(self, scenario: Scenario, role: str) -> Position:
        own = self._of_both[role]
        if absent := [name for name in own.facts if name not in scenario.facts]:
            raise UserError(f"it lacks {absent[0]}")
        weighted = [
            (self._interest(name, role, scenario), _figure(own.by_issue[name].weight, scenario)) for name in self.issues
        ]
        if any(weight < 0 for _, weight in weighted):
            raise UserError("a weight is below 0")
        no_deal = _figure(own.no_deal, scenario)
        # Any deal meets a firm requirement at its best, so that weight is earned already.
        earned = sum(weight for interest, weight in weighted if isinstance(interest, Firm))
        position = Position(weighted, min(no_deal, max(0.0, no_deal - earned)), self.firm_concessions)
        if not position.can_agree:
            _require_a_cause_in_the_facts(own, position)
        return position

    def _interest(self, name: str, role: str, scenario: Scenario) -> Interest:
        spec, interest = self.issues[name], self._of_both[role].by_issue[name]
        if interest.values is not None:
            values = {spec.spelt(option): _figure(each, scenario) for option, each in interest.values.items()}
            return listed(spec.issue(name), values)
        assert interest.best is not None and interest.limit is not None
        best, limit = _figure(interest.best, scenario), _figure(interest.limit, scenario)
        issue = spec.issue(name, abs(best - limit))
        low, high = issue.ends
        # Where the task itself puts the best at one end, a limit beyond that end asks for more than there is.
        only_the_limit_varies = not isinstance(interest.best, str) and isinstance(interest.limit, str)
        if only_the_limit_varies and (limit > best >= high or limit < best <= low):
            return firm(issue, limit, 1 if limit > best else -1)
        if best == limit:
            return firm(issue, limit, self._shown_direction(issue, role, scenario))
        return linear(issue, best, limit)

    def _shown_direction(self, issue: Issue, role: str, scenario: Scenario) -> int:
        """Which way is better for a role that is firm: as its own interest shows, or else against the other side's.
        The other side's private facts are never read, since the role's acts would give them away."""
        owners = {name: fact.private_to for name, fact in self._facts.items() if fact.type != "text"}
        seen = {name: float(each) for name, each in scenario.facts.items() if owners.get(name, "") in (None, role)}
        ranges = {name: [figure, figure] for name, figure in seen.items() if owners[name] is None}
        for name, fact in self._facts.items():
            if fact.guess and fact.guess.basis in (None, *seen):
                ranges[name] = fact.guess.ends(seen)
        shown = {each: own.by_issue[issue.name].direction(ranges, issue.ends) for each, own in self._of_both.items()}
        own, (other,) = shown.pop(role), shown.values()
        return own or (0 if self.issues[issue.name].shared else -other)

    def require_opposed(self, own: Position, other: Position) -> None:
        """Refuses two sides that pull the same way, as when a limit is typed on the wrong side of the best."""
        for (name, one, _), (_, another, _) in zip(own.parts, other.parts, strict=True):
            specs = [each.by_issue[name] for each in self._of_both.values()]
            named = [figure for each in specs for figure in (each.best, each.limit) if isinstance(figure, str)]
            if named and not self.issues[name].shared and one.direction * another.direction > 0:
                raise UserError(
                    f"both sides want {'more' if one.direction > 0 else 'less'} of {name}. Check {', '.join(named)}; "
                    f"if that is meant, set issues.{name}.shared"
                )

    def leaves_no_range(self, scenario: Scenario, drawn: Set[str]) -> bool:
        for role, own in self._of_both.items():
            position = self.position(scenario, role)
            stuck = [own.by_issue[name] for name, interest, _ in position.parts if _has_no_range(interest)]
            if any(each.best != each.limit or each.values for each in stuck if each.limiting_facts & drawn):
                return True
            if not (position.can_agree or stuck) and not drawn.isdisjoint(own.facts):
                return True
        return False

    def drawn(self, scenario: Scenario, role: str, other: str, random: Random) -> Mapping[str, Fact]:
        """Draws the other side's facts that have no guess. It is taken to want the opposite, over a like range."""
        theirs, facts = self._of_both[other], dict(scenario.facts)
        if all(name in facts for name in theirs.facts):
            return {}
        for name, mine, _ in self.position(scenario, role).parts:
            interest, issue = theirs.by_issue[name], self.issues[name]
            if other not in self.interests:
                facts = dict(_assumed(interest, mine, issue, random)) | facts
            present = facts.get(issue.present) if isinstance(issue.present, str) else issue.present
            nearest = 0.0 if other in self.interests else _NEAREST_ASSUMED_LIMIT
            for figure, value in self._guesses(interest, mine, present, nearest, facts, random):
                if isinstance(figure, str):
                    facts.setdefault(figure, float(f"{value:.6g}"))
        return {name: facts.get(name, 0.0) for name in theirs.facts}

    @staticmethod
    def _guesses(
        interest: InterestSpec,
        mine: Interest,
        present: Fact | None,
        nearest: float,
        facts: Mapping[str, Fact],
        random: Random,
    ) -> Iterator[tuple[Figure | None, float]]:
        yield interest.weight, random.uniform(0.1, 1)
        yield from ((each, random.random()) for each in (interest.values or {}).values())
        if interest.best is not None:
            near, far = (mine.best, mine.limit) if isinstance(mine, Linear) else map(float, (mine.opening, mine.worst))
            if isinstance(mine, Firm):
                # It has no range to mirror, so one is made up around its value, with their best at the far end.
                known = facts.get(interest.best) if isinstance(interest.best, str) else interest.best
                width = random.choice((-0.2, 0.2)) * mine.scale if known is None else float(known) - far
                near, far = far - width, far + width
            # A seller's own list price is not what a buyer hopes for.
            if present is not None and (float(present) - near) * (far - near) > 0:
                yield interest.best, float(present)
            yield interest.best, far + random.uniform(0, 0.5) * (far - near)
            best = float(facts[interest.best] if isinstance(interest.best, str) else interest.best)
            yield interest.limit, near + random.uniform(nearest, 0.9) * (best - near)

    @property
    def has_one_price(self) -> bool:
        return [(each.type, each.options) for each in self.issues.values()] == [("amount", ())]

    def usual_price(self, scenario: Scenario) -> float | None:
        between = next(iter(self.issues.values())).between
        return sum(between) / 2 if between else None

    def piece(self, issue: str, value: Fact, scenario: Scenario) -> str:
        spec, language = self.issues[issue], self.language_of(scenario)
        if isinstance(value, str):
            written = (_in_language(spec.names, language) or {}).get(value, value)
        else:
            written = written_figure(value, language, spec.currency)
        label = self.label_of(issue, language) if len(self.issues) > 1 else self._own_label(issue, language)
        return f"{written} ({label})" if label else written

    def label_of(self, issue: str, language: str) -> str:
        return self._own_label(issue, language) or super().label_of(issue, language)

    def _own_label(self, issue: str, language: str) -> str | None:
        label = self.issues[issue].label
        return (_in_language(label, language) or label.get("en")) if isinstance(label, dict) else label

    @property
    def priced_issues(self) -> Mapping[str, str]:
        return {name: each.currency for name, each in self.issues.items() if each.currency}


def _assumed(interest: InterestSpec, mine: Interest, issue: IssueSpec, random: Random) -> Iterator[tuple[str, float]]:
    """Draws what options are worth to a side that is assumed. It can take any of them, and mostly wants the reverse of
    what the agent wants, unless the issue is shared."""
    if issue.options and interest.values is None and mine.direction:
        wants_more = (mine.direction > 0) == issue.shared
        ends = reversed(mine.issue.ends) if wants_more else mine.issue.ends
        yield from zip((str(interest.best), str(interest.limit)), ends, strict=True)
    for option, name in (interest.values or {}).items():
        loss = min(1.0, (mine.worth(mine.opening) - mine.worth(issue.spelt(option))) / (mine.span or 1))
        yield str(name), 0.7 * (1 - loss if issue.shared else loss) + 0.3 * random.random()


def _has_no_range(interest: Interest) -> bool:
    return isinstance(interest, Firm) or interest.worth(interest.opening) < 0


def _require_a_cause_in_the_facts(own: RoleInterests, position: Position) -> None:
    """Refuses a task file that leaves a side nothing to agree to in every scenario. One scenario may do so."""
    for name, interest, _ in position.parts:
        if interest.worth(interest.opening) < 0 and not own.by_issue[name].limiting_facts:
            raise UserError(f"no value of {name} is within the limit")
    sums = [own.no_deal, *(each.weight for each in own.by_issue.values())]
    if not own.facts or (position.no_deal > 1 and not any(isinstance(each, str) for each in sums)):
        raise UserError("even its best terms do not reach no_deal")


def _figure(figure: Figure, scenario: Scenario) -> float:
    return float(scenario.facts[figure] if isinstance(figure, str) else figure)


def _in_language(texts: Mapping[str, Any], language: str) -> Any:
    locale = locale_of(language)
    return next((texts[code] for code in (language, locale.language if locale else "") if code in texts), None)
