"""The currencies in use, as Babel lists them, and the ways in which people write them."""

import unicodedata
from functools import cache

from babel import Locale, UnknownLocaleError
from babel.core import get_global
from babel.numbers import get_currency_name

_BY_TERRITORY = {
    territory: [code for code, _, ended, is_tender in history if is_tender and not ended]
    for territory, history in get_global("territory_currencies").items()
}
CODES = frozenset(code for codes in _BY_TERRITORY.values() for code in codes)
# Nearly all of Unicode's currency signs are in its first plane. The cent is no currency.
SIGNS = "".join(sign for sign in map(chr, range(0xFFFF)) if unicodedata.category(sign) == "Sc")
SIGNS = SIGNS.replace("¢", "").replace("￠", "")

_ALSO_WORDS = """ALL AMD ARS BAM BBD BOB BSD BTN CDF COP CUP DOP GEL GIP KGS MAD MNT MOP NAD PEN PHP RON RUB SAR SCR SOS
    SSP TOP TRY YER"""
AMBIGUOUS_CODES = CODES & frozenset(_ALSO_WORDS.split())
"""Beside a number these are as often a word, a name or a unit: "ALL 3", "AMD 5700", "50 kgs"."""

_ALSO_THINGS = "pound pounds won mark marks sol soles real gold dram drams kip kips gourde gourdes som soms leone"
NAMES = frozenset(
    get_currency_name(code, count, "en").split(" (")[0].split()[-1].lower() for code in CODES for count in (1, 2)
) - frozenset(_ALSO_THINGS.split())


@cache
def local_symbols() -> frozenset[str]:
    """What each currency's own country writes, such as "kr" and "zł". Loading those locales takes most of a second."""
    symbols = set()
    for territory, codes in _BY_TERRITORY.items():
        try:
            written = Locale.parse(f"und_{territory}").currency_symbols
        except (UnknownLocaleError, ValueError):
            continue
        symbols |= {written[code] for code in codes if code in written}
    return frozenset(symbols)
