"""Amounts as people type them in a cell: `$1,200`, `1.200,50 €`, `1 200`."""

import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import chain
from statistics import median

from negotiation.language.currencies import CODES, NAMES, SIGNS, local_symbols

# Anything without a digit. Whether it is a currency is asked afterwards.
_CURRENCY = r"[^\d\s.,'+-][^\d\s+-]*?"
# An apostrophe is how people make a spreadsheet keep a cell as text, and ",-" stands for no cents.
_CELL = re.compile(rf"'?(?P<before>{_CURRENCY})? ?(?P<digits>[-+]?[0-9.,' e+-]+?)(?:[.,]-)? ?(?P<after>{_CURRENCY})?")
_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"[-+]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}' ][0-9]{{2,3}})*[{other}' ][0-9]{{3}})"
        rf"(?:[{mark}][0-9]+)?(?<=[0-9])(?:e[-+]?[0-9]+)?"
    )
    for mark, other in ((".", ","), (",", "."))
}
_LONGEST = 40


def decimal_mark(units: Iterable[Iterable[str | float]]) -> str | None:
    """The decimal mark that a file's amounts agree on, if they show one. They come grouped by what they measure."""
    marks: set[str] = set()
    amounts = [
        [_readings(cell) if isinstance(cell, str) else ({".": cell, ",": cell}, "") for cell in cells]
        for cells in units
    ]
    for readings, currency in chain(*amounts):
        if len(readings) == 1:
            marks.update(readings)
        elif len(set(readings.values())) > 1 and currency and "$" not in currency and currency != "£":
            # Money seldom has three decimals, so `1.200 €` is in thousands unless another amount says otherwise.
            marks.add(max(readings, key=lambda mark: abs(readings[mark])))
    sizes = [[readings for readings, _ in alike] for alike in amounts]
    marks = marks or {mark for alike in sizes for mark in _marks_by_size(alike)}
    # A few weeks beside a fee do not make `12,000` twelve.
    marks = marks or _marks_by_size([*chain(*sizes)], only_as_thousands=True)
    return marks.pop() if len(marks) == 1 else None


def _marks_by_size(amounts: list[dict[str, float]], only_as_thousands: bool = False) -> set[str]:
    """Among sums in the hundreds, `1,200` is not a sum near one."""
    clear = [abs(each["."]) for each in amounts if len(each) == 2 and each["."] == each[","] != 0]
    if not clear:
        return set()
    usual = median(clear)
    unclear = (each for each in amounts if len(set(each.values())) > 1)
    return {
        mark
        for each in unclear
        for mark, value in each.items()
        if usual / 10 <= abs(value) <= usual * 10 and (not only_as_thousands or value == max(each.values(), key=abs))
    }


def read_amount(cell: str, mark: str | None = None) -> float:
    """Raises a ValueError that says what is wrong. `mark` settles `1.200`, which may be read in two ways."""
    readings, currency = _readings(cell)
    if not readings:
        raise ValueError("not an amount; write a number such as 1200 or 1200.50")
    low, high = min(readings.values(), key=abs), max(readings.values(), key=abs)
    if low == high:
        return low
    # In `1,459 €` among decimal commas, the currency speaks for thousands and the file against.
    if mark and (readings[mark] == high or not currency):
        return readings[mark]
    raise ValueError(f"that may be {high} or {low}; write it without a thousands separator, or with two decimals")


def _readings(cell: str) -> tuple[dict[str, float], str]:
    """The value under each decimal mark that makes sense of the cell, and its currency."""
    text = unicodedata.normalize("NFKC", cell).strip().lower().replace("’", "'")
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
    if currency in ("$", "us$", "usd", "£", "gbp") and "," in digits and "." in readings:
        return {".": readings["."]}, currency
    return readings, currency


def _is_currency(written: str) -> bool:
    if re.fullmatch(rf"[a-z]{{0,2}}[{re.escape(SIGNS)}]", written) or written.upper() in CODES or written in NAMES:
        return True
    # After a number, a single letter is as often a scale or a unit: "5k", "2 L".
    symbols = (unicodedata.normalize("NFKC", symbol).lower().rstrip(".") for symbol in local_symbols())
    return not re.fullmatch("[a-z]", written) and written.rstrip(".") in symbols
