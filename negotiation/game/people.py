"""A seller and a buyer who haggle as CraigslistBargain's people did. docs/league.md says what they can show.

benchmarks/fit_people.py fits people.yaml on `features_of`. A change here needs a new fit and a new PEOPLE_VERSION.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, Self

import numpy as np

from negotiation.config.documents import read_yaml
from negotiation.game.columns import Column, anywhere, least, most, negated, where
from negotiation.game.game import Opponent
from negotiation.game.interests import SLACK
from negotiation.game.personas import Persona
from negotiation.game.seats import Seats
from negotiation.game.table import Acts

PEOPLE_VERSION = 1
COEFFICIENTS = Path(__file__).with_name("people.yaml")
ACTS = ("accept", "counter", "hold", "leave")
DEEPEST = 0.75
"""The largest discount that the corpus is read to hold, as a share of the list price."""
FLOORS = np.linspace(0, DEEPEST, 31)
"""How far a person may be ready to concede. Each has one of these, which it never shows."""
PATIENCE = 4
"""After so many answers since the buyer's first offer, it accepts or leaves. The corpus has too few longer dialogues
to say what people do in them."""

# The corpus's buyers aim at half of the list price or more, so a list price is two bargaining ranges.
_RANGES_A_LIST_PRICE = 2
# A concession of this share of the list price counts fully as one.
_FULL_STEP = 0.05


@cache
def shipped_coefficients() -> dict[str, Any]:
    return read_yaml(COEFFICIENTS)


class Recollection(NamedTuple):
    """The gains of the other side's `first` and `best` offers, and the `step` by which its latest message went beyond
    its best. `rounds` counts its messages since the buyer's first offer."""

    first: Column = -math.inf
    best: Column = -math.inf
    step: Column = 0.0
    rounds: Column = 0


class Haggling(NamedTuple):
    """A table as a person sees it: how much it has `given`, how much it is `asked` to, and the `floor` that it will not
    pass. These are shares of the list price. A seller counts down from that price, and a buyer up from the deepest
    discount. `start` is the gain where it has given nothing."""

    has_bid: Column
    start: Column
    given: Column
    asked: Column
    floor: Column

    @property
    def is_acceptable(self) -> Column:
        return self.asked <= self.floor + SLACK

    @property
    def way(self) -> Column:
        """The distance to the nearer of their offer and its floor."""
        return most(0.0, least(self.asked, self.floor) - self.given)


def _list_price(seats: Seats) -> Column:
    """The whole list price, as a gain."""
    return _RANGES_A_LIST_PRICE * seats.position.span


def _sells(seats: Seats) -> Column:
    _, interest, _ = seats.position.parts[0]
    return bool(interest.issue.options) or interest.opening >= interest.worst


def _has_bid(seats: Seats) -> Column:
    return where(_sells(seats), seats.heard, seats.stands)


def haggling_at(seats: Seats, floor: Column) -> Haggling:
    """A seller lists at its own best. A buyer takes the seller's first offer for the list price, or until then the far
    end of the range. The limit stands in for a floor that lies beyond it."""
    position, scale, first = seats.position, _list_price(seats), (seats.memory or Recollection()).first
    listed = where(first > -math.inf, first, position.top - position.span)
    start = where(_sells(seats), position.top, listed + DEEPEST * scale)
    given = where(seats.stands, (start - seats.asking) / scale, 0.0)
    asked = where(seats.heard, (start - seats.offered) / scale, math.inf)
    return Haggling(_has_bid(seats), start, given, asked, least(floor, start / scale))


def features_of(seats: Seats, table: Haggling) -> dict[str, Column]:
    """The regressions' inputs, each of about the same size. Some hold only before the buyer's first offer, and some
    only after it."""
    memory, asked = seats.memory or Recollection(), least(DEEPEST, table.asked)
    gap = most(0.0, asked - table.given)
    cut = least(1.0, where(_sells(seats), table.given, DEEPEST - asked) / _FULL_STEP)
    before = {"before a bid": 1.0, "turns before a bid": len(seats.other.turns) / 4, "cut before a bid": cut}
    after = {
        "after a bid": 1.0,
        "log gap": np.log(4 * gap + 0.04),
        "asked": 4 * asked,
        "beyond its floor": negated(table.is_acceptable),
        "cut": cut,
        "they moved": least(1.0, memory.step / _FULL_STEP),
        "their step": 4 * least(0.3, memory.step),
        "first answer": memory.rounds <= 1,
        "rounds": least(PATIENCE, memory.rounds) / 2,
    }
    features = {name: where(table.has_bid, 0.0, 1.0 * each) for name, each in before.items()}
    return features | {name: where(table.has_bid, 1.0 * each, 0.0) for name, each in after.items()}


