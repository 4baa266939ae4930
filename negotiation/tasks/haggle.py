"""The generator of the cases of `haggle`. docs/deals.md describes the game."""

from functools import cache
from itertools import product

from negotiation.core.dialogue import Scenario
from negotiation.core.seeds import derive_seed, random_for
from negotiation.tasks.outcomes.haggle import haggle_scenario
from negotiation.tasks.outcomes.split import drawn_values

SOURCE = "the haggle generator"
_CASES = {"train": 4000, "valid": 2000, "test": 2000}
# Each listing belongs to one of these, by its digest.
_SPLITS = ("train", "train", "train", "valid", "test")
_MOST_ITEMS, _TOTAL = 6, 10
_POOLS = [counts for counts in product(range(1, _MOST_ITEMS), repeat=3) if sum(counts) <= _MOST_ITEMS]


@cache
def haggle_cases(split: str) -> list[Scenario]:
    """The cases of a split. The pools of items come in turn, and the values are drawn evenly among those that belong to
    this split. A small pool has few, so a case may recur within its split."""
    random, cases = random_for("haggle", split), list[Scenario]()
    while len(cases) < _CASES[split]:
        counts = _POOLS[len(cases) % len(_POOLS)]
        first = drawn_values(counts, _TOTAL, random)
        case = haggle_scenario(f"{split}-{len(cases)}", counts, first, drawn_values(counts, _TOTAL, random, first))
        if _SPLITS[derive_seed(case.listing) % len(_SPLITS)] == split:
            cases.append(case)
    return cases
