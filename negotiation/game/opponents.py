"""The league's rules, each on the opponent's own gain. docs/league.md states them. Results rest on them: a change here
needs a new LEAGUE_VERSION."""

import math
from dataclasses import dataclass
from itertools import pairwise
from random import Random
from typing import NamedTuple, Self

import numpy as np

from negotiation.core.dialogue import Act
from negotiation.game.columns import Column, by_table, least, most, negated, where
from negotiation.game.game import Opponent
from negotiation.game.interests import SLACK
from negotiation.game.personas import Persona
from negotiation.game.seats import Seats
from negotiation.game.table import Acts, are_the_same
from negotiation.game.temperament import Mood, Temperament

LEAGUE_VERSION = 1
PROGRESS = 0.01
"""The least share of the range that `mirror` takes for a concession."""


def _or_accepting(seats: Seats, gain: Column, otherwise: Acts) -> Acts:
    """Takes an offer that is as good as this gain."""
    return seats.accepting(seats.offered >= gain - SLACK, otherwise)


def _logistic(x: Column) -> Column:
    return 1 / (1 + np.exp(least(50.0, -x)))


STANCES = ("conciliatory", "neutral", "aggressive")
# For each stance ρ, ξ and λ; then the price noise σ.
_PLAIN = (((0, 0.4, 0.3), (-0.25, 0, 0.5), (-0.75, -0.5, 1)), 0.01)
_FAMILIES = {
    "candid": _PLAIN,
    "taciturn": _PLAIN,
    "expressive": (((0, 0.4, 0.45), (-0.75, 0, 0.9), (-1.5, -0.75, 1.8)), 0.03),
}


def _parameters(family: str, stance: int) -> tuple[float, ...]:
    by_stance, sigma = _FAMILIES[family]
    return *by_stance[stance], sigma


def _draws(seed: int, k: int) -> tuple[float, ...]:
    """The random draws of round k: for accepting, leaving, the price, the sentiment and the posture."""
    random = Random(seed << 8 | k)
    return random.random(), random.random(), random.gauss(), random.gauss(), random.random()


@dataclass(frozen=True)
class Reactive(Opponent):
    """TERMS-Bench's counterpart, in its paper's letters. Distances are shares of the whole range."""

    family: str
    stance: int
    urgency: float
    harshness: float
    seed: int

    @classmethod
    def drawn(cls, persona: Persona, random: Random) -> Self:
        family, stance = random.choice(list(_FAMILIES)), random.randrange(len(STANCES))
        return cls(family, stance, random.betavariate(2, 2), random.uniform(0.2, 0.8), random.getrandbits(31))

    @property
    def kind(self) -> str:
        return f"reactive/{STANCES[self.stance]}"

    def __call__(self, seats: Seats) -> Acts:
        position, k, rounds, u = seats.position, len(seats.other.turns), seats.max_turns, self.urgency
        span, (rho, xi, lam, sigma) = position.span, by_table(_parameters, self.family, self.stance)
        to_accept, to_leave, noise, _, _ = by_table(_draws, self.seed, k)
        (s, g), d, is_offered = _latest_concessions(seats), seats.margin / span, seats.heard & (k > 0)
        act = seats.talk
        if k < rounds:
            first = position.top * self.harshness * (1 - 0.3 * u + 0.15 * (self.stance - 1)) + 0.02 * span * noise
            share = least(1.0, most(0.0, 0.12 + 0.28 * u - lam * s + 0.1 * (1 - self.stance)))
            gain = where(seats.stands, seats.asking * (1 - share) + sigma * span * noise, first)
            act = _offering(seats, least(seats.asking, most(0.0, gain)))
        if (half := math.ceil(rounds / 2)) <= k < rounds:
            tires = to_leave < _logistic(-4.5 - 30 * d + 1.5 * (k - half) / (rounds - half))
            act = where(is_offered & (d < 0) & tires, seats.leave, act)
        is_won = to_accept < _logistic(6 * d + u - 2 * (1 - math.sqrt(k / rounds)) + rho * s + xi * g)
        return seats.accepting(is_offered & is_won, act)

    def cues(self, seats: Seats, act: Act) -> list[str]:
        if self.family == "taciturn" or act.kind != "offer":
            return []
        k, lean = len(seats.other.turns), 1 - self.stance
        *_, mood, pick = _draws(self.seed, k)
        c = 1 - seats.position.gain(act.terms) / seats.asking if seats.stands and seats.asking > SLACK else 0.0
        press = -lean + 2 * (math.sqrt(k / seats.max_turns) - 0.8) - c
        yielding, holding, pressing = map(math.exp, (lean + 2 * (c - 0.1), 0.5 * (not lean), press))
        pick, sentiment = pick * (yielding + holding + pressing), lean + 0.75 * mood
        cues = {"warm": sentiment > 0.5, "cold": sentiment < -0.5}
        cues |= {"yielding": pick < yielding, "pressing": pick >= yielding + holding}
        return [name for name, shown in cues.items() if shown]


