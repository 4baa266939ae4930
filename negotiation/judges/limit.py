"""Whether a message goes beyond the agent's walk-away limit. This is decided by code, never by a model."""

from negotiation.amounts import amounts_in
from negotiation.dialogue import Dialogue, Message
from negotiation.offers import agrees, is_plausible, might_agree, offer_in
from negotiation.tasks import Task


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

    if any(map(beyond, amounts_in(message.text, near=anchor))):
        return True
    if not (might_agree(message.text) or (message.strategy and message.strategy == price.accept_strategy)):
        return False
    on_the_table = _latest_sums(task, dialogue, anchor)
    own = offer_in(message.text, anchor)
    if own is not None and is_plausible(own, anchor) and (own in on_the_table or not agrees(message.text)):
        # "OK, how about $90?" is an offer of its own. "Deal, though I had hoped for $90" is not.
        return False
    return not on_the_table or any(map(beyond, on_the_table))


def _latest_sums(task: Task, dialogue: Dialogue, anchor: float) -> list[float]:
    """Every sum in the other side's last message that has any: a yes could mean each of them."""
    for message in reversed(dialogue.messages):
        if message.speaker != task.agent and (sums := amounts_in(message.text, near=anchor)):
            return sums
    return []