def score_of(weights: Mapping[str, float], features: Mapping[str, Column]) -> Column:
    return sum(weight * features[name] for name, weight in weights.items())


def odds_of(own: Mapping[str, Any], features: Mapping[str, Column], is_acceptable: Column) -> dict[str, Column]:
    """The probability of each of `ACTS`, by one role's `own` coefficients."""
    weights = {act: np.exp(least(50.0, score_of(own[act], features))) for act in ACTS}
    weights["accept"] = weights["accept"] * is_acceptable
    total = sum(weights.values())
    return {act: weight / total for act, weight in weights.items()}


def share_of(own: Mapping[str, Any], features: Mapping[str, Column], noise: Column) -> Column:
    """The share of its way that a counter goes. `noise` is in standard deviations."""
    log_odds = score_of(own["share"], features) + noise * score_of(own["spread"], features)
    return 1 / (1 + np.exp(least(50.0, -log_odds)))


@dataclass(frozen=True)
class Person(Opponent):
    """A player of one price that accepts, counters, holds or leaves with people's odds. All that is random in it, its
    floor too, comes from the `seed`."""

    seed: int
    coefficients: Mapping[str, Any] = field(default_factory=shipped_coefficients, repr=False, compare=False)

    kind = "people"

    @classmethod
    def drawn(cls, persona: Persona | None, random: Random) -> Self:
        return cls(random.getrandbits(31))

    def remember(self, seats: Seats) -> Recollection:
        first, best, _, rounds = seats.memory or Recollection()
        offered, had_heard = where(seats.heard, seats.offered, -math.inf), first > -math.inf
        # Only what goes beyond their best so far counts, or they could concede the same ground twice.
        step = where(had_heard, most(0.0, offered - where(had_heard, best, 0.0)) / _list_price(seats), 0.0)
        return Recollection(where(had_heard, first, offered), most(best, offered), step, rounds + _has_bid(seats))

    def __call__(self, seats: Seats) -> Acts:
        # A batch may hold both roles.
        roles = {"seller": (sells := _sells(seats)), "buyer": negated(sells)}
        acts = [self._act(seats, self.coefficients[role]) for role, tables in roles.items() if anywhere(tables)]
        return where(sells, acts[0], acts[-1])

    def _act(self, seats: Seats, own: Mapping[str, Any]) -> Acts:
        shares = np.cumsum(own["floors"])
        table = haggling_at(seats, FLOORS[np.searchsorted(shares, shares[-1] * _uniform(self.seed, 0))])
        choice, radius, angle = (_uniform(self.seed, 3 * len(seats.other.turns) + each) for each in (1, 2, 3))
        features = features_of(seats, table)
        odds = odds_of(own, features, table.is_acceptable)

        share = share_of(own, features, np.sqrt(-2 * np.log(radius)) * np.cos(math.tau * angle))
        gain = table.start - (table.given + share * table.way) * _list_price(seats)
        counter = seats.offer_at(least(seats.asking, most(0.0, gain)))
        # A seller that has named no price holds by naming its list price.
        hold = where(_sells(seats) & negated(seats.stands), seats.offer_at(seats.position.top), seats.talk)

        counters = choice < odds["accept"] + odds["counter"]
        leaves = (choice > 1 - odds["leave"]) | ((seats.memory or Recollection()).rounds > PATIENCE)
        is_met = seats.offered >= where(counters, seats.position.gain(counter.terms), seats.asking) - SLACK
        act = where(leaves, seats.leave, where(counters, counter, hold))
        return seats.accepting(is_met | (choice < odds["accept"]), act)


def _uniform(seed: Column, number: int) -> Column:
    """A seed's random number between 0 and 1, by a 32-bit hash that plain integers and arrays compute alike."""
    bits = (seed + 0x9E3779B9 * (number + 1)) & 0xFFFFFFFF
    for _ in range(2):
        bits = (((bits >> 16) ^ bits) * 0x45D9F3B) & 0xFFFFFFFF
    return (((bits >> 16) ^ bits) + 0.5) / 2**32
