"""The generator of the cases of `haggle`. docs/deals.md describes the game."""

from collections.abc import Sequence
from functools import cache
from itertools import product

from negotiation.core.dialogue import Fact, Scenario
from negotiation.core.seeds import derive_seed, digest, random_for
from negotiation.tasks.outcomes.split import drawn_values

_CASES = {"train": 4000, "valid": 2000, "test": 2000}
# Each listing belongs to one of these, by its digest.
_SPLITS = ("train", "train", "train", "valid", "test")
_MOST_ITEMS, _TOTAL = 6, 10
_POOLS = [counts for counts in product(range(1, _MOST_ITEMS), repeat=3) if sum(counts) <= _MOST_ITEMS]
_FACTS = ("books", "hats", "balls", "first_book", "first_hat", "first_ball", "second_book", "second_hat", "second_ball")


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


def haggle_scenario(name: str, counts: Sequence[float], first: Sequence[float], second: Sequence[float]) -> Scenario:
    """The case with these counts and values. It shares its listing with the one in which the two sides' values are
    swapped, so that no split holds one while another holds the other."""
    counts, first, second = ([float(each) for each in part] for part in (counts, first, second))
    facts = dict(zip(_FACTS, [*counts, *first, *second], strict=True))
    return Scenario(name, digest(counts, sorted([first, second])), facts)


@cache
def terms_bench_cases(split: str) -> list[Scenario]:
    """Every eight cases hold each role, opener and regime once."""
    random, roles, cases = random_for("terms-bench", split), ("buyer", "seller"), []
    for number in range(_CASES[split]):
        apart = random.uniform(10, 40)
        # An amount is above zero, and a limit at a role's own end would leave it nothing to gain.
        lower = random.uniform(0.01, 99.99 - apart)
        limits = [round(lower + apart, 2), round(lower, 2)][:: -1 if number & 4 else 1]
        facts: dict[str, Fact] = {"agent_role": roles[number & 1], "opener": roles[number >> 1 & 1]}
        facts |= {"buyer_limit": limits[0], "seller_limit": limits[1]}
        cases.append(Scenario(name := f"{split}-{number}", name, facts))
    return cases


GENERATORS = {"the TERMS-Bench generator": terms_bench_cases, "the haggle generator": haggle_cases}
"""By the name that a task file gives as its `scenarios`."""
