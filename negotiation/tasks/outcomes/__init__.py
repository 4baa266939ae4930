"""The kinds of outcome that a task can have. Each is one file, and nothing else asks which kind a task has."""

from negotiation.tasks.outcomes.base import Outcome
from negotiation.tasks.outcomes.price import PriceOutcome
from negotiation.tasks.outcomes.scale import ScaleOutcome
from negotiation.tasks.outcomes.split import SplitOutcome
from negotiation.tasks.outcomes.terms import TermsOutcome

__all__ = ["KINDS", "Outcome"]

KINDS: dict[str, type[Outcome]] = {
    "price": PriceOutcome,
    "scale": ScaleOutcome,
    "split": SplitOutcome,
    "terms": TermsOutcome,
}
