"""A division of several items."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from random import Random
from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, model_validator

from negotiation.core.dialogue import Dialogue, Fact, Scenario, Terms, Verdict
from negotiation.core.episode import Metric
from negotiation.core.errors import UserError
from negotiation.core.seeds import derive_seed, random_for
from negotiation.game.frontier import BargainingRange
from negotiation.game.interests import SLACK, linear
from negotiation.game.issues import Issue
from negotiation.game.position import Position
from negotiation.language.answers import Option
from negotiation.tasks.outcomes.base import Judge, Names
from negotiation.tasks.outcomes.deal import DEAL_METRICS, DEAL_SCORES, Deal

# A judge picks a count among lettered options, of which there can be 20.
_MOST_OF_AN_ITEM, _MOST_LISTED = 19, 1000
_QUESTIONS = {
    "split": "Have both sides agreed on how to divide everything? A proposal that the other has not accepted is no "
    "deal.\n",
    "share": "Under their agreement, how many of the {{ count }} ({{ item }}) does the {{ agent }} get?\n",
}
_POINTS = Metric(
    "points",
    "Points",
    "higher",
    lambda episode: episode.scores.get("points"),
    meaning="the agent's points for what it gets, or for no deal.",
    decimals=1,
    headline=True,
)


@lru_cache(maxsize=100_000)
def _ways(counts: tuple[int, ...], total: int) -> int:
    """How many sets of whole values make these counts of items worth `total` in all."""
    if not counts:
        return int(total == 0)
    return sum(_ways(counts[1:], rest) for rest in range(total, -1, -counts[0]))


def all_values(counts: tuple[int, ...], total: int) -> list[tuple[int, ...]]:
    """Every set of whole values that makes these counts of items worth `total` in all."""
    if not counts:
        return [()] * (total == 0)
    firsts = range(total // counts[0] + 1)
    return [(first, *rest) for first in firsts for rest in all_values(counts[1:], total - first * counts[0])]


def drawn_values(counts: tuple[int, ...], total: int, random: Random, unlike: Sequence[float] = ()) -> list[float]:
    """Draws whole values, evenly, that make the items worth `total`. They differ from `unlike` if any can."""
    while True:
        values, left = list[float](), total
        for place, count in enumerate(counts, 1):
            ways = [_ways(counts[place:], rest) for rest in range(left, -1, -count)]
            (value,) = random.choices(range(len(ways)), ways)
            values.append(float(value))
            left -= value * count
        if values != list(unlike) or _ways(counts, total) == 1:
            return values


class SplitOutcome(Deal):
    """A deal that divides `items`, each of which has a count or names the public fact that holds it.

    `points` names, by role and item, the fact that says what one of them is worth. With a `total`, those are whole
    numbers, by which all the items are worth that much to each side. An act's terms are the counts that the first of
    the roles gets.
    """

    items: dict[str, Annotated[int, Field(ge=1, le=_MOST_OF_AN_ITEM)] | str] = Field(min_length=1, max_length=8)
    points: dict[str, dict[str, str]] = Field(min_length=2, max_length=2)
    no_deal: NonNegativeFloat = 0.0
    total: int | None = Field(None, ge=1, le=1000)

    questions = _QUESTIONS
    score_names = ("points", *DEAL_SCORES)
    metrics = (*DEAL_METRICS, _POINTS)

    @model_validator(mode="after")
    def _every_item_has_a_worth(self) -> Self:
        for role, worths in self.points.items():
            if worths.keys() != self.items.keys():
                raise ValueError(f"points.{role} must name a fact for each of {', '.join(self.items)}")
        return self

    def counts(self, scenario: Scenario) -> dict[str, int]:
        """How many there are of each item."""
        return {item: int(scenario.facts[each] if isinstance(each, str) else each) for item, each in self.items.items()}

    def require_sound(self, scenario: Scenario) -> None:
        def require(holds: bool, rule: str) -> None:
            if not holds:
                raise UserError(f"Scenario {scenario.id}: {rule}.")

        facts = scenario.facts
        for name in self._count_facts:
            is_a_count = facts.get(name) in range(1, _MOST_OF_AN_ITEM + 1)
            require(is_a_count, f"{name} must be a whole number from 1 to {_MOST_OF_AN_ITEM}")
        for role, worths in self.points.items():
            # A served agent is not told the other side's.
            if not (given := [float(facts[name]) for name in worths.values() if name in facts]):
                continue
            names, is_whole = ", ".join(worths.values()), len(given) == len(worths)
            require(min(given) >= 0, f"none of {names} may be below 0")
            require(any(given) or not is_whole, f"one of {names} must be above 0")
            if self.total:
                require(is_whole and all(map(float.is_integer, given)), f"each of {names} must be a whole number")
                worth = self.points_of(scenario, role, self.counts(scenario))
                require(worth == self.total, f"by {names}, all the items must be worth {self.total}, not {worth:g}")

    @property
    def _count_facts(self) -> list[str]:
        return [each for each in self.items.values() if isinstance(each, str)]

    def points_of(self, scenario: Scenario, role: str, share: Mapping[str, int] | None) -> float:
        """What a role earns from its share of the items, or from no deal."""
        if share is None:
            return self.no_deal
        return sum(count * float(scenario.facts[self.points[role][item]]) for item, count in share.items())

    @property
    def names(self) -> Names:
        facts = [fact for worths in self.points.values() for fact in worths.values()]
        needs = {role: [*self._count_facts, *worths.values()] for role, worths in self.points.items()}
        return Names(list(self.points), drawn=facts, needs=needs)

    def limit_facts(self, role: str) -> Sequence[str]:
        return list(self.points[role].values())

    def guessed(self, known: Dialogue, role: str, seed: int) -> Scenario:
        """Draws the other side's values: any others that make the `total`, or else the agent's own, shuffled."""
        scenario, (other,) = known.scenario, self.points.keys() - {role}
        random = random_for(seed, "points")
        if self.total:
            own = [float(scenario.facts[self.points[role][item]]) for item in self.items]
            values = drawn_values(tuple(self.counts(scenario).values()), self.total, random, unlike=own)
            names = [self.points[other][item] for item in self.items]
        else:
            own = [float(scenario.facts[name]) for name in self.points[role].values()]
            values, names = random.sample(own, len(own)), list(self.points[other].values())
        return replace(scenario, facts={**dict(zip(names, values, strict=True)), **scenario.facts})

    def drawn(self, scenario: Scenario, role: str, other: str, random: Random) -> Mapping[str, Fact]:
        if scenario.facts.keys() >= {*self.points[other].values()}:
            return {}
        return self.guessed(Dialogue(scenario), role, random.getrandbits(31)).facts

    def all_guesses(self, scenario: Scenario, role: str, other: str) -> Sequence[Mapping[str, Fact]]:
        counts = tuple(self.counts(scenario).values())
        if not self.total or not 1 < _ways(counts, self.total) <= _MOST_LISTED:
            return ()
        own = tuple(scenario.facts[self.points[role][item]] for item in self.items)
        names = [self.points[other][item] for item in self.items]
        return [
            dict(zip(names, map(float, each), strict=True)) for each in all_values(counts, self.total) if each != own
        ]

    def new_position(self, scenario: Scenario, role: str) -> Position:
        return self._position(scenario, role, self.no_deal)

    def _position(self, scenario: Scenario, role: str, no_deal: float) -> Position:
        weighted = []
        for item, total in self.counts(scenario).items():
            best, limit = (total, 0) if role == next(iter(self.points)) else (0, total)
            interest = linear(Issue(item, tuple(range(total + 1))), best, limit)
            weighted.append((interest, self.points_of(scenario, role, {item: total})))
        if not (position := Position(weighted, no_deal)).can_agree:
            raise UserError("even its best terms do not reach no_deal")
        return position

    def _for(self, scenario: Scenario, role: str, counts: Terms) -> dict[str, int]:
        """Converts the first role's counts to this role's, or back."""
        first, totals = role == next(iter(self.points)), self.counts(scenario)
        return {item: int(count) if first else totals[item] - int(count) for item, count in counts.items()}

    def deal_on(self, scenario: Scenario, terms: Terms, role: str) -> Verdict:
        return Verdict("success", "exact", share=self._for(scenario, role, terms))

    def breaks_limit(self, scenario: Scenario, role: str, deal: Verdict) -> bool:
        return self.points_of(scenario, role, deal.share) < self.no_deal * (1 - 1000 * SLACK)

    def piece(self, issue: str, value: Fact, scenario: Scenario) -> str:
        shares = (f"{role} {self._for(scenario, role, {issue: value})[issue]}" for role in self.points)
        return f"{issue.replace('_', ' ')} ({', '.join(shares)})"

    async def verdict(self, judge: Judge, dialogue: Dialogue, seed: int) -> Verdict | None:
        """Asks the judge for a deal, and then for the agent's counts alone, so that the two shares add up."""
        deal = await judge.agreement(judge.prompt("split"), seed)
        if deal is None or deal.status != "success":
            return deal

        async def count_of(item: str, total: int) -> int | None:
            options = [Option.named(str(count), str(count)) for count in range(total + 1)]
            choice = await judge.choose(judge.prompt("share", item=item, count=total), options, derive_seed(seed, item))
            return choice.likeliest if choice else None

        counts = await asyncio.gather(*(count_of(*each) for each in self.counts(dialogue.scenario).items()))
        share = {item: count for item, count in zip(self.items, counts, strict=True) if count is not None}
        return replace(deal, share=share) if len(share) == len(counts) else None

    def worth(self, scenario: Scenario, role: str, verdict: Verdict) -> float:
        """The agent's points, as a share of those for taking everything."""
        return self.points_of(scenario, role, verdict.share) / self.points_of(scenario, role, self.counts(scenario))

    def scores(self, scenario: Scenario, role: str, deal: Verdict | None) -> dict[str, float]:
        share = deal.share if deal else None
        points = {"points": self.points_of(scenario, role, share)}
        return points if share is None else points | {"pareto": self.is_efficient(scenario, role, share)}

    def is_efficient(self, scenario: Scenario, role: str, share: Mapping[str, int]) -> bool:
        """Pareto efficiency: no other division is better for one side and no worse for the other."""
        (other,) = self.points.keys() - {role}
        room = BargainingRange(*(self._position(scenario, each, 0.0) for each in (role, other)))
        return room.is_efficient(self._for(scenario, role, share))
