"""A judge's verdicts against true outcomes, beside what needs no model. A missing verdict is left out and counted."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from negotiation.core.dialogue import Dialogue, Message, Verdict
from negotiation.evaluation.intervals import Estimate, auc, difference, estimate
from negotiation.language.offers import latest_amounts
from negotiation.tasks.corpora import TrueOutcome

# Plainer than `amounts_in` on purpose: a floor must not move when the product's own reader does.
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_FLOOR_BAND = (0.3, 1.2)


@dataclass(frozen=True)
class Judged:
    """A human dialogue as the judge saw it and as it was `said`, with no opening; its true end; and the verdict."""

    dialogue: Dialogue
    said: Sequence[Message]
    truth: TrueOutcome
    verdict: Verdict | None

    @property
    def listing(self) -> str:
        return self.dialogue.scenario.listing

    @property
    def seen_as_success(self) -> bool:
        return self.verdict is not None and self.verdict.status == "success"

    @property
    def seen_price(self) -> float | None:
        return self.verdict.price if self.verdict else None


Mark = Callable[[Judged], bool]


def last_number(said: Sequence[Message], list_price: float) -> float | None:
    """The last number that the people said between 0.3 and 1.2 times the list price."""
    low, high = (share * list_price for share in _FLOOR_BAND)
    numbers = [float(text.replace(",", "")) for message in said for text in _NUMBER.findall(message.text)]
    return next((number for number in reversed(numbers) if low <= number <= high), None)


def score_verdicts(cases: Sequence[Judged], anchor: str | None) -> dict[str, Any]:
    """Each figure as `judge` and `floor`, on the same dialogues, and for shares as their paired `difference`."""
    read = [case for case in cases if case.verdict]
    successes = [case for case in read if case.truth.success]
    failures = [case for case in read if not case.truth.success]
    majority = len(successes) >= len(failures)
    truths, listings = [case.truth.success for case in read], [case.listing for case in read]
    beliefs = [case.verdict.probability or 0.0 for case in read if case.verdict]
    figures = {
        "accuracy": _beside_floor(
            read, lambda case: case.seen_as_success == case.truth.success, lambda case: majority == case.truth.success
        ),
        "auc": {"judge": auc(beliefs, truths, listings), "floor": auc([0.0] * len(read), truths, listings)},
        "false_success": _beside_constant(failures, lambda case: case.seen_as_success, majority),
        "missed_success": _beside_constant(successes, lambda case: not case.seen_as_success, not majority),
    }
    if anchor:
        figures |= _price_figures([case for case in successes if case.truth.price is not None], anchor)
    return {
        "figures": figures,
        "unreadable": _share(cases, lambda case: case.verdict is None),
        "estimators": dict(Counter(case.verdict.estimator for case in read if case.verdict).most_common()),
    }


def _price_figures(deals: Sequence[Judged], anchor: str) -> dict[str, dict[str, Estimate]]:
    def by_judge(case: Judged) -> bool:
        return _same_price(case.seen_price, case.truth.price)

    def by_last_number(case: Judged) -> bool:
        return _same_price(last_number(case.said, float(case.dialogue.scenario.facts[anchor])), case.truth.price)

    def among_options(case: Judged) -> bool:
        options = latest_amounts(case.dialogue, float(case.dialogue.scenario.facts[anchor]))
        return any(_same_price(option, case.truth.price) for option in options)

    return {
        "price": _beside_floor(deals, by_judge, by_last_number),
        "price_given_deal": _beside_floor([case for case in deals if case.seen_as_success], by_judge, by_last_number),
        "price_among_options": {"judge": _share(deals, among_options)},
    }


def estimator_agreement(first: Sequence[Judged], second: Sequence[Judged]) -> dict[str, Estimate]:
    """How far two estimators agree, where each gave a verdict: log-probabilities of little mass fall back on votes."""
    pairs = [
        (one.listing, one.verdict, other.verdict)
        for one, other in zip(first, second, strict=True)
        if one.verdict and other.verdict and one.verdict.estimator != other.verdict.estimator
    ]
    listings = [listing for listing, _, _ in pairs]
    prices = [(listing, a.price == b.price) for listing, a, b in pairs if a.price is not None and b.price is not None]
    return {
        "same_outcome": estimate([a.status == b.status for _, a, b in pairs], listings, proportion=True),
        "same_price": estimate([same for _, same in prices], [listing for listing, _ in prices], proportion=True),
        "probability_gap": estimate([abs((a.probability or 0) - (b.probability or 0)) for _, a, b in pairs], listings),
    }


def _same_price(one: float | None, other: float | None) -> bool:
    return one is not None and other is not None and math.isclose(one, other)


def _share(cases: Sequence[Judged], mark: Mark) -> Estimate:
    return estimate([float(mark(case)) for case in cases], [case.listing for case in cases], proportion=True)


def _beside_floor(cases: Sequence[Judged], judge: Mark, floor: Mark) -> dict[str, Estimate]:
    gaps = [float(judge(case) - floor(case)) for case in cases]
    paired = difference(gaps, [case.listing for case in cases], proportion=True)
    return {"judge": _share(cases, judge), "floor": _share(cases, floor), "difference": paired}


def _beside_constant(cases: Sequence[Judged], judge: Mark, floor: bool) -> dict[str, Estimate]:
    """The judge beside one answer for all, which is always or never wrong on a class, and so has no interval."""
    constant = Estimate(mean=float(floor) if cases else None, low=None, high=None, n=len(cases))
    return {"judge": _share(cases, judge), "floor": constant}
