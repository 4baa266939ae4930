"""The bargaining range on many issues, where it is not found by trying every package."""

from random import Random

import numpy as np
import pytest

from negotiation.game.frontier import BargainingRange
from negotiation.game.interests import linear
from negotiation.game.issues import Issue
from negotiation.game.position import Position


def opposed(issues, top, seed):
    """The first side wants 0 of each and the second `top`, with whole weights. The second needs a third of its best."""
    random = Random(seed)
    mine, theirs = ([random.randint(1, 30) for _ in issues] for _ in range(2))
    own = Position([(linear(issue, 0, top), weight) for issue, weight in zip(issues, mine, strict=True)])
    weighted = [(linear(issue, top, 0), weight) for issue, weight in zip(issues, theirs, strict=True)]
    return own, Position(weighted, sum(theirs) / 3), mine, theirs


def exact_most(mine, theirs, top):
    """By a knapsack on whole points: the least that the first side loses in giving the second each sum or more."""
    owed = -(-top * sum(theirs) // 3)
    loss = np.array([0.0] + [np.inf] * owed)
    for cost, gain in zip(mine, theirs, strict=True):
        loss = np.min([loss[np.maximum(0, np.arange(owed + 1) - n * gain)] + n * cost for n in range(top + 1)], axis=0)
    return 1 - loss[owed] / (top * sum(mine))


@pytest.mark.parametrize(("count", "steps", "seed"), [(*size, seed) for size in [(2, 99), (4, 20)] for seed in (0, 1)])
def test_it_is_exact_where_that_is_cheap(count, steps, seed):
    own, other, *weights = opposed([Issue(str(n), low=0, high=steps, step=1) for n in range(count)], steps, seed)
    assert BargainingRange(own, other).most == pytest.approx(exact_most(*weights, steps), abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_eight_issues_of_180_steps_are_right_to_within_a_step(seed):
    own, other, mine, theirs = opposed([Issue(str(n), low=0, high=180, step=1) for n in range(8)], 180, seed)
    room = BargainingRange(own, other)
    assert -1e-9 <= room.most - exact_most(mine, theirs, 180) <= max(mine) / sum(mine) / 180
    cheapest = sorted(range(8), key=lambda n: mine[n] / theirs[n])
    assert room.is_efficient({str(n): 180.0 * (n in cheapest[:4]) for n in range(8)})
    assert not room.is_efficient({str(n): 180.0 * (n in cheapest[4:]) for n in range(8)})


def test_a_long_frontier_of_options_is_thinned_within_its_tolerance():
    own, other, mine, theirs = opposed([Issue(str(n), tuple(range(100))) for n in range(6)], 99, 0)
    room = BargainingRange(own, other)
    steepest = max(a / sum(mine) / (b / sum(theirs)) for a, b in zip(mine, theirs, strict=True))
    assert -1e-9 <= exact_most(mine, theirs, 99) - room.most <= 6 * 0.001 * steepest
    assert all(room.is_efficient(dict.fromkeys(own.opening, end)) for end in (0, 99))
