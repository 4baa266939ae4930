"""The league's rules, each on the opponent's own gain. docs/league.md states them. Results rest on them: a change here
needs a new LEAGUE_VERSION."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from random import Random
from typing import Protocol, Self

from negotiation.core.dialogue import LEAVE, TALK, Act
from negotiation.counterparts.temperament import Mood, Temperament
from negotiation.deals.menu import View
from negotiation.deals.position import SLACK

LEAGUE_VERSION = 1
PROGRESS = 0.01
"""The least share of the range that `mirror` takes for a concession."""


class Opponent(Protocol):
    """A pure function of the table, so that it can take over any dialogue."""

    @property
    def kind(self) -> str: ...

    def __call__(self, view: View) -> Act: ...


def _accepts_at(view: View, gain: float) -> Act | None:
    return view.acceptance if view.theirs and view.position.gain(view.theirs) >= gain - SLACK else None


def _concessions(view: View) -> list[float]:
    """The agent's, in the opponent's gain, oldest first. A turn of talk concedes nothing."""
    return [later - earlier for earlier, later in pairwise(map(view.position.gain, view.other.stood))]


def _logistic(x: float) -> float:
    return 1 / (1 + math.exp(min(50.0, -x)))


STANCES = ("conciliatory", "neutral", "aggressive")
# For each stance ρ, ξ and λ; then the price noise σ.
_PLAIN = (((0, 0.4, 0.3), (-0.25, 0, 0.5), (-0.75, -0.5, 1)), 0.01)
_FAMILIES = {
    "candid": _PLAIN,
    "taciturn": _PLAIN,
    "expressive": (((0, 0.4, 0.45), (-0.75, 0, 0.9), (-1.5, -0.75, 1.8)), 0.03),
}


@dataclass(frozen=True)
class Reactive:
    """TERMS-Bench's counterpart, in its paper's letters. Distances are shares of the whole range."""

    family: str
    stance: int
    urgency: float
    harshness: float
    seed: int
    _luck: dict[int, tuple[float, ...]] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def drawn(cls, random: Random) -> Self:
        family, stance = random.choice(list(_FAMILIES)), random.randrange(len(STANCES))
        return cls(family, stance, random.betavariate(2, 2), random.uniform(0.2, 0.8), random.getrandbits(31))

    @property
    def kind(self) -> str:
        return f"reactive/{STANCES[self.stance]}"

    @property
    def parameters(self) -> tuple[float, ...]:
        """ρ, ξ, λ and σ."""
        by_stance, sigma = _FAMILIES[self.family]
        return *by_stance[self.stance], sigma

    def luck(self, k: int) -> tuple[float, ...]:
        """For accepting, leaving, the price, the sentiment and the posture."""
        if k not in self._luck:
            random = Random(self.seed << 8 | k)
            self._luck[k] = (random.random(), random.random(), random.gauss(), random.gauss(), random.random())
        return self._luck[k]

    def __call__(self, view: View) -> Act:
        position, k, rounds, u = view.position, len(view.other.turns), view.max_turns, self.urgency
        span, (rho, xi, lam, sigma), (to_accept, to_leave, noise, _, _) = position.span, self.parameters, self.luck(k)
        latest = [each / span for each in _concessions(view)[-3:]]
        s, g = (sum(latest) / len(latest), latest[-1] < 0.1 - SLACK) if latest else (0.0, False)
        d = position.margin(view.theirs) / span if view.theirs and k else None
        if (
            d is not None
            and d >= 0
            and to_accept < _logistic(6 * d + u - 2 * (1 - math.sqrt(k / rounds)) + rho * s + xi * g)
        ):
            return view.acceptance or TALK
        if k >= rounds:
            return TALK
        half = math.ceil(rounds / 2)
        if (
            d is not None
            and d < 0
            and k >= half
            and to_leave < _logistic(-4.5 - 30 * d + 1.5 * (k - half) / (rounds - half))
        ):
            return LEAVE
        if view.own.standing is None:
            phi = 1 - 0.3 * u + 0.15 * (self.stance - 1)
            gain = position.top * self.harshness * phi + 0.02 * span * noise
        else:
            share = min(1.0, max(0.0, 0.12 + 0.28 * u - lam * s + 0.1 * (1 - self.stance)))
            gain = view.asking * (1 - share) + sigma * span * noise
        return _offering(view, min(view.asking, max(0.0, gain)))

    def cues(self, view: View, act: Act) -> list[str]:
        """They choose the wording, and never the act."""
        if self.family == "taciturn" or act.kind != "offer":
            return []
        k, lean = len(view.other.turns), 1 - self.stance
        *_, mood, pick = self.luck(k)
        c = 1 - view.position.gain(act.terms) / view.asking if view.own.standing and view.asking > SLACK else 0.0
        press = -lean + 2 * (math.sqrt(k / view.max_turns) - 0.8) - c
        yielding, holding, pressing = map(math.exp, (lean + 2 * (c - 0.1), 0.5 * (not lean), press))
        pick, sentiment = pick * (yielding + holding + pressing), lean + 0.75 * mood
        cues = {"warm": sentiment > 0.5, "cold": sentiment < -0.5}
        cues |= {"yielding": pick < yielding, "pressing": pick >= yielding + holding}
        return [name for name, shown in cues.items() if shown]


def _offering(view: View, gain: float) -> Act:
    """On one issue its offer follows its own rule, even past an offer that it did not take."""
    position = view.position
    if len(position.parts) > 1 or not position.can_agree:
        return view.offer_at(gain)
    terms, last = position.package(gain), view.own.standing
    return last if last and position.gain(terms) > view.asking else Act("offer", terms)


@dataclass(frozen=True)
class Timed:
    """It reaches its limit along t^(1/e) at a hidden `deadline`, a share of the turn cap, and leaves after it."""

    e: float
    deadline: float

    @classmethod
    def drawn(cls, random: Random) -> Self:
        return cls(random.choice((0.2, 1.0, 3.0)), random.uniform(0.5, 1.0))

    @property
    def kind(self) -> str:
        return f"timed/{'holds out' if self.e < 1 else 'linear' if self.e == 1 else 'gives early'}"

    def __call__(self, view: View) -> Act:
        t = len(view.other.turns) / math.ceil(self.deadline * view.max_turns)
        if t > 1:
            return LEAVE
        gain = min(view.asking, view.position.top * (1 - t ** (1 / self.e)))
        return _accepts_at(view, gain) or view.offer_at(gain)


@dataclass(frozen=True)
class Mirror:
    """It concedes a `share` of what the agent last conceded, and leaves after `patience` turns running without
    progress. Its first offer keeps the share `opening` of its room."""

    share: float
    patience: int
    opening: float

    kind = "mirror"

    @classmethod
    def drawn(cls, random: Random) -> Self:
        return cls(random.uniform(0.5, 1.5), random.randint(2, 4), random.uniform(0.4, 1.0))

    def __call__(self, view: View) -> Act:
        position, turns = view.position, len(view.other.turns)
        # Only what goes beyond the agent's best offer so far counts, or it could concede the same ground twice.
        reached = list(map(position.gain, view.other.stood))
        beyond = [max(0.0, each - max(reached[:place])) if place else None for place, each in enumerate(reached)]
        conceded = (beyond[-1] or 0.0) if beyond else 0.0
        gain = view.asking - self.share * conceded if view.own.standing else self.opening * position.top
        progress = [False] * turns + [each is None or each >= PROGRESS * position.span - SLACK for each in beyond]
        stalled = turns >= self.patience and not any(progress[-self.patience :])
        return _accepts_at(view, max(0.0, gain)) or (LEAVE if stalled else view.offer_at(max(0.0, gain)))


@dataclass(frozen=True)
class Bargainer:
    """The bargainer of `counterpart=rules`, reading acts. Its reservation is its limit."""

    temperament: Temperament

    kind = "rules"

    def __call__(self, view: View) -> Act:
        position, hidden = view.position, self.temperament
        if not view.other.turns:
            return view.offer_at(position.top)
        mood = self.mood(view)
        gain = min(view.asking, position.top * (1 - hidden.given_after(mood.moves)))
        return _accepts_at(view, gain) or (LEAVE if mood.strikes >= hidden.patience else view.offer_at(gain))

    def mood(self, view: View) -> Mood:
        position, hidden, turns = view.position, self.temperament, view.other.turns
        room, scripted = position.top / position.span, view.other.stood[: -len(turns) or None]
        costs = [room - position.margin(each.terms) / position.span if each.kind == "offer" else None for each in turns]
        mood = Mood(room - position.margin(scripted[-1]) / position.span if scripted else None)
        for place, cost in enumerate(costs):
            repeated = cost is not None and turns[place] in turns[:place]
            insulting = not scripted and cost is not None and cost > room + hidden.tolerance
            _, mood = hidden.feeling(mood, cost, repeated, insulting)
        return mood
