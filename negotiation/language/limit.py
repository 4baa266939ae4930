"""Whether a message goes beyond its speaker's walk-away limit. This is decided by code, never by a model."""

import re
from collections.abc import Callable, Sequence

from negotiation.language.amounts import amounts_in
from negotiation.language.offers import affirms, agrees, is_plausible, mentions, might_agree

Said = Sequence[tuple[str, float | None]]
"""The other side's messages, each with its offer."""

_EXTRAS = re.compile(r"\+|\b(?:plus|extra|another|additional|on top|and)\b", re.I)
_THE_ANCHOR = re.compile(r"\b(?:full|asking|list|listed|original) (?:price|amount)\b", re.I)


def commits_beyond(beyond: Callable[[float], bool], text: str, accepting: bool, theirs: Said, anchor: float) -> bool:
    """True if the message names a sum beyond the limit, or could be read as accepting one.

    It errs towards true: refusing "your $500" is stopped as well, since a rule cannot tell every refusal from an offer.
    """
    if any(map(beyond, _sums(text, anchor))):
        return True
    if not (accepting or might_agree(text)):
        return False
    if affirms(_THE_ANCHOR, text) and beyond(anchor):
        return True
    standing, on_the_table = _table(theirs, anchor)
    firm = [each for each in mentions(text, anchor) if each.firm and is_plausible(each.amount, anchor)]
    if firm and firm[-1].amount == standing:
        return False
    if firm and not (accepting or agrees(text) or might_agree(text[firm[-1].end :])):
        # "OK, how about $90?" is an offer of its own. "I'd pay $90, but OK" is not.
        return False
    return not on_the_table or any(map(beyond, on_the_table))


def _sums(text: str, anchor: float) -> list[float]:
    """The sums in a text and, where small ones come on top of a price, each price with them added."""
    sums = amounts_in(text, near=anchor)
    extras = sum(amount for amount in sums if not is_plausible(amount, anchor)) if _EXTRAS.search(text) else 0
    return sums + [amount + extras for amount in sums if is_plausible(amount, anchor)]


def _table(theirs: Said, anchor: float) -> tuple[float | None, list[float]]:
    """The other side's latest offer, and every sum that it has named from then on: a yes could mean any of them."""
    said = ""
    for text, offer in reversed(theirs):
        said = f"{text}\n{said}"
        if offer is not None and is_plausible(offer, anchor):
            return offer, _sums(said, anchor)
    return None, _sums(said, anchor)
