"""The few dozen packages that a player chooses its offer from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from negotiation.game.interests import SLACK, Interest
from negotiation.game.position import Package
from negotiation.game.rows import Array, Rows, code_of

_RUNGS = 24
# On one number the rungs lie closer near the last offer, since a small concession is the usual one.
_WAY_DOWN = np.linspace(0, 1, _RUNGS)[:, None] ** 1.5

Liking = Callable[[str, Array], Array]
"""What the other side is thought to gain from values of the named issue. Both have shape [value, row]."""


class Candidates(NamedTuple):
    """Packages with shape [package, row], with their own `gains` as shares of the top. Only the `legal` may be made."""

    terms: Package
    gains: Array
    legal: Array
    codes: Array


def candidates(rows: Rows, liking: Liking) -> Candidates:
    """Every package, where there are few. Otherwise the one that the other side likes best at each of a ladder of own
    gains, with the player's own last offer and the best that it has been offered."""
    position, own, theirs = rows.position, rows.own, rows.theirs
    if position.has_few_packages:
        terms, exists = _all_packages(rows)
    else:
        ladder = _prices(rows) if position.is_on_one_number else _knapsack(rows, liking)
        best = theirs.gains.argmax(0)[None]
        terms = {
            name: np.concatenate([values, own.terms[name][-1:], np.take_along_axis(theirs.terms[name], best, 0)])
            for name, values in ladder.items()
        }
        exists = np.ones(1, bool)
    gains = rows.gains(terms)
    legal = exists & (gains >= 0)
    if position.firm_concessions or position.is_on_one_number:
        legal &= ~own.stands[-1] | (gains <= own.gains[-1] + SLACK)
    return Candidates(terms, gains, legal, code_of(terms))


def _values(interest: Interest, size: Array, count: int) -> Array:
    """The values to weigh for one issue, with shape [value, row]: its options, or a ladder from best to worst."""
    if interest.issue.options:
        return np.asarray(np.minimum(np.arange(size.max())[:, None], size - 1))
    worths = interest.worth(interest.opening) * np.linspace(1, 0, _RUNGS)[:, None]
    return np.broadcast_to(interest.near(worths), (_RUNGS, count))


def _all_packages(rows: Rows) -> tuple[Package, Array]:
    """Each row's packages, and which of the places hold one."""
    terms, sizes = {}, rows.position.sizes
    number = np.arange(np.prod(sizes, 0).max())[:, None]
    for (name, _, _), size in zip(rows.position.parts, sizes, strict=True):
        number, terms[name] = np.divmod(number, size)
    return terms, number == 0


def _prices(rows: Rows) -> Package:
    """A ladder from the player's last offer to the nearer of their offer and its limit."""
    ((name, interest, _),) = rows.position.parts
    high = np.where(rows.own.stands[-1], rows.own.gains[-1], 1.0)
    low = np.where(rows.theirs.stands[-1], np.clip(rows.theirs.gains[-1], 0, np.maximum(high, 0)), 0.0)
    return {name: np.broadcast_to(interest.near(rows.top * (high - _WAY_DOWN * (high - low))), (_RUNGS, len(high)))}


def _knapsack(rows: Rows, liking: Liking) -> Package:
    """For each rung, the package that they like best among those that cost the player no more.

    Gains add up over the issues, so this is a knapsack whose weights are the player's losses, in whole rungs.
    """
    count, budgets = len(rows.top), np.arange(_RUNGS)[:, None]
    each_row, best, steps = np.arange(count), np.zeros((_RUNGS, count)), []
    for (name, interest, weight), size in zip(rows.position.parts, rows.position.sizes, strict=True):
        values = _values(interest, size, count)
        worths = interest.worth(values)
        loss = weight * (interest.worth(interest.opening) - worths) / rows.top
        costs = np.rint(np.clip(loss, 0, 2) * (_RUNGS - 1)).astype(int)
        # Of two values that they like alike, the player keeps the better.
        liked = np.where(worths >= 0, liking(name, values) - 1e-6 * loss, -np.inf)
        left = budgets - costs[:, None]
        totals = np.where(left >= 0, best[np.maximum(left, 0), each_row] + liked[:, None], -np.inf)
        best = totals.max(0)
        steps.append((name, values, costs, totals.argmax(0)))
    terms, budget = {}, budgets
    for name, values, costs, choices in reversed(steps):
        chosen = choices[budget, each_row]
        terms[name], budget = values[chosen, each_row], np.maximum(0, budget - costs[chosen, each_row])
    return dict(reversed(terms.items()))
