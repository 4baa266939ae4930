"""The crowd: a wide population of rule players to train against. docs/league.md describes its families.

It shares no rule with the league, which can therefore be a test. A change here needs a new CROWD_VERSION.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Self

import numpy as np

from negotiation.game.candidates import Liking, candidates
from negotiation.game.columns import Column, where
from negotiation.game.game import Opponent
from negotiation.game.personas import Persona
from negotiation.game.rows import Array, Rows
from negotiation.game.seats import Seats
from negotiation.game.table import Acts

CROWD_VERSION = 1
SHARE_OF_PEOPLE = 0.08
"""On one price, so much of the crowd is `people`."""

FAMILIES: dict[str, Callable[[Random], dict[str, Any]]] = {
    "steady": lambda random: {},
    "firm": lambda random: {"opening": (asked := random.uniform(0.3, 0.95)), "floor": asked, "slack": 0.0},
    "lumpy": lambda random: {"lumps": random.randint(1, 3)},
    "late": lambda random: {"pace": random.uniform(4, 12)},
    "bluffer": lambda random: {"bluff": random.uniform(0.2, 0.7), "pace": random.uniform(0.3, 1)},
    "reciprocal": lambda random: {"echo": random.uniform(0.4, 2), "stalls": random.choice((2, 3, 4, 5, math.inf))},
    "courteous": lambda random: {"courtesy": random.randint(2, 7), "stalls": random.choice((2, 3, 4, 5, math.inf))},
    "impatient": lambda random: {"patience": random.randint(3, 7), "pace": random.uniform(0.3, 1.2)},
    "touchy": lambda random: {"pride": random.uniform(-0.6, 0.25), "stalls": random.randint(2, 6)},
    "silent": lambda random: {"only_answers": True},
    "erratic": lambda random: {"noise": random.uniform(0.5, 2), "slack": random.uniform(0, 0.3)},
}
"""What sets each family apart from a player that concedes steadily."""

_RESENTMENT = 0.2


@dataclass(frozen=True)
class CrowdPlayer(Opponent):
    """A player whose demand falls from its `opening` to its `floor`, both shares of its best gain."""

    family: str
    opening: float
    floor: float
    pace: float
    """The power of time by which it concedes."""
    care: float
    """How much it minds what the other side seems to want, when it picks a package."""
    restless: float
    """Its dislike of repeating an offer."""
    slack: float
    """How far below its demand it may accept."""
    least: float
    """What it needs in order to accept as the last word."""
    ultimatum: float
    """What it demands with its last offer, when the other side has only the last word left."""
    step: float
    """The least share of the range that it takes for a concession."""
    seed: float
    boredom: float
    """Over a sum, it leaves after so many turns running without a concession."""
    deadline: float
    """Over a sum, it has only this share of the turns."""
    despair: float
    """Over a sum, it leaves if it is offered nothing within its limits by this share of the turns."""
    noise: float = 0.05
    lumps: int = 0
    """It concedes in so many steps. At 0, it does at every turn."""
    bluff: float = 1.0
    """The share of its way at which it stops, until its last offer."""
    echo: float = 0.0
    """Above 0, it concedes this multiple of the other side's concessions, and not with time."""
    courtesy: int = 0
    """Above 0, it goes its way in so many steps, one for each of the other side's concessions, whatever their size."""
    patience: float = math.inf
    """It leaves after so many turns."""
    stalls: float = math.inf
    """It leaves after so many turns without a concession."""
    pride: float = -math.inf
    """A first offer that gains it less raises its floor, and counts as a stall."""
    only_answers: bool = False
    """It makes no offers."""

    @classmethod
    def drawn(cls, persona: Persona | None, random: Random, families: Sequence[str] = tuple(FAMILIES)) -> Self:
        (family,) = random.choices(families, [1 + (each in ("steady", "courteous", "late")) for each in families])
        opening = random.choice((1.0, 1.0, random.uniform(0.7, 1), random.uniform(0.4, 1)))
        usual: dict[str, Any] = {
            "opening": opening,
            "floor": min(opening, random.choice((0.0, random.uniform(0, 0.4), random.uniform(0.35, 0.75)))),
            "pace": math.exp(random.uniform(-1, 1.2)),
            "care": random.choice((0.1, random.uniform(0, 1), random.uniform(1, 3))),
            "restless": random.choice((0.0, random.uniform(0, 0.5))),
            "slack": random.choice((0.0, random.uniform(0, 0.2))),
            "least": random.choice((1e-6, 1e-6, 1e-6, 0.0, random.uniform(0, 0.5))),
            "ultimatum": random.choice((0.0, 0.0, random.uniform(0.5, 0.9))),
            "step": random.uniform(0.002, 0.07),
            "seed": random.uniform(1, 2),
            "boredom": random.choice((math.inf, random.randint(2, 5))),
            "deadline": random.choice((math.inf, math.inf, math.inf, random.uniform(0.5, 1))),
            "despair": random.choice((math.inf, math.inf, random.uniform(0.4, 0.9))),
        }
        return cls(family, **(usual | FAMILIES[family](random)))

    @property
    def kind(self) -> str:
        return f"crowd/{self.family}"

    def __call__(self, seats: Seats) -> Acts:
        rows = seats.rows
        columns: dict[str, Column] = {name: rows.of(value) for name, value in vars(self).items()}
        own = type(self)(**columns)
        demand, is_fed_up = own._demand(rows)
        scale = _scale(rows)
        enough = demand - 2 * own.slack * scale * _scrambled(own.seed, len(seats.own.turns))
        if seats.answers_last and not seats.moves_left:
            enough = np.minimum(enough, own.least * scale)
        if rows.position.is_on_one_number:
            offer = seats.offer_at(rows.to_columns(demand * rows.top, 0.0))
        else:
            offer = own._package(seats, demand)
        act = where(rows.to_columns(is_fed_up, False), seats.leave, where(self.only_answers, seats.talk, offer))
        is_enough = rows.to_columns(rows.theirs.gains[-1] >= enough - 1e-9, False)
        return seats.accepting(is_enough | (seats.offered >= seats.position.gain(offer.terms)), act)

    def _package(self, seats: Seats, demand: Array) -> Acts:
        """The offer that it picks among those that meet its demand, or else the one that comes nearest."""
        liking = _liking(rows := seats.rows)
        found = candidates(rows, liking, seats.bounds)
        liked = sum(liking(name, values) for name, values in found.terms.items())
        repeats = ((found.codes[:, None] == rows.own.codes[1:]) & rows.own.stands[1:]).sum(1)
        whim = self.noise * _scrambled(self.seed, found.codes + len(rows.seats.own.turns))
        score = self.care * liked - found.gains - self.restless * repeats + whim
        score = np.where(found.gains >= demand - 1e-9, score, found.gains - 1e3)
        return seats.offering_one_of(found.terms, np.where(found.legal, score, -1e6).argmax(0))

    def _demand(self, rows: Rows) -> tuple[Array, Array]:
        """Its demand at each row, and whether it has had enough. Its fields are those of the rows."""
        seats, theirs, turns = rows.seats, rows.theirs, len(rows.seats.own.turns)
        steps = np.diff(np.maximum.accumulate(theirs.gains, 0), axis=0)
        is_a_concession = steps * rows.top >= self.step * rows.position.span
        is_insulted = theirs.stands[0] & (theirs.gains[0] < self.pride)
        # Its first offer, which stands at two places, concedes nothing.
        stalled = (theirs.stands[1:] & ~is_a_concession).sum(0) - 1 + is_insulted
        patience, is_fed_up, answers = self.patience, stalled >= self.stalls, len(seats.other.turns)
        if rows.position.has_a_fine_scale:
            # Whoever haggles over a sum has other things to do. A player of a game of items sits it out.
            patience = np.minimum(patience, np.ceil(self.deadline * seats.max_turns))
            idle = np.minimum((is_a_concession[::-1].cumsum(0) == 0).sum(0), answers - 1)
            is_hopeless = (answers >= self.despair * seats.max_turns) & (theirs.gains.max(0) < 0)
            is_fed_up |= (idle >= self.boredom) | is_hopeless

        scale = _scale(rows)
        floor = np.where(self.floor < self.opening, scale * self.floor, self.floor) + scale * _RESENTMENT * is_insulted
        way = np.maximum(self.opening - floor, 1e-9)
        offers_left = max(0, seats.moves_left - seats.answers_last)
        progress = np.minimum(1, turns / np.minimum(max(1, turns + offers_left), patience)) ** self.pace
        progress = np.where(self.lumps, np.floor(progress * self.lumps + 0.5) / np.maximum(self.lumps, 1), progress)
        progress = np.where(self.echo, self.echo * (steps * is_a_concession).sum(0) / way, progress)
        progress = np.where(self.courtesy, is_a_concession.sum(0) / np.maximum(self.courtesy, 1), progress)
        demand = self.opening - way * np.minimum(progress, self.bluff if offers_left else 1.0)
        if not (seats.answers_last or seats.moves_left):
            demand = np.maximum(demand, scale * self.ultimatum)
        return demand, is_fed_up | (answers > patience)


def _scale(rows: Rows) -> float:
    """What a player's floor is multiplied by. Where sums are at stake, its limits are most of that floor already."""
    return 0.2 if rows.position.is_on_one_number else 0.35 if rows.position.has_a_fine_scale else 1.0


def _liking(rows: Rows) -> Liking:
    """The other side is taken to like what it has asked for, and the more so on issues where it gives least."""
    interests, theirs = {name: interest for name, interest, _ in rows.position.parts}, rows.theirs
    heard = theirs.stands.sum(0)

    def liking(name: str, values: Array) -> Array:
        worth = interests[name].worth
        asked = np.where(theirs.stands, np.clip(worth(theirs.terms[name]), 0, 1), 0).sum(0) / np.maximum(heard, 1)
        return np.asarray(-(1.1 - asked) * np.abs(worth(values) - asked) / np.sqrt(len(interests)))

    return liking


def _scrambled(seed: Column, number: Column) -> Array:
    """A number from 0 to 1 that looks random, and is the same in a batch as at a single table."""
    return np.asarray((seed * 7919 * (number % 97 + seed) ** 2) % 1)
