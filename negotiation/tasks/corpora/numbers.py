"""Reads amounts as people type them in a cell: `$1,200`, `1.200,50 €`, `1 200`."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain
from statistics import median
from typing import NamedTuple

from negotiation.language.currencies import AMBIGUOUS_CODES, CODES, GROUP_SPACES, NAMES, SIGNS, local_symbols

# Anything without a digit. Whether it is a currency is asked afterwards.
_CURRENCY = r"[^\d\s.,'=+-][^\d\s+-]*?"
# An apostrophe is how people make a spreadsheet keep a cell as text, and ",-" stands for no cents.
_CELL = re.compile(rf"'?(?P<before>{_CURRENCY})? ?(?P<digits>[-+]?[0-9.,' e+-]+?)(?:[.,]-)? ?(?P<after>{_CURRENCY})?")
_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"[-+]?(?:[0-9]*|[1-9][0-9]{{0,2}}([{other}' ])(?:[0-9]{{2,3}}\1)*[0-9]{{3}})"
        rf"(?:[{mark}][0-9]+)?(?<=[0-9])(?:e[-+]?[0-9]+)?"
    )
    for mark, other in ((".", ","), (",", "."))
}
_LONGEST = 40
_PLAIN = re.compile(r"[0-9]{1,15}(\.[0-9]{1,2})?")
_GROUP_SPACE = re.compile(f"[{GROUP_SPACES}]")
# Excel translates its errors, and most end in ! or ?. A row of # is a column that was too narrow.
_ERROR = re.compile(r"#(?:[Nn]/[AaDB]|NV|N\.D\.|[¡¿]?[A-ZÀ-ÞА-Я/0]{3,12}[!?]|GETTING_DATA|#{2,})|Err:[0-9]{3}")
_WITH_DECIMAL_POINT = ("$", "us$", "usd", "£", "gbp")

_WORD = re.compile(rf"(?<![a-z])(?:us|ca|au|nz|hk|mx|[acr])\$|[{re.escape(SIGNS)}%]|[^\W\d_]+|\d+")
_SCALE = re.compile(
    r"k|000|thousands?|tsd|mn|mio|millions?|bn|billions?|lakhs?|crores?|cents?|ct|pence|[ktm](?:eur|usd|gbp|chf)"
)
# Beside any other number these are its plain unit: metres, or per cent.
_SCALES_OF_MONEY = ("m", "mm", "%")


def is_spreadsheet_error(cell: str) -> bool:
    return _ERROR.fullmatch(cell.strip()) is not None


def decimal_mark(
    units: Iterable[Iterable[str | float]], usual: str | None = None, thousandths: bool = False
) -> str | None:
    """The decimal mark that a file's amounts agree on, if they show one. They come grouped by what they measure.

    `usual` is the mark that goes with the file's delimiter, and `thousandths` says that three decimals are expected.
    """
    amounts = [
        [_readings(cell, thousandths) if isinstance(cell, str) else ({".": cell, ",": cell}, "") for cell in cells]
        for cells in units
    ]
    plain = {mark for readings, _ in chain(*amounts) if len(readings) == 1 for mark in readings}
    unclear = [(readings, currency) for readings, currency in chain(*amounts) if len(set(readings.values())) > 1]
    sizes = [[readings for readings, _ in alike] for alike in amounts]
    # `4.678` between commas looks like a decimal, and `12.500` like thousands all the same.
    by_delimiter = {usual for each, _ in unclear if usual and round(each[usual], 2) != each[usual]}
    if thousandths:
        by_size = {mark for alike in sizes for mark in _marks_by_size(alike, only=min)}
        marks = by_delimiter | (plain or by_size | {"." for _, currency in unclear if currency in ("$", "£")})
    else:
        # Money seldom has three decimals, so `1.200 €` is in thousands unless another amount says otherwise.
        in_thousands = (each for each, currency in unclear if currency and "$" not in currency and currency != "£")
        marks = plain | {max(each, key=lambda mark: abs(each[mark])) for each in in_thousands}
        marks = marks or {mark for alike in sizes for mark in _marks_by_size(alike)}
        # A few weeks beside a fee do not make `12,000` twelve.
        marks = marks or _marks_by_size([*chain(*sizes)], only=max)
        marks |= by_delimiter if marks and not plain else set()
    return marks.pop() if len(marks) == 1 else None


def _marks_by_size(amounts: list[dict[str, float]], only: Callable[..., float] | None = None) -> set[str]:
    """The marks that give unclear amounts the size of the clear ones. `only` picks the reading that may count."""
    clear = [abs(each["."]) for each in amounts if len(each) == 2 and each["."] == each[","] != 0]
    if not clear:
        return set()
    usual = median(clear)
    unclear = (each for each in amounts if len(set(each.values())) > 1)
    return {
        mark
        for each in unclear
        for mark, value in each.items()
        if usual / 10 <= abs(value) <= usual * 10 and (not only or value == only(each.values(), key=abs))
    }


def read_amount(cell: str, mark: str | None = None, thousandths: bool = False) -> float:
    """Reads a cell as a number, or raises a ValueError. The decimal `mark` settles `1.200`, which has two readings."""
    readings, currency = _readings(cell, thousandths)
    if cell.endswith("%") and (percent := _readings(cell[:-1], thousandths)[0].values()):
        shown = min(percent, key=abs)
        raise ValueError(f"that may be {shown} or {shown / 100:g}; write the plain number that the task expects")
    if not readings:
        raise ValueError("not an amount; write a number such as 1200 or 1200.50")
    low, high = min(readings.values(), key=abs), max(readings.values(), key=abs)
    if low == high:
        return low
    # In `1,459 €` among decimal commas, the currency speaks for thousands and the file against.
    if mark and (readings[mark] == high or thousandths or not currency):
        return readings[mark]
    advice = "or with four decimals" if thousandths or round(low, 2) != low else "or with two decimals"
    raise ValueError(f"that may be {high} or {low}; write it without a thousands separator, {advice}")


def currency_of(cell: str) -> str:
    return "" if cell[:1].isdigit() and cell[-1].isdigit() else _readings(cell, False)[1].upper()


@lru_cache(maxsize=2**16)
def _readings(cell: str, thousandths: bool) -> tuple[dict[str, float], str]:
    """The value under each decimal mark that makes sense of the cell, and its currency."""
    # Most cells are this plain, and are spared all that follows.
    if plain := _PLAIN.fullmatch(cell):
        return dict.fromkeys("." if plain[1] else ".,", int(n) if (n := float(cell)).is_integer() else n), ""
    # Normalising would make a footnote's raised figure one more digit.
    if not cell.isascii() and any(each.isdigit() and not each.isdecimal() for each in cell):
        return {}, ""
    text = unicodedata.normalize("NFKC", _GROUP_SPACE.sub(" ", cell)).strip().lower().replace("’", "'")
    if len(text) > _LONGEST or not (parts := _CELL.fullmatch(text)):
        return {}, ""
    if not all(map(_is_currency, filter(None, (parts["before"], parts["after"])))):
        return {}, ""
    digits, currency = parts["digits"].strip(), parts["before"] or parts["after"] or ""
    readings: dict[str, float] = {}
    for mark, pattern in _BY_DECIMAL_MARK.items():
        # What has an exponent has no thousands.
        if pattern.fullmatch(digits) and ("e" not in digits or re.fullmatch(rf"[-+0-9e{mark}]+", digits)):
            value = float(re.sub(rf"[^0-9e+{mark}-]", "", digits).replace(mark, "."))
            if math.isfinite(value):
                readings[mark] = int(value) if value.is_integer() else value
    if currency in _WITH_DECIMAL_POINT and not thousandths and "," in digits and "." in readings:
        return {".": readings["."]}, currency
    return readings, currency


def _is_currency(written: str) -> bool:
    if re.fullmatch(rf"[a-z]{{0,2}}[{re.escape(SIGNS)}]", written) or written.upper() in CODES or written in NAMES:
        return True
    # After a number, a single letter is as often a scale or a unit: "5k", "2 L".
    return not re.fullmatch("[a-z]", written) and written.rstrip(".") in local_symbols()


class Unit(NamedTuple):
    """The currency and the scale that a text names, and the `rest` of the text."""

    currency: str
    scale: str
    rest: str


@lru_cache(maxsize=4096)
def unit_in(text: str, fact: str = "", is_money: bool = False) -> Unit:
    """Finds the unit in a heading or a number format. The words of a `fact`'s name are none, as in `fee_k`."""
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
