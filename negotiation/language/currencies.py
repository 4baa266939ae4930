"""The currencies in use, as Babel lists them, and the ways in which people write them."""

import unicodedata
from collections.abc import Mapping
from functools import cache

from babel import Locale, UnknownLocaleError
from babel.core import get_global
from babel.numbers import get_currency_name, get_currency_symbol

_BY_TERRITORY = {
    territory: [code for code, _, ended, is_tender in history if is_tender and not ended]
    for territory, history in get_global("territory_currencies").items()
}
CODES = frozenset(code for codes in _BY_TERRITORY.values() for code in codes)
# Nearly all of Unicode's currency signs are in its first plane. The cent is no currency.
SIGNS = "".join(sign for sign in map(chr, range(0xFFFF)) if unicodedata.category(sign) == "Sc")
SIGNS = SIGNS.replace("¢", "").replace("￠", "")

GROUP_SPACES = "\u00a0\u1680\u2000-\u200b\u202f\u205f\u2060\u3000"
"""For a regular expression's set: every space but the plain one. Between digits, each groups thousands."""

_ALSO_WORDS = """ALL AMD ARS BAM BBD BOB BSD BTN CDF COP CUP DOP GEL GIP KGS MAD MNT MOP NAD PEN PHP RON RUB SAR SCR SOS
    SSP TOP TRY YER"""
AMBIGUOUS_CODES = CODES & frozenset(_ALSO_WORDS.split())
"""Beside a number these are as often a word, a name or a unit: "ALL 3", "AMD 5700", "50 kgs"."""

_ALSO_THINGS = "pound pounds won mark marks sol soles real gold dram drams kip kips gourde gourdes som soms leone"
_NAMES_OF = {
    code: {get_currency_name(code, count, "en").split(" (")[0].split()[-1].lower() for count in (1, 2)}
    for code in CODES
}
NAMES = frozenset(name for names in _NAMES_OF.values() for name in names) - frozenset(_ALSO_THINGS.split())


@cache
def local_symbols() -> Mapping[str, set[str]]:
    """The symbols that countries write for their own currencies, such as "kr" and "zł", each with its codes. Loading
    those locales takes most of a second."""
    symbols: dict[str, set[str]] = {}
    for territory, codes in _BY_TERRITORY.items():
        try:
            written = Locale.parse(f"und_{territory}").currency_symbols
        except (UnknownLocaleError, ValueError):
            continue
        for code in written.keys() & codes:
            symbols.setdefault(_plain(written[code]), set()).add(code)
    return symbols


@cache
def may_be_same(one: str, other: str) -> bool:
    """Whether two signs, codes or names can mean one currency. What is not known here can mean any."""
    one, other = _plain(one), _plain(other)
    if one == other or _codes_in_english(one) & _codes_in_english(other):
        return True
    ours, theirs = (_codes_in_english(each) | local_symbols().get(each, set()) for each in (one, other))
    return bool(ours & theirs) or not (ours and theirs)


def _codes_in_english(written: str) -> set[str]:
    symbols = {code: _plain(get_currency_symbol(code, "en_001")) for code in CODES}
    # "$" is also short for "US$" and "CA$".
    short = {code for code in CODES if written in SIGNS and symbols[code].endswith(written)}
    return short | {code for code in CODES if written in (code.lower(), symbols[code], *_NAMES_OF[code])}


def _plain(symbol: str) -> str:
    return unicodedata.normalize("NFKC", symbol).strip().lower().rstrip(".")
