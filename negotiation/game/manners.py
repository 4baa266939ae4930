"""Manners: a professional's habits, as limits on the legal acts. docs/deals.md states them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from random import Random
from typing import NamedTuple

from negotiation.game.columns import Column, least, negated, where
from negotiation.game.interests import SLACK, Interest, Linear
from negotiation.game.observation import Observation
from negotiation.game.position import Manners, Position

# The least share of the whole range that counts as a move of theirs. Smaller steps add up until they reach it.
_A_MOVE = 0.01
# However far the present terms are, an opening is no further beyond the target than this share of it.
_MOST_BEYOND = 0.3
_LEAST_OF_THE_REACH = 0.25


class Aim(NamedTuple):
    """On one issue: the `target`, which is to stay secret, and the list price or `present` term."""

    target: float
    present: float


class Bounds(NamedTuple):
    """What manners allow at one turn: the least gain to offer and to accept, and whether it must accept, or open."""

    offer: Column = -inf
    accept: Column = -inf
    must_accept: Column = False
    must_open: Column = False


def with_manners(position: Position, manners: Manners, aims: Mapping[str, Aim], random: Random) -> Position:
    """The position with these manners, and with an opening that is drawn beyond its aims."""
    parts, target = [], -position.no_deal
    for name, interest, weight in position.parts:
        worth = interest.worth(interest.opening)
        if name in aims and isinstance(interest, Linear):
            aim = aims[name] if interest.worth(aims[name].target) > 0 else aims[name]._replace(target=interest.worst)
            worth = min(worth, interest.worth(aim.target))
            if manners.reach > 1:
                interest = replace(interest, opening=_beyond(interest, aim, manners.reach, random))
        elif interest.direction:
            worth = min(worth, 1.0)
        parts.append((name, interest, weight))
        target += weight * worth
    # Any other first offer could stand at a limit. A split has none to show, and its opening would ask for everything.
    opens = manners.reach > 1 and any(_has_a_limit(interest) for _, interest, _ in parts)
    return position.having(parts, replace(manners, target=max(0.0, target), opens=opens))


def _has_a_limit(interest: Interest) -> bool:
    return isinstance(interest, Linear) or any(interest.worth(each) < 0 for each in interest.issue.options)


def _beyond(interest: Linear, aim: Aim, reach: float, random: Random) -> float:
    """A round value beyond the target, where the issue has one."""
    upwards, issue = interest.direction, interest.issue
    present = aim.present if upwards * (aim.target - aim.present) > 0 else interest.limit
    distance = abs(aim.target - present) or abs(interest.best - interest.limit)
    furthest = min((reach - 1) * distance, _MOST_BEYOND * abs(aim.target))
    drawn = aim.target + upwards * random.uniform(_LEAST_OF_THE_REACH, 1) * furthest
    # It is rounded towards the target, but not onto it.
    count = upwards * max(upwards * drawn // issue.grain, (upwards * aim.target / issue.grain + SLACK) // 1 + 1)
    value = issue.nearest_valid(count * interest.numerator / interest.denominator, upwards)
    return value if value * aim.target > 0 else issue.nearest_valid(aim.target, -upwards)


def bounds_of(seats: Observation, manners: Manners) -> Bounds:
    position = seats.position
    own, theirs = (_gains(position, side.stood) for side in (seats.own, seats.other))
    unreturned, have_moved = _unreturned(own, theirs, _A_MOVE * position.span)
    may_give = (manners.concessions == inf) | (seats.moves_left - seats.answers_last <= 1)
    keeps_half = negated(may_give | have_moved) & (2 * seats.turn <= seats.max_turns)
    accept = where(keeps_half, least(seats.asking, manners.target / 2), -inf)
    offer = where(negated(may_give) & (unreturned >= manners.concessions), seats.asking, accept)

    answered = seats.other.stood[:-1][-len(seats.own.turns) :] if seats.own.turns else ()
    countered = sum(each.offers & (position.margin(each.terms) >= manners.target - SLACK) for each in answered)
    is_enough = (countered >= manners.counters) | ((manners.counters < inf) & (seats.offered >= seats.asking - SLACK))
    lapses = manners.takes_the_last_offer & seats.has_the_last_word
    must_accept = lapses | (is_enough & (seats.offered >= manners.target - SLACK))
    return Bounds(offer, accept, must_accept, manners.opens & negated(seats.stands))


def _gains(position: Position, stood: Sequence[Column]) -> list[Column]:
    """The gain of a side's standing offer after each of its messages, or NaN where it had none."""
    return [where(each.offers, position.gain(each.terms), float("nan")) for each in stood]


def _unreturned(own: Sequence[Column], theirs: Sequence[Column], step: Column) -> tuple[Column, Column]:
    """How many concessions a side has made since the other's last move, and whether that has ever conceded."""
    length, count, have_moved, mark, before = max(len(own), len(theirs)), 0, False, -inf, -inf
    # The lists end together, since their latest message answers our latest.
    for asked, offered in zip(*([-inf] * (length - len(each)) + [*each] for each in (own, theirs)), strict=True):
        moves = offered > mark + step - SLACK
        count = where(moves, 0, count + (asked < before - SLACK))
        have_moved, mark, before = have_moved | (moves & (mark > -inf)), where(moves, offered, mark), asked
    return count, have_moved
