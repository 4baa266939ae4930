"""Tuning the script's three numbers: every candidate meets the same cases, and the better ones meet more."""

from collections.abc import Sequence
from dataclasses import astuple
from itertools import product

import numpy as np

from negotiation.counterparts.cases import Cases
from negotiation.game.game import Case, rewards_of
from negotiation.game.schedules import Script

SCRIPT_VERSION = 1

_OPENINGS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.55, 0.7)
_CONCESSIONS = (0.03, 0.06, 0.1, 0.15, 0.22, 0.3, 0.4)
_CLOSING_SHARES = (0.1, 0.2, 0.3, 0.5, 0.7)
# So many candidates meet so many cases in which a deal exists.
_HEATS = ((245, 50), (50, 250), (10, 1200))


def tuned_script(cases: Cases) -> Script:
    closings = sorted({max(1, round(share * cases.task.max_turns)) for share in _CLOSING_SHARES})
    earned = {Script(*numbers): 0.0 for numbers in product(_OPENINGS, _CONCESSIONS, closings)}
    drawn, played = cases.drawn(_HEATS[-1][1]), 0
    for candidates, count in _HEATS if drawn else ():
        best = sorted(earned, key=lambda script: -earned[script])[:candidates]
        rewards = rewards_of_scripts(drawn[played:count], best).tolist()
        earned = {each: earned[each] + sum(own) for each, own in zip(best, rewards, strict=True)}
        played = count
    return max(earned, key=earned.__getitem__) if drawn else Script()


def rewards_of_scripts(cases: Sequence[Case], scripts: Sequence[Script]) -> np.ndarray:
    """A row for each script, and a column for each case."""
    return np.asarray(rewards_of(cases, Script(*np.array(list(map(astuple, scripts))).T[:, :, None]), len(scripts)))
