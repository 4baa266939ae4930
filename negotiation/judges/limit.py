"""Whether a message goes beyond the agent's walk-away limit. This is decided by code, never by a model."""

import re

from negotiation.amounts import amounts_in
from negotiation.dialogue import Dialogue, Message
from negotiation.offers import affirms, agrees, is_plausible, might_agree, offer_in
from negotiation.tasks import Task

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
    if not (might_agree(message.text) or (message.strategy and message.strategy == price.accept_strategy)):
        return False
    on_the_table = _on_the_table(task, dialogue, anchor) + [anchor] * affirms(_THE_ANCHOR, message.text)
    own = offer_in(message.text, anchor)
    if own is not None and is_plausible(own, anchor) and (own in on_the_table or not agrees(message.text)):
        # "OK, how about $90?" is an offer of its own. "Deal, though I had hoped for $90" is not.
        return False
    return not on_the_table or any(map(beyond, on_the_table))


def _sums(text: str, anchor: float) -> list[float]:
    """The sums in a text and, where small ones come on top of a price, each price with them added."""
    sums = amounts_in(text, near=anchor)
    extras = sum(amount for amount in sums if not is_plausible(amount, anchor)) if _EXTRAS.search(text) else 0
    return sums + [amount + extras for amount in sums if is_plausible(amount, anchor)]


def _on_the_table(task: Task, dialogue: Dialogue, anchor: float) -> list[float]:
    """Every sum that the other side has named, back to its last price: a yes could mean any of them."""
    said = ""
    for message in reversed(dialogue.messages):
        if message.speaker != task.agent:
            said = f"{message.text}\n{said}"
            if any(is_plausible(amount, anchor) for amount in amounts_in(message.text, near=anchor)):
                break
    return _sums(said, anchor)
