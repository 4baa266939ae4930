"""The currency and the scale that a heading or a number format names."""

import re
from functools import lru_cache
from typing import NamedTuple

from negotiation.language.currencies import AMBIGUOUS_CODES, CODES, NAMES, SIGNS

_WORD = re.compile(rf"(?<![a-z])(?:us|ca|au|nz|hk|mx|[acr])\$|[{re.escape(SIGNS)}%]|[^\W\d_]+|\d+")
_SCALE = re.compile(
    r"k|000|thousands?|tsd|mn|mio|millions?|bn|billions?|lakhs?|crores?|cents?|ct|pence|[ktm](?:eur|usd|gbp|chf)"
)
# Beside any other number these are its plain unit: metres, or per cent.
_SCALES_OF_MONEY = ("m", "mm", "%")


class Unit(NamedTuple):
    """`rest` is the text without its currency and scale."""

    currency: str
    scale: str
    rest: str


@lru_cache(maxsize=4096)
def unit_in(text: str, fact: str = "", is_money: bool = False) -> Unit:
    """The words of a `fact`'s own name are no unit: `fee_k` is meant to be in thousands."""
    currency, scale, rest, own = "", "", [], _WORD.findall(fact.casefold())
    for word in _WORD.findall(text.casefold()):
        if word in own:
            rest.append(word)
        elif word[-1] in SIGNS or word in NAMES or (word.upper() in CODES and word.upper() not in AMBIGUOUS_CODES):
            currency = word.upper()
        elif _SCALE.fullmatch(word) or (is_money and word in _SCALES_OF_MONEY):
            scale = word
        elif word != "in":
            rest.append(word)
    return Unit(currency, scale, " ".join(rest))
