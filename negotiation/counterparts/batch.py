"""Bouts played in many ways at once. The rules are those of opponents.py, on arrays, and the rewards are the same.

Deals on several issues, and rules that cannot move at many tables, are played one at a time.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from negotiation.core.dialogue import Act
from negotiation.counterparts.opponents import PROGRESS, Bargainer, Mirror, Reactive, Timed
from negotiation.counterparts.temperament import FREE_REMARKS, SMALLEST_MOVE
from negotiation.deals.batch import Acts, Array, BatchRule, Seats, is_on_one_number, number_in
from negotiation.deals.bout import Bout
from negotiation.deals.menu import Rule, View, view_of
from negotiation.deals.position import SLACK
from negotiation.deals.schedules import Script, scripted

Answering = Callable[[Seats, Array], Acts]
"""From the opponents' seats and the offers just made. It keeps what it needs of the turns before."""


def rewards_of_scripts(bouts: Sequence[Bout], scripts: Sequence[Script]) -> Array:
    """A row for each script, and a column for each bout."""
    numbers = np.array([(each.opening, each.concession, each.closing_turns) for each in scripts]).T[:, :, None]
    rule = partial(scripted, opening=numbers[0], concession=numbers[1], closing_turns=numbers[2])
    return _rewards(bouts, len(scripts), rule, rule, lambda bout: map(bout.played_out, scripts))


def rewards_after(bouts: Sequence[Bout], acts: Sequence[Act], onward: Rule) -> Array:
    """A row for each first act, and a column for each bout."""

    def plainly(bout: Bout) -> Iterator[Bout]:
        return (bout.after(act).played_out(onward) for act in acts)

    later = onward.at_once if isinstance(onward, BatchRule) else None
    return _rewards(bouts, len(acts), lambda seats: Acts.of(acts), later, plainly)


def _rewards(
    bouts: Sequence[Bout],
    ways: int,
    first: Callable[[Seats], Acts],
    later: Callable[[Seats], Acts] | None,
    plainly: Callable[[Bout], Iterator[Bout]],
) -> Array:
    rewards, alike = np.empty((ways, len(bouts))), defaultdict[object, list[int]](list)
    for place, bout in enumerate(bouts):
        if later and _fits(bout):
            alike[type(bout.opponent), bout.view.turn, bout.table.max_turns].append(place)
        else:
            rewards[:, place] = [each.reward for each in plainly(bout)]
    for places in alike.values():
        assert later
        rewards[:, places] = _played([bouts[place] for place in places], first, later)
    return rewards


def _fits(bout: Bout) -> bool:
    own, other = bout.table.sides.values()
    return (
        type(bout.opponent) in _ANSWERING
        and bout.table.status == "open"
        and len(own.turns) == len(other.turns)
        and bout.table.last != bout.role
        and not any(act.read or act.withdraws for side in (own, other) for act in side.turns)
        and not any(side.standing and side.standing.read for side in (own, other))
        and is_on_one_number(bout.position)
        and is_on_one_number(bout.their_position)
    )


def _played(bouts: Sequence[Bout], first: Callable[[Seats], Acts], later: Callable[[Seats], Acts]) -> Array:
    """A table that has closed is played on, and its moves ignored."""
    views = [view_of(each.table, each.table.other(each.role), each.their_position) for each in bouts]
    own, other = Seats.of([each.view for each in bouts]), Seats.of(views)
    answering = _ANSWERING[type(bouts[0].opponent)]([each.opponent for each in bouts], views, other)
    deal, is_open, rule = np.array(np.nan), np.array(True), first
    for turn in range(own.turn, own.max_turns + 1):
        acts, rule = rule(own), later
        deal, is_open = np.where(is_open & acts.accepts, own.theirs, deal), is_open & ~_ends(acts)
        own, other = own.saying(acts.offer), other.hearing(acts.offer, turn)
        acts = answering(other, acts.offer)
        deal, is_open = np.where(is_open & acts.accepts, other.theirs, deal), is_open & ~_ends(acts)
        if not is_open.any():
            break
        own, other = own.hearing(acts.offer, turn + 1), other.saying(acts.offer)
    gain, most = own.scales.gain(deal), np.array([each.room.most for each in bouts], dtype=float)
    return np.where(
        (gain >= 0) & (most >= 0), np.where(most > SLACK, np.minimum(1.0, gain / np.fmax(most, SLACK)), 1.0), 0.0
    )


def _ends(acts: Acts) -> Array:
    return np.asarray(np.logical_or(acts.accepts, acts.leaves))


def _columns(rows: Sequence[Sequence[Any]]) -> Array:
    return np.array(rows, dtype=float).T.copy()


def _accepts_at(seats: Seats, gain: Array) -> Array:
    return np.asarray((seats.offered >= 0) & (seats.offered >= gain - SLACK))


