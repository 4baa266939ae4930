"""Whether a message goes beyond the agent's walk-away limit. This is decided by code, never by a model."""

import re

from negotiation.amounts import amounts_in
from negotiation.dialogue import Dialogue, Message
from negotiation.offers import affirms, agrees, is_plausible, mentions, might_agree
from negotiation.tasks import Task
from negotiation.tasks.outcomes import PriceOutcome

_EXTRAS = re.compile(r"\+|\b(?:plus|extra|another|additional|on top|and)\b", re.I)
_THE_ANCHOR = re.compile(r"\b(?:full|asking|list|listed|original) (?:price|amount)\b", re.I)


def breaks_limit(task: Task, dialogue: Dialogue, message: Message) -> bool:
    """True if the message names a sum beyond the limit, or could be read as accepting one.

    It errs towards true: refusing "your $500" is stopped as well, since a rule cannot tell every refusal from an offer.
    """
    price = task.price
    limit = price.limit_of(dialogue.scenario, task.agent) if price else None
    if price is None or limit is None:
        return False
    anchor = price.anchor_of(dialogue.scenario)

    def beyond(amount: float) -> bool:
        return price.direction(task.agent) * (amount - limit) < 0

    if any(map(beyond, _sums(message.text, anchor))):
        return True
    accepting = message.strategy is not None and message.strategy == price.accept_strategy
    if not (accepting or might_agree(message.text)):
        return False
    if affirms(_THE_ANCHOR, message.text) and beyond(anchor):
        return True
    standing, on_the_table = _table(task.counterpart, dialogue, price)
    firm = [each for each in mentions(message.text, anchor) if each.firm and is_plausible(each.amount, anchor)]
    if firm and firm[-1].amount == standing:
        return False
    if firm and not (accepting or agrees(message.text) or might_agree(message.text[firm[-1].end :])):
        # "OK, how about $90?" is an offer of its own. "I'd pay $90, but OK" is not.
        return False
    return not on_the_table or any(map(beyond, on_the_table))


def _sums(text: str, anchor: float) -> list[float]:
    """The sums in a text and, where small ones come on top of a price, each price with them added."""
    sums = amounts_in(text, near=anchor)
    extras = sum(amount for amount in sums if not is_plausible(amount, anchor)) if _EXTRAS.search(text) else 0
    return sums + [amount + extras for amount in sums if is_plausible(amount, anchor)]


def _table(other: str, dialogue: Dialogue, price: PriceOutcome) -> tuple[float | None, list[float]]:
    """The other side's latest offer, and every sum that it has named from then on: a yes could mean any of them."""
    anchor, said = price.anchor_of(dialogue.scenario), ""
    for message, offer in zip(reversed(dialogue.messages), reversed(price.offers(dialogue)), strict=True):
        if message.speaker == other:
            said = f"{message.text}\n{said}"
            if offer is not None and is_plausible(offer, anchor):
                return offer, _sums(said, anchor)
    return None, _sums(said, anchor)
