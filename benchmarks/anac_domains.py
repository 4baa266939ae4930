"""Drawn domains in the style of ANAC, the Automated Negotiating Agents Competition, and our task files for them."""

from collections.abc import Sequence
from itertools import pairwise
from random import Random
from typing import Any, NamedTuple

from negotiation.core.seeds import random_for

SEATS = ("first", "second")
# Weights are whole parts of a power of two, so that the best outcome is worth exactly 1. Atlas3 tests for that.
_PARTS = 1024

Outcome = Sequence[str]
"""An option of each issue."""


class Profile(NamedTuple):
    """One side's additive utility. As in ANAC, the weights sum to 1, and each issue's best option has the value 1.
    No deal pays the `reservation` value."""

    weights: dict[str, float]
    values: dict[str, dict[str, float]]
    reservation: float

    def utility(self, outcome: Outcome | None) -> float:
        if outcome is None:
            return self.reservation
        options = zip(self.weights, outcome, strict=True)
        return sum(self.weights[issue] * self.values[issue][option] for issue, option in options)

    def facts(self, seat: str) -> dict[str, float]:
        """The profile as the private facts of `task_for`."""
        facts = {f"{seat}_no_deal": self.reservation}
        for issue, values in self.values.items():
            facts[f"{seat}_{issue}"] = self.weights[issue]
            facts |= {f"{seat}_{issue}_{option}": value for option, value in values.items()}
        return facts


class Domain(NamedTuple):
    name: str
    issues: dict[str, list[str]]
    profiles: tuple[Profile, Profile]


def drawn_domain(seed: int, number: int) -> Domain:
    """A domain of 3 to 5 issues with 2 to 6 options each. Every other one has reservation values.

    At an `opposition` of 0 the two sides' values are independent, and at 1 they are each other's reverse.
    """
    random = random_for("anac", seed, number)
    issues = {f"issue{place}": list("abcdef"[: random.randint(2, 6)]) for place in range(3 + number % 3)}
    opposition = random.random()
    one = {issue: {option: random.random() for option in options} for issue, options in issues.items()}
    other = {
        issue: {option: opposition * (1 - value) + (1 - opposition) * random.random() for option, value in own.items()}
        for issue, own in one.items()
    }
    first, second = (_profile(each, random, has_reservation=number % 2 == 1) for each in (one, other))
    return Domain(f"{seed}-{number}", issues, (first, second))


def _profile(values: dict[str, dict[str, float]], random: Random, has_reservation: bool) -> Profile:
    cuts = [0, *sorted(random.sample(range(1, _PARTS), len(values) - 1)), _PARTS]
    return Profile(
        {issue: (high - low) / _PARTS for issue, (low, high) in zip(values, pairwise(cuts), strict=True)},
        {issue: {option: own[option] / max(own.values()) for option in own} for issue, own in values.items()},
        random.uniform(0.1, 0.5) if has_reservation else 0.0,
    )


def task_for(issues: dict[str, list[str]], rounds: int) -> dict[str, Any]:
    """The content of a task file. It has no figure of either profile and no `guess`, so the agent guesses at the other
    side as it does for any user who knows nothing of them."""
    facts, interests = {}, {}
    for seat in SEATS:
        own: dict[str, Any] = {"no_deal": f"{seat}_no_deal"}
        names = [own["no_deal"]]
        for issue, options in issues.items():
            values = {option: f"{seat}_{issue}_{option}" for option in options}
            own[issue] = {"weight": f"{seat}_{issue}", "values": values}
            names += [own[issue]["weight"], *values.values()]
        interests[seat] = own
        facts |= {name: {"type": "number", "private_to": seat} for name in names}
    return {
        "name": "anac",
        # In each of NegMAS's steps both sides move once. Nobody answers the last offer of `second`.
        "max_turns": rounds,
        "opens": "first",
        "manners": False,
        "last_word": "second",
        "sides": list(SEATS),
        "facts": facts,
        "roles": {seat: {"purpose": f"You are {seat}.", "brief": "Get the best terms."} for seat in SEATS},
        "setting": "Two programs are settling terms.",
        "strategies": {"propose": "name terms", "agree": "accept their terms"},
        "critics": ["Is it polite?"],
        "outcome": {
            "kind": "terms",
            "issues": {issue: {"type": "choice", "options": options} for issue, options in issues.items()},
            "interests": interests,
        },
    }
