"""The cases of `terms-bench`. docs/league.md says what is TERMS-Bench's, and what is a choice made here."""

from functools import cache

from negotiation.core.dialogue import Fact, Scenario
from negotiation.core.seeds import random_for

SOURCE = "the TERMS-Bench generator"
_CASES = {"train": 4000, "valid": 2000, "test": 2000}
_ROLES = ("buyer", "seller")


@cache
def terms_bench_cases(split: str) -> list[Scenario]:
    """Every eight cases hold each role, opener and regime once."""
    random, cases = random_for("terms-bench", split), []
    for number in range(_CASES[split]):
        apart = random.uniform(10, 40)
        # An amount is above zero, and a limit at a role's own end would leave it nothing to gain.
        lower = random.uniform(0.01, 99.99 - apart)
        limits = [round(lower + apart, 2), round(lower, 2)][:: -1 if number & 4 else 1]
        facts: dict[str, Fact] = {"agent_role": _ROLES[number & 1], "opener": _ROLES[number >> 1 & 1]}
        facts |= {"buyer_limit": limits[0], "seller_limit": limits[1]}
        cases.append(Scenario(name := f"{split}-{number}", name, facts))
    return cases
