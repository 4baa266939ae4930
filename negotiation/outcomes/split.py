"""A division of several items."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, model_validator

from negotiation.core.dialogue import Dialogue, Fact, Scenario, Terms, Verdict
from negotiation.core.errors import UserError
from negotiation.core.metric import Metric
from negotiation.core.seeds import derive_seed, random_for
from negotiation.game.interests import SLACK, linear
from negotiation.game.issues import Issue
from negotiation.game.position import Position
from negotiation.game.room import Room
from negotiation.language.answers import Option
from negotiation.outcomes.base import Judge, Names
from negotiation.outcomes.deal import DEAL_METRICS, DEAL_SCORES, Deal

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


class SplitOutcome(Deal):
    """`points` names, by role and item, the fact that says what one of them is worth. An act's terms are the counts
    that the first of those roles gets."""

    items: dict[str, Annotated[int, Field(ge=1, le=19)]] = Field(min_length=1, max_length=8)
    points: dict[str, dict[str, str]] = Field(min_length=2, max_length=2)
    no_deal: NonNegativeFloat = 0.0

    questions = _QUESTIONS
    score_names = ("points", *DEAL_SCORES)
    metrics = (*DEAL_METRICS, _POINTS)

    @model_validator(mode="after")
    def _every_item_has_a_worth(self) -> Self:
        for role, worths in self.points.items():
            if worths.keys() != self.items.keys():
                raise ValueError(f"points.{role} must name a fact for each of {', '.join(self.items)}")
        return self

    def points_of(self, scenario: Scenario, role: str, share: Mapping[str, int] | None) -> float:
        """What a role earns from its share of the items, or from no deal."""
        if share is None:
            return self.no_deal
        return sum(count * float(scenario.facts[self.points[role][item]]) for item, count in share.items())

    @property
    def names(self) -> Names:
        facts = [fact for worths in self.points.values() for fact in worths.values()]
        return Names(list(self.points), amounts=facts, drawn=facts)

    def limit_facts(self, role: str) -> Sequence[str]:
        return list(self.points[role].values())

    def guessed(self, known: Dialogue, role: str, seed: int) -> Scenario:
        """The other side is taken to have the agent's own priorities, in some order."""
        scenario, (other,) = known.scenario, self.points.keys() - {role}
        own = [scenario.facts[name] for name in self.points[role].values()]
        drawn = dict(zip(self.points[other].values(), random_for(seed, "points").sample(own, len(own)), strict=True))
        return replace(scenario, facts={**drawn, **scenario.facts})

    def drawn(self, scenario: Scenario, role: str, other: str, random: Random) -> Mapping[str, Fact]:
        return self.guessed(Dialogue(scenario), role, random.getrandbits(31)).facts

    def new_position(self, scenario: Scenario, role: str) -> Position:
        return self._position(scenario, role, self.no_deal)

    def _position(self, scenario: Scenario, role: str, no_deal: float) -> Position:
        weighted = []
        for item, total in self.items.items():
            best, limit = (total, 0) if role == next(iter(self.points)) else (0, total)
            interest = linear(Issue(item, tuple(range(total + 1))), best, limit)
            weighted.append((interest, self.points_of(scenario, role, {item: total})))
        if not (position := Position(weighted, no_deal)).can_agree:
            raise UserError("even its best terms do not reach no_deal")
        return position

    def _for(self, role: str, counts: Terms) -> dict[str, int]:
        """From the first role's counts to this role's, or back."""
        first = role == next(iter(self.points))
        return {item: int(count) if first else self.items[item] - int(count) for item, count in counts.items()}

    def deal_on(self, terms: Terms, role: str) -> Verdict:
        return Verdict("success", "exact", share=self._for(role, terms))

    def breaks_limit(self, scenario: Scenario, role: str, deal: Verdict) -> bool:
        return self.points_of(scenario, role, deal.share) < self.no_deal * (1 - 1000 * SLACK)

    def piece(self, issue: str, value: Fact, language: str) -> str:
        shares = (f"{role} {self._for(role, {issue: value})[issue]}" for role in self.points)
        return f"{issue.replace('_', ' ')} ({', '.join(shares)})"

    async def verdict(self, judge: Judge, dialogue: Dialogue, seed: int) -> Verdict | None:
        """Only the agent's count of each item is asked for, so the two shares always add up."""
        deal = await judge.agreement(judge.prompt("split"), seed)
        if deal is None or deal.status != "success":
            return deal

        async def count_of(item: str, total: int) -> int | None:
            options = [Option.named(str(count), str(count)) for count in range(total + 1)]
            choice = await judge.choose(judge.prompt("share", item=item, count=total), options, derive_seed(seed, item))
            return choice.likeliest if choice else None

        counts = await asyncio.gather(*(count_of(*each) for each in self.items.items()))
        share = {item: count for item, count in zip(self.items, counts, strict=True) if count is not None}
        return replace(deal, share=share) if len(share) == len(counts) else None

    def worth(self, scenario: Scenario, role: str, verdict: Verdict) -> float:
        """Points as a share of those for taking everything."""
        return self.points_of(scenario, role, verdict.share) / self.points_of(scenario, role, self.items)

    def scores(self, scenario: Scenario, role: str, deal: Verdict | None) -> dict[str, float]:
        share = deal.share if deal else None
        points = {"points": self.points_of(scenario, role, share)}
        return points if share is None else points | {"pareto": self.is_efficient(scenario, role, share)}

    def is_efficient(self, scenario: Scenario, role: str, share: Mapping[str, int]) -> bool:
        """Pareto efficiency: no other division is better for one side and no worse for the other."""
        (other,) = self.points.keys() - {role}
        room = Room(*(self._position(scenario, each, 0.0) for each in (role, other)))
        return room.is_efficient(self._for(role, share))
