"""Tuning the script's three numbers: every candidate meets the same cases, and the better ones meet more."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from itertools import product

import numpy as np

from negotiation.agents.counterparts.cases import Cases
from negotiation.game.game import Case, rewards_of
from negotiation.game.schedules import Script

SCRIPT_VERSION = 1

# The openings, the concessions, and the shares of the turns in which it closes.
_GRID = ((0.0, 0.1, 0.2, 0.3, 0.4, 0.55, 0.7), (0.03, 0.06, 0.1, 0.15, 0.22, 0.3, 0.4), (0.1, 0.2, 0.3, 0.5, 0.7))
# So many candidates meet so many cases in which a deal exists.
_HEATS = ((245, 50), (50, 250), (10, 1200))
# Dialogues may cost model calls, so fewer candidates meet fewer cases.
_GRID_IN_DIALOGUES = ((0.1, 0.4), (0.06, 0.15, 0.3), (0.2, 0.5))
_HEATS_IN_DIALOGUES = ((12, 6), (4, 18))
DIALOGUES = 12 * 6 + 4 * (18 - 6)

Rewards = Callable[[Sequence[Script], range], Sequence[Sequence[float]]]
"""For each script, its reward in the cases at some places."""


def tuned_script(cases: Cases) -> Script:
    """The best script against opponents on columns, found in batches of games."""
    drawn = cases.drawn(_HEATS[-1][1])

    def rewards(scripts: Sequence[Script], places: range) -> Sequence[Sequence[float]]:
        return list(rewards_of_scripts(drawn[places.start : places.stop], scripts).tolist())

    return _best(_GRID, _HEATS, cases.task.max_turns, rewards)


def tuned_in_dialogues(max_turns: int, rewards: Rewards) -> Script:
    return _best(_GRID_IN_DIALOGUES, _HEATS_IN_DIALOGUES, max_turns, rewards)


def _best(
    grid: Sequence[Sequence[float]], heats: Sequence[tuple[int, int]], max_turns: int, rewards: Rewards
) -> Script:
    openings, concessions, shares = grid
    closings = sorted({max(1, round(share * max_turns)) for share in shares})
    earned, played = {Script(*numbers): 0.0 for numbers in product(openings, concessions, closings)}, 0
    for candidates, count in heats:
        best = sorted(earned, key=lambda script: -earned[script])[:candidates]
        found = rewards(best, range(played, count))
        if not (played or found[0]):
            return Script()
        earned, played = {each: earned[each] + sum(own) for each, own in zip(best, found, strict=True)}, count
    return max(earned, key=earned.__getitem__)


def rewards_of_scripts(cases: Sequence[Case], scripts: Sequence[Script]) -> np.ndarray:
    """The rewards, with a row for each script and a column for each case."""
    return np.asarray(rewards_of(cases, Script(*np.array(list(map(astuple, scripts))).T[:, :, None]), len(scripts)))
