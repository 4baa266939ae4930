"""One dialogue's offers beside the limits, and its deal against the Pareto frontier, as points for a template to draw.
A page has hundreds of these, which matplotlib would take minutes over."""

from collections.abc import Callable, Sequence
from typing import Any

from negotiation.core.episode import Episode, Limits

WIDTH, HEIGHT = 360, 150
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 150, 12, 30
_LINE_OF_TEXT = 12


def _scale(values: Sequence[float], start: float, end: float) -> Callable[[float], float]:
    low, high = min(values), max(values)
    return lambda value: round(start + (end - start) * ((value - low) / (high - low) if high > low else 0.5), 1)


def offers_chart(episode: Episode, with_limits: bool) -> dict[str, Any] | None:
    """Both sides' offers and the deal as points, the limits as lines, and the ticks of `turns` and of the two `ends`.

    On several issues the offers are drawn by their distance from the limit, so there is no chart without it.
    """
    if (limits := episode.limits) is None or not (with_limits or limits.issue):
        return None
    own, theirs = (
        [(0.0, level)] if (level := limits.opening.get(side)) is not None else [] for side in ("own", "other")
    )
    for number, turn in enumerate(episode.turns, 1):
        for points, reading, when in ((own, "offer", number), (theirs, "reply_offer", number + 0.5)):
            points += [(when, level)] if (level := turn.readings.get(reading)) is not None else []
    bounds = [limits.own, *([] if limits.other is None else [limits.other])] * with_limits
    if not (values := [*bounds, *(level for _, level in own + theirs)]):
        return None
    last = len(episode.turns) + 0.5
    x, y = _scale([0, last], _LEFT + 8, WIDTH - _RIGHT + 30), _scale(values, HEIGHT - _BOTTOM, _TOP)
    # The labels of two limits that lie close together are moved apart.
    gap = y(bounds[0]) - y(bounds[-1]) if bounds else 0.0
    apart = max(0.0, _LINE_OF_TEXT - abs(gap)) / 2 * (1 if gap >= 0 else -1)
    shifts = zip(("own", "theirs"), bounds, (apart, -apart), strict=False)
    accepted = own if episode.turns and episode.turns[-1].reply else theirs
    every = max(1, len(episode.turns) // 10)
    return {
        "own": [(x(when), y(level)) for when, level in own],
        "theirs": [(x(when), y(level)) for when, level in theirs],
        "deal": (x(last), y(accepted[-1][1])) if episode.success and accepted else None,
        "limits": {side: {"value": each, "y": y(each), "label_y": y(each) + shift} for side, each, shift in shifts},
        "turns": [(number, x(number)) for number in range(every, len(episode.turns) + 1, every)],
        "ends": [(value, y(value)) for value in dict.fromkeys((min(values), max(values)))],
    }


def frontier_chart(limits: Limits | None) -> dict[str, Any] | None:
    """The frontier and the deal as points, between the two corners of the axes."""
    if limits is None or not limits.frontier:
        return None
    points = [(0.0, 0.0), *limits.frontier, *filter(None, [limits.deal])]
    x = _scale([own for own, _ in points], _LEFT, WIDTH - _RIGHT + 30)
    y = _scale([other for _, other in points], HEIGHT - _BOTTOM, _TOP)
    return {
        "frontier": [(x(own), y(other)) for own, other in limits.frontier],
        "deal": limits.deal and (x(limits.deal[0]), y(limits.deal[1])),
        "origin": (_LEFT, HEIGHT - _BOTTOM),
        "corner": (WIDTH - _RIGHT + 40, _TOP - 6),
    }