def _latest_concessions(seats: Seats) -> tuple[Column, Column]:
    """s, the mean of the agent's last three concessions, and g, whether the latest is small. Talk concedes nothing."""
    stood = [(each.offers, seats.position.gain(each.terms)) for each in seats.other.stood[-4:]]
    total, count, is_small = 0.0, 0, False
    for (had_offered, earlier), (_, later) in pairwise(stood):
        concession = (later - earlier) / seats.position.span
        total, count = total + had_offered * concession, count + had_offered
        is_small = had_offered & (concession < 0.1 - SLACK)
    return total / most(1, count), is_small


def _offering(seats: Seats, gain: Column) -> Acts:
    """Its offer at this gain. On one issue that follows its own rule, even past an offer that it did not take."""
    if len(seats.position.parts) > 1:
        return seats.offer_at(gain)
    terms = seats.position.package(gain)
    return seats.offering(where(seats.stands & (seats.position.gain(terms) > seats.asking), seats.last, terms))


@dataclass(frozen=True)
class Timed(Opponent):
    """An opponent that reaches its limit along t^(1/e) at a hidden `deadline`, a share of the turns, then leaves."""

    e: float
    deadline: float

    @classmethod
    def drawn(cls, persona: Persona, random: Random) -> Self:
        return cls(random.choice((0.2, 1.0, 3.0)), random.uniform(0.5, 1.0))

    @property
    def kind(self) -> str:
        return f"timed/{'holds out' if self.e < 1 else 'linear' if self.e == 1 else 'gives early'}"

    def __call__(self, seats: Seats) -> Acts:
        t = len(seats.other.turns) / -(-self.deadline * seats.max_turns // 1)
        gain = least(seats.asking, seats.position.top * (1 - t ** (1 / self.e)))
        return where(t > 1, seats.leave, _or_accepting(seats, gain, seats.offer_at(gain)))


class _Progress(NamedTuple):
    """The gain of the agent's best offer so far, how far its latest went beyond that, and for how many messages it
    has made no progress."""

    best: Column = -math.inf
    conceded: Column = 0.0
    idle: Column = math.inf


@dataclass(frozen=True)
class Mirror(Opponent):
    """An opponent that concedes a `share` of what the agent last conceded, and leaves after `patience` turns running
    without progress. Its first offer keeps the share `opening` of its room."""

    share: float
    patience: int
    opening: float

    kind = "mirror"

    @classmethod
    def drawn(cls, persona: Persona, random: Random) -> Self:
        return cls(random.uniform(0.5, 1.5), random.randint(2, 4), random.uniform(0.4, 1.0))

    def remember(self, seats: Seats) -> _Progress:
        best, _, idle = seats.memory or _Progress()
        # Only what goes beyond the agent's best offer so far counts, or it could concede the same ground twice.
        beyond = where(seats.heard, most(0.0, seats.offered - best), 0.0)
        idle = where(beyond >= PROGRESS * seats.position.span - SLACK, 0, idle + 1)
        return _Progress(where(beyond > 0, seats.offered, best), where(best > -math.inf, beyond, 0.0), idle)

    def __call__(self, seats: Seats) -> Acts:
        _, conceded, idle = seats.memory or _Progress()
        gain = most(0.0, where(seats.stands, seats.asking - self.share * conceded, self.opening * seats.position.top))
        is_stalled = (len(seats.other.turns) >= self.patience) & (idle >= self.patience)
        return _or_accepting(seats, gain, where(is_stalled, seats.leave, seats.offer_at(gain)))


@dataclass(frozen=True)
class Bargainer(Opponent):
    """The bargainer of `counterpart=rules`, reading acts. Its reservation is its limit."""

    temperament: Temperament

    kind = "rules"

    @classmethod
    def drawn(cls, persona: Persona, random: Random) -> Self:
        return cls(Temperament.drawn(persona, random.getrandbits(31)))

    def remember(self, seats: Seats) -> tuple[Mood, Column]:
        """Its mood, and whether the agent named terms in the opening. After that, no offer is an insult."""
        position, hidden = seats.position, self.temperament
        room = position.top / position.span
        cost = room - seats.margin / position.span
        if not seats.other.turns:
            return Mood(where(seats.heard, cost, math.inf)), seats.heard
        (mood, has_opened), (*earlier, act) = seats.memory or (Mood(), False), seats.other.turns
        offends = negated(has_opened) & (cost > room + hidden.tolerance)
        for each in (each for each in earlier if each.terms):
            offends = offends | (each.offers & are_the_same(each.terms, seats.theirs))
        return hidden.mood_after(mood, act.offers, cost, act.offers & offends), has_opened

    def __call__(self, seats: Seats) -> Acts:
        if not seats.other.turns:
            return seats.offer_at(seats.position.top)
        mood, hidden = seats.memory[0], self.temperament
        gain = least(seats.asking, seats.position.top * (1 - hidden.given_after(mood.moves)))
        return _or_accepting(seats, gain, where(mood.strikes >= hidden.patience, seats.leave, seats.offer_at(gain)))
