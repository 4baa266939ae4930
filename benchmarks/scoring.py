"""Scoring a case on 8 issues of 180 steps, beside one on 3."""

from random import Random

from benchmarks.common import REPEATS, Runs, seconds
from negotiation.game.frontier import BargainingRange
from negotiation.game.interests import linear
from negotiation.game.issues import Issue
from negotiation.game.position import Position

_CASES, _STEPS = 30, 180


def _case(count: int, random: Random) -> list[Position]:
    """Two sides that pull opposite ways on every issue, with drawn weights. Each wants a fifth of its best at least."""
    issues = [Issue(f"issue_{number}", low=0, high=_STEPS, step=1) for number in range(count)]
    sides = []
    for best, limit in ((0, _STEPS), (_STEPS, 0)):
        weighted = [(linear(issue, best, limit), random.uniform(1, 5)) for issue in issues]
        sides.append(Position(weighted, no_deal=sum(weight for _, weight in weighted) / 5))
    return sides


def _score(own: Position, other: Position) -> object:
    """All that is stored of a deal: `se`, `pareto`, and the frontier for its chart."""
    room, terms = BargainingRange(own, other), own.package(own.top / 2)
    return room.efficiency(terms), room.is_efficient(terms), room.outline()


def _milliseconds(count: int, seed: int) -> float:
    random = Random(seed)
    cases = [_case(count, random) for _ in range(_CASES)]
    return 1000 * seconds(lambda: [_score(*each) for each in cases]) / _CASES


def scoring_time() -> Runs:
    for seed in REPEATS:
        few, many = _milliseconds(3, seed), _milliseconds(8, seed)
        yield {"3 issues, ms": few, "8 issues, ms": many, "8 issues over 3": many / few}
