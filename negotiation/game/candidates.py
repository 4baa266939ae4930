"""The few dozen packages that a player chooses its offer from, and the best package for the other side at any gain."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from negotiation.game.interests import SLACK, Interest, Linear
from negotiation.game.manners import Bounds
from negotiation.game.position import Package
from negotiation.game.rows import Array, Rows, code_of

_RUNGS = 24
_NEARLY = 0.1
# The ladder's steps are smaller near the last offer, since a small concession is the usual one.
_WAY_DOWN = np.linspace(0, 1, 16)[:, None] ** 1.75

Parts = Sequence[tuple[str, Interest, Array]]
Liking = Callable[[str, Array], Array]
"""What the other side is thought to gain from values of the named issue. Both have shape [value, row]."""


class Candidates(NamedTuple):
    """Packages with shape [package, row], with their own `gains` as shares of the top. Only the `legal` may be made."""

    terms: Package
    gains: Array
    legal: Array
    codes: Array


def candidates(rows: Rows, liking: Liking, bounds: Bounds) -> Candidates:
    """Every package, where there are few. Otherwise the one that the other side likes best at each of a ladder of own
    gains, from the player's last offer down to theirs, with that last offer and the best that it has been offered."""
    position, own, theirs = rows.position, rows.own, rows.theirs
    least = np.maximum(0, rows.of(bounds.offer)) / rows.top
    if position.has_few_packages:
        terms, legal = _all_packages(rows)
    else:
        high = np.where(own.stands[-1], own.gains[-1], 1.0)
        low = np.minimum(np.maximum(least, theirs.stands[-1] * theirs.gains[-1]), np.maximum(high, 0))
        best = theirs.gains.argmax(0)[None]
        terms = {
            name: np.concatenate([own.terms[name][-1:], np.take_along_axis(theirs.terms[name], best, 0), values])
            for name, values in best_liked(rows, liking, high - _WAY_DOWN * (high - low)).items()
        }
        # Before the first offer, the opening stands in the place of the last.
        legal = ~rows.of(bounds.must_open) | (np.arange(2 + len(_WAY_DOWN)) == 0)[:, None]
    gains = rows.gains(terms)
    legal = legal & (gains >= 0) & (gains >= least - SLACK)
    if position.firm_concessions or position.is_on_one_number or position.manners:
        legal &= ~own.stands[-1] | (gains <= own.gains[-1] + SLACK)
    return Candidates(terms, gains, legal, code_of(terms))


def best_liked(rows: Rows, liking: Liking, gains: Array) -> Package:
    """For each of some own gains, the package of about that gain which the other side likes best. The gains are
    shares of the top, with shape [package, row]."""
    if rows.position.is_on_one_number:
        ((name, interest, _),) = rows.position.parts
        return {name: interest.near(rows.top * gains)}
    parts = [(name, _as_far_as_asked(rows, name, each), weight) for name, each, weight in rows.position.parts]
    fine = [(name, each, weight) for name, each, weight in parts if isinstance(each, Linear)]
    # The knapsack counts whole rungs. Where issues on a fine scale can give away the rest, it errs on the safe side.
    rungs = (lambda loss: np.ceil(loss * (_RUNGS - 1) - _NEARLY)) if fine else lambda loss: np.rint(loss * (_RUNGS - 1))
    terms = _knapsack(rows, parts, liking, rungs, -rungs(np.clip(gains, 0, 1) - 1).astype(int))
    spare = np.maximum(0, rows.position.gain(terms) - rows.top * gains)
    # Those that are part of the way already come first.
    for at_an_end_too in (False, True):
        for name, interest, weight in fine:
            value, worth = terms[name], interest.worth(terms[name])
            may = (weight > 0) & (at_an_end_too | ((value != interest.opening) & (value != interest.worst)))
            terms[name] = np.where(may, interest.near(worth - spare / np.maximum(weight, SLACK)), value)
            spare = spare - weight * (worth - interest.worth(terms[name]))
    return terms


def _as_far_as_asked(rows: Rows, name: str, interest: Interest) -> Interest:
    """With manners, an interest on a fine scale ends at what they now ask: no buyer bids above the seller's price."""
    if not (rows.position.manners and isinstance(interest, Linear)):
        return interest
    asked = rows.theirs.terms[name][-1]
    end = np.where(interest.worth(asked) < interest.worth(interest.opening), asked, interest.opening)
    return replace(interest, worst=np.where(rows.theirs.stands[-1] & (interest.worth(asked) > 0), end, interest.worst))


def _values(interest: Interest, size: Array, rung: Array) -> Array:
    """The values to weigh for one issue, with shape [value, row]: its options, or one at each `rung` of its worth."""
    if interest.issue.options:
        return np.asarray(np.minimum(np.arange(size.max())[:, None], size - 1))
    worths = interest.worth(interest.opening) - np.arange(_RUNGS)[:, None] * rung
    return np.broadcast_to(interest.near(worths), worths.shape)


def _all_packages(rows: Rows) -> tuple[Package, Array]:
    """Each row's packages, and which of the places hold one."""
    terms, sizes = {}, rows.position.sizes
    number = np.arange(np.prod(sizes, 0).max())[:, None]
    for (name, _, _), size in zip(rows.position.parts, sizes, strict=True):
        number, terms[name] = np.divmod(number, size)
    return terms, number == 0


def _knapsack(
    rows: Rows, parts: Parts, liking: Liking, rungs: Callable[[Array], Array], budgets: Array
) -> dict[str, Array]:
    """For each budget, the package that they like best among those that cost the player no more.

    Gains add up over the issues, so this is a knapsack whose weights are the player's losses, in whole rungs.
    """
    count, every_budget = len(rows.top), np.arange(_RUNGS)[:, None]
    each_row, best, steps = np.arange(count), np.zeros((_RUNGS, count), np.float32), []
    for (name, interest, weight), size in zip(parts, rows.position.sizes, strict=True):
        values = _values(interest, size, rows.top / (_RUNGS - 1) / np.maximum(weight, SLACK))
        worths = interest.worth(values)
        loss = weight * (interest.worth(interest.opening) - worths) / rows.top
        costs = rungs(np.clip(loss, 0, 2)).astype(int)
        # Of two values that they like alike, the player keeps the better.
        liked = np.where(worths >= 0, liking(name, values) - 1e-4 * loss, -np.inf).astype(np.float32)
        # Behind each row's best totals stand as many that no budget reaches, which a negative index finds.
        padded = np.concatenate([best, np.full((2 * _RUNGS, count), -np.inf, np.float32)])
        totals = padded.take((every_budget - costs[:, None]) * count + each_row) + liked[:, None]
        best = totals.max(0)
        steps.append((name, values, costs, totals.argmax(0)))
    terms = {}
    for name, values, costs, choices in reversed(steps):
        chosen = choices[budgets, each_row]
        terms[name], budgets = values[chosen, each_row], np.maximum(0, budgets - costs[chosen, each_row])
    return dict(reversed(terms.items()))
