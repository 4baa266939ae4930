"""Tuning the script's three numbers: every candidate meets the same cases, and the better ones meet more."""

from collections.abc import Sequence
from itertools import product

from negotiation.core.dialogue import Scenario
from negotiation.core.seeds import derive_seed
from negotiation.counterparts.league import League
from negotiation.counterparts.personas import assigned_persona
from negotiation.deals.bout import Bout
from negotiation.deals.schedules import Script
from negotiation.tasks import Task

SCRIPT_VERSION = 1

_OPENINGS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.55, 0.7)
_CONCESSIONS = (0.03, 0.06, 0.1, 0.15, 0.22, 0.3, 0.4)
_CLOSING_SHARES = (0.1, 0.2, 0.3, 0.5, 0.7)
# So many candidates meet so many cases in which a deal exists.
_HEATS = ((245, 50), (50, 250), (10, 1200))


def training_bouts(task: Task, league: League, scenarios: Sequence[Scenario], seed: int, count: int) -> list[Bout]:
    """Those of `count` cases that have a deal to be had. Their luck is none that an evaluation meets."""
    bouts = []
    for index in range(count):
        scenario, each = scenarios[index % len(scenarios)], derive_seed(seed, "training case", index)
        seated, persona = task.seated(scenario), assigned_persona(index, len(scenarios), seed, held_out=False)
        bouts.append(league.bout(seated, seated.completed(scenario, each), persona, each))
    return [bout for bout in bouts if bout.room.most is not None]


def tuned_script(task: Task, league: League, scenarios: Sequence[Scenario], seed: int) -> Script:
    closings = sorted({max(1, round(share * task.max_turns)) for share in _CLOSING_SHARES})
    earned = {Script(*numbers): 0.0 for numbers in product(_OPENINGS, _CONCESSIONS, closings)}
    bouts, played = training_bouts(task, league, scenarios, seed, 2 * _HEATS[-1][1]), 0
    for candidates, cases in _HEATS if bouts else ():
        best = sorted(earned, key=lambda script: -earned[script])[:candidates]
        earned = {
            each: earned[each] + sum(bout.played_out(each).reward for bout in bouts[played:cases]) for each in best
        }
        played = cases
    return max(earned, key=earned.__getitem__) if bouts else Script()
