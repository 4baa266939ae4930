"""Agents that need no model."""

from dataclasses import dataclass
from random import Random

import numpy as np

from negotiation.core.dialogue import Act
from negotiation.deals.batch import Acts, Array, Seats
from negotiation.deals.menu import SHARES, Rule, View

_SMALL_ONES_FIRST = (4, 4, 4, 3, 2, 1, 0.5, 0.2)


@dataclass(frozen=True)
class Fixed:
    """It opens at its own end, gives up a `share` of the way to its limit each turn, and takes any offer within it."""

    share: float

    def __call__(self, view: View) -> Act:
        return view.acceptance or view.offer_at(view.position.top * (1 - self.share) ** len(view.own.stood))


@dataclass(frozen=True)
class Script:
    """Its first offer closes the share `opening` of the gap, and each later one `concession`. It accepts in the last
    `closing_turns`, and before them what is as good as its own next offer. The defaults are not tuned."""

    opening: float = 0.2
    concession: float = 0.2
    closing_turns: int = 2

    def __call__(self, view: View) -> Act:
        has_opened = view.own.turns or view.asking < view.position.top
        offer = view.closing(self.concession if has_opened else self.opening)
        if acceptance := view.acceptance:
            gain = view.position.gain
            if view.turn > view.max_turns - self.closing_turns or gain(acceptance.terms) >= gain(offer.terms):
                return acceptance
        return offer

    def at_once(self, seats: Seats) -> Acts:
        return scripted(seats, self.opening, self.concession, self.closing_turns)


def scripted(seats: Seats, opening: Array | float, concession: Array | float, closing_turns: Array | int) -> Acts:
    """What `Script` does at each table. Each of its numbers may be a column, for as many scripts."""
    offer = seats.closing(np.where((seats.turn > 1) | (seats.asking < seats.scales.top), concession, opening))
    is_closing = seats.turn > seats.max_turns - closing_turns
    accepts = (seats.offered >= 0) & (is_closing | (seats.offered >= seats.scales.gain(offer)))
    return Acts(np.where(accepts, np.nan, offer), accepts)


def random_move(view: View, random: Random) -> str:
    """Any of the menu's but talking and leaving."""
    return random.choice([*SHARES, "accept"] if view.acceptance else list(SHARES))


def exploring(rule: Rule, random: Random) -> Rule:
    """For one dialogue: the rule, but now and then or always another offer, mostly a small one. A learner reaches the
    late and stalled turns that a good rule never does."""
    share = random.choice((0.3, 1.0))

    def act(view: View) -> Act:
        if random.random() >= share:
            return rule(view)
        return view.closing(random.choices(list(SHARES.values()), _SMALL_ONES_FIRST)[0])

    return act
