"""Agents that need no model."""

from dataclasses import dataclass
from random import Random

from negotiation.game.columns import Column, by_table, where
from negotiation.game.seats import SHARES, Rule, Seats, View
from negotiation.game.table import Acts

_SMALL_ONES_FIRST = (4, 4, 4, 3, 2, 1, 0.5, 0.2)


@dataclass(frozen=True)
class Fixed:
    """A rule that opens at its best, gives up a `share` of the way to its limit each turn, and takes what it may."""

    share: float

    def __call__(self, seats: Seats) -> Acts:
        kept = by_table(pow, 1 - self.share, sum(each.offers for each in seats.own.stood))
        return seats.accepting(True, seats.offer_at(seats.position.top * kept))


@dataclass(frozen=True)
class Script:
    """The rule of the `script` agent. Its defaults are not tuned.

    Its first offer closes the share `opening` of the gap, and each later one `concession`. It accepts in the last
    `closing_turns`, and before them what is as good as its own next offer.
    """

    opening: Column = 0.2
    concession: Column = 0.2
    closing_turns: Column = 2

    def __call__(self, seats: Seats) -> Acts:
        has_opened = bool(seats.own.turns) | (seats.asking < seats.position.top)
        offer = seats.closing(where(has_opened, self.concession, self.opening))
        is_closing = seats.turn > seats.max_turns - self.closing_turns
        return seats.accepting(is_closing | (seats.offered >= seats.position.gain(offer.terms)), offer)


def random_move(view: View, random: Random) -> str:
    """A random move of the menu, other than talking and leaving."""
    return random.choice([*SHARES, "accept"] if view.seats.may_accept else list(SHARES))


def exploring(rule: Rule, random: Random) -> Rule:
    """A rule for one dialogue that now and then, or always, makes a random offer in place of its own.

    A learner reaches late and stalled turns that a good rule never does.
    """
    share = random.choice((0.3, 1.0))

    def act(seats: Seats) -> Acts:
        if random.random() >= share:
            return rule(seats)
        return seats.closing(random.choices(list(SHARES.values()), _SMALL_ONES_FIRST)[0])

    return act
