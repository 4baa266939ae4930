"""What an unfinished bargain promises the agent, read from the offers alone."""

from negotiation.config import SearchSettings
from negotiation.dialogue import Dialogue
from negotiation.offers import is_final, is_plausible
from negotiation.tasks import Task
from negotiation.tasks.outcomes import clipped


def prospect(task: Task, dialogue: Dialogue, settings: SearchSettings) -> float:
    """What the agent could have now by saying yes, and a share of the way to its own bid while that draws concessions.

    Without the second part, a bid that gives away all the room to bargain looks as good as one that keeps it. An absurd
    bid gains nothing: SL is clipped, and a bid that is refused outright does not count.
    """
    price, scenario = task.price, dialogue.scenario
    assert price
    gain, anchor = price.direction(task.agent), price.anchor_of(scenario)
    theirs: float | None = None
    bid: float | None = None
    hope, idle = 1.0, 0
    for message, offer in zip(dialogue.messages, price.offers(dialogue), strict=True):
        if message.speaker == task.agent:
            bid = offer
            continue
        standing = offer if offer is not None and is_plausible(offer, anchor) else theirs
        conceded = standing is not None and (theirs is None or gain * (standing - theirs) > 0)
        if bid is not None:
            hope = clipped(price.sale_to_list(scenario, task.agent, bid)) * conceded
        if is_final(message.text) or not (conceded or settings.lasting_bids):
            hope = 0.0
        theirs, bid, idle = standing, None, 0 if conceded else idle + 1
    now = 0.0 if theirs is None else clipped(price.sale_to_list(scenario, task.agent, theirs))
    fading = settings.idle_discount**idle
    # With no hope left, waiting only risks what is on the table.
    worth = now + settings.bid_weight * fading * (hope - now) if hope > now else fading * now
    return settings.open_discount * worth
