"""The facts of a case of `haggle`, whether it was generated or read from Deal or No Deal's files."""

from collections.abc import Sequence

from negotiation.core.dialogue import Scenario
from negotiation.core.seeds import digest

_FACTS = ("books", "hats", "balls", "first_book", "first_hat", "first_ball", "second_book", "second_hat", "second_ball")


def haggle_scenario(name: str, counts: Sequence[float], first: Sequence[float], second: Sequence[float]) -> Scenario:
    """The case with these counts and values. It shares its listing with the one in which the two sides' values are
    swapped, so that no split holds one while another holds the other."""
    counts, first, second = ([float(each) for each in part] for part in (counts, first, second))
    facts = dict(zip(_FACTS, [*counts, *first, *second], strict=True))
    return Scenario(name, digest(counts, sorted([first, second])), facts)