def _reactive(opponents: Sequence[Reactive], views: Sequence[View], start: Seats) -> Answering:
    rho, xi, lam, sigma, u, harshness, stance = _columns(
        [(*each.parameters, each.urgency, each.harshness, each.stance) for each in opponents]
    )
    stood = list(_columns([[number_in(each) for each in (None,) * 3 + view.other.stood][-3:] for view in views]))
    gains, span, rounds = list(map(start.scales.gain, stood)), start.scales.span, start.max_turns

    def answer(seats: Seats, offer: Array) -> Acts:
        k, half, (to_accept, to_leave, noise) = seats.turn, math.ceil(rounds / 2), _luck(seats.turn)
        gains.append(seats.offered)
        latest = [(gains[place] - gains[place - 1]) / span for place in (-3, -2, -1)]
        s = sum(map(np.nan_to_num, latest)) / np.maximum(1, sum(~np.isnan(each) for each in latest))
        g, d = latest[-1] < 0.1 - SLACK, seats.scales.margin(seats.theirs) / span
        accepts = (d >= 0) & (to_accept < _logistic(6 * d + u - 2 * (1 - math.sqrt(k / rounds)) + rho * s + xi * g))
        leaves = half <= k < rounds and (
            (d < 0) & (to_leave < _logistic(-4.5 - 30 * d + 1.5 * (k - half) / (rounds - half)))
        )
        opening = seats.scales.top * harshness * (1 - 0.3 * u + 0.15 * (stance - 1)) + 0.02 * span * noise
        share = np.clip(0.12 + 0.28 * u - lam * s + 0.1 * (1 - stance), 0.0, 1.0)
        gain = np.where(seats.stands, seats.asking * (1 - share) + sigma * span * noise, opening)
        value = seats.scales.near(np.minimum(seats.asking, np.maximum(0.0, gain)))
        return Acts(
            np.where(seats.stands & (seats.scales.gain(value) > seats.asking), seats.own, value), accepts, leaves
        )

    def _luck(k: int) -> Array:
        return _columns([each.luck(k)[:3] for each in opponents])

    return answer


def _logistic(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(np.minimum(50.0, -x))))


def _timed(opponents: Sequence[Timed], views: Sequence[View], start: Seats) -> Answering:
    deadlines = [math.ceil(each.deadline * start.max_turns) for each in opponents]

    def answer(seats: Seats, offer: Array) -> Acts:
        # Python's own powers, since numpy's can differ in the last bit.
        given = np.array([(seats.turn / last) ** (1 / each.e) for each, last in zip(opponents, deadlines, strict=True)])
        gain, is_late = np.minimum(seats.asking, seats.scales.top * (1 - given)), seats.turn > np.array(deadlines)
        return Acts(seats.offer_at(gain), _accepts_at(seats, gain) & ~is_late, is_late)

    return answer


def _mirror(opponents: Sequence[Mirror], views: Sequence[View], start: Seats) -> Answering:
    share, patience, opening = _columns([(each.share, each.patience, each.opening) for each in opponents])
    best, idle = np.array(np.nan), np.array(np.inf)

    def hear(gain: Array) -> Array:
        """How far it goes beyond the agent's best offer so far."""
        nonlocal best, idle
        beyond = np.maximum(0.0, gain - best)
        is_progress = (np.isnan(best) & ~np.isnan(gain)) | (beyond >= PROGRESS * start.scales.span - SLACK)
        best, idle = np.fmax(best, gain), np.where(is_progress, 0, idle + 1)
        return np.asarray(np.nan_to_num(beyond))

    for place in range(-max(len(view.other.stood) for view in views), 0):
        hear(start.scales.gain(np.array([number_in(_from_the_end(view.other.stood, place)) for view in views])))

    def answer(seats: Seats, offer: Array) -> Acts:
        conceded = hear(seats.offered)
        gain = np.maximum(0.0, np.where(seats.stands, seats.asking - share * conceded, opening * seats.scales.top))
        return Acts(seats.offer_at(gain), _accepts_at(seats, gain), (seats.turn >= patience) & (idle >= patience))

    return answer


def _from_the_end(items: Sequence[Any], place: int) -> Any:
    return items[place] if -place <= len(items) else None


def _bargainer(opponents: Sequence[Bargainer], views: Sequence[View], start: Seats) -> Answering:
    hidden, scales = [each.temperament for each in opponents], start.scales
    steps, patience, tolerance = _columns([(each.steps, each.patience, each.tolerance) for each in hidden])
    least, moves, remarks, strikes = _columns([each.mood(view) for each, view in zip(opponents, views, strict=True)])
    offers = list(_columns([[number_in(act.terms) for act in view.other.turns] for view in views]))
    given = np.array([[each.given_after(count) for count in range(int(steps.max()) + 1)] for each in hidden])
    room, has_opened = (
        scales.top / scales.span,
        np.array([len(view.other.stood) > len(view.other.turns) for view in views]),
    )

    def answer(seats: Seats, offer: Array) -> Acts:
        nonlocal least, moves, remarks, strikes
        cost, is_remark = room - scales.margin(offer) / scales.span, np.isnan(offer)
        offends = (sum(offer == each for each in offers) > 0) | (~has_opened & (cost > room + tolerance))
        is_a_move = ~offends & ~is_remark & ~(least - cost < SMALLEST_MOVE - 1e-9) & (moves < steps)
        strikes = strikes + np.where(offends, 2, np.where(is_remark, remarks >= FREE_REMARKS, ~is_a_move))
        least, moves, remarks = np.where(is_a_move, cost, least), moves + is_a_move, remarks + is_remark
        offers.append(offer)
        gain = np.minimum(seats.asking, scales.top * (1 - given[np.arange(len(given)), moves.astype(int)]))
        return Acts(seats.offer_at(gain), _accepts_at(seats, gain), strikes >= patience)

    return answer


_ANSWERING: dict[type, Callable[[Any, Sequence[View], Seats], Answering]] = {
    Reactive: _reactive,
    Timed: _timed,
    Mirror: _mirror,
    Bargainer: _bargainer,
}
