"""Sums of money in English text.

Numbers are found first, in digits or in words. One that is marked as money always counts. A bare one counts if the
words beside it do not make it something else, and its size suits the list price.
"""

import math
import re
from dataclasses import dataclass, replace
from itertools import pairwise

from negotiation.language.currencies import AMBIGUOUS_CODES, CODES, GROUP_SPACES, NAMES, SIGNS

# Multiples of the list price that a bare number may be: on its own, and after words that lead up to a price.
_PLAUSIBLE = (0.3, 1.5)
_PLAUSIBLE_WITH_CUE = (0.1, 3.0)
# Up to here a bare number is far more often a count, an hour or an age.
_SMALL = 12
# Every pattern sees this many characters beside a number, which keeps the whole scan linear.
_WINDOW = 48


def _any_of(words: str) -> str:
    """A regular expression for any of the space-separated patterns, in which "_" stands for a space."""
    return "(?:" + "|".join(word.replace("_", r"\s") for word in words.split()) + ")"


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


_BELOW_TWENTY = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORD_VALUES = {word: value for value, word in enumerate(_BELOW_TWENTY.split())}
_WORD_VALUES |= {word: 20 + 10 * place for place, word in enumerate(_TENS.split())} | {"fourty": 40}
_SCALES = {"hundred": 100, "k": 1000, "grand": 1000, "thousand": 1000, "mil": 10**6, "million": 10**6}
_SCALES |= {"billion": 10**9, "trillion": 10**12, "lakh": 10**5, "crore": 10**7}
# These also stand for metres, millimetres or a flat's letter.
_SHORT_SCALES = dict.fromkeys(("m", "mm", "mn", "mln", "mio", "millionen", "millions"), 10**6)
_SHORT_SCALES |= dict.fromkeys(("b", "bn", "bln", "mrd", "milliarden"), 10**9)

# Number words are matched as ASCII: Unicode case folding would admit spellings that are in neither table.
_DIGITS = rf"[0-9]{{1,12}}(?:[,.][0-9]{{1,10}}|[{GROUP_SPACES}][0-9]{{3}}){{0,4}}(?![0-9])|\.[0-9]{{1,2}}(?![0-9])"
_GRAND = r"grand(?![\s-]?(?:kid|child|son|daughter|parent|piano|total|father|mother|cherokee|caravan|prix|time))"
_SCALE = rf"(?a:hundred|thousand|(?:m|b|tr)illion|mil|lakhs?|crores?|{_GRAND})\b"
_TO_NINE = _any_of("one two three four five six seven eight nine")
_TO_99 = rf"(?a:{_any_of(_TENS + ' fourty')}(?:[ -]?{_TO_NINE})?|{_any_of(_BELOW_TWENTY)})\b"
_HALF = r"(?a: and a half)"
_SCALED = rf"(?:{_HALF}?[ -]?(?:{_SCALE}|(?a:k)\b))"
_AFTER_SCALE = rf"(?:(?: and)?[ -]{_TO_99}(?![ -](?:day|week|month|year|hour|more|of)s?\b){_SCALED}{{0,2}})"
_NUMBER = _pattern(
    rf"(?:(?<![0-9])(?<![0-9]\.)(?:(?<![\w.])|(?!\.))(?P<digits>{_DIGITS})|\b{_TO_99}|\b(?a:half a|a)(?= {_SCALE})"
    rf"|\b(?=(?:hundred|thousand)\b)(?<!few )(?<!couple )(?<!several ))"
    rf"(?:{_SCALED}{{1,2}}{_AFTER_SCALE}{{0,3}}|(?(digits)|(?:[ -](?!{_TO_NINE}\b){_TO_99})?))"
)
_WORD = re.compile("|".join(sorted([*_WORD_VALUES, *_SCALES, "and a half", "half a"], key=len, reverse=True)))

_SHORT_SCALE = _pattern(rf"\s?(?a:({_any_of(' '.join(_SHORT_SCALES))}))\b(?:\.(?=\s?[{re.escape(SIGNS)}]))?(?![-/]\w)")
_ENGLISH_MONEY_AFTER = re.compile(r" ?(?:[$£]|(?:dollars?|bucks|pounds|quid|usd|gbp)\b)", re.IGNORECASE)
_MORE_GROUPS = re.compile(r"(?:[ '’][0-9]{3}){1,3}(?:[.,][0-9]{1,3})?(?![0-9]|[.,:/][0-9])")

_SIGN = f"[{re.escape(SIGNS)}]"
_CODE = _any_of(" ".join(sorted(CODES - AMBIGUOUS_CODES)))
_MONEY_BEFORE = _pattern(rf"(?:{_SIGN}|\b{_CODE})\s?\**$")
_MONEY_AFTER = _pattern(
    rf"(?:\s?{_SIGN}(?!\w)(?!(?<=\s.)\s[0-9])|[\s-]{{0,2}}(?:us\s|more\s)?"
    + _any_of(f"doll?[ae]rs? bucks? quid pounds_sterling {_CODE} {' '.join(map(re.escape, sorted(NAMES)))}")
    + r"\b)"
)
_MAYBE_MONEY_BEFORE = re.compile(rf"\b{_any_of(' '.join(sorted(AMBIGUOUS_CODES)))}\s?$")
_MAYBE_MONEY_AFTER = re.compile(rf"\s?{_any_of(' '.join(sorted(AMBIGUOUS_CODES)))}\b")
_CENTS = _pattern(r"\s?(?:cents?\b|¢|pence\b)")
_RANGE_DASH = _pattern(rf"\s?[-–—~]\s?{_SIGN}?")
_RANGE_WORD = _pattern(rf"\s(?:to|or|and)\s{_SIGN}?")

_UNIT_AFTER = _pattern(
    r"\s[0-9]/[0-9]|\s[a-z]{2,20}\s(?:street|avenue|ave|boulevard|blvd|(?-i:Road|Drive|Lane))\b"
    r"|\+?\s?(?:%|°|[\"”″]|''|['’′](?!s)|[x×]\s?[0-9])|\+?[\s-]{0,2}(?:(?:or so|more|extra|other|full|original|actual|"
    r"city|highway|hwy|business|working|calendar|whole|short|square|sq\.?)\s?)?"
    + _any_of(
        """percent per_cent pct mi miles? mil+e?age km kms kilomet\\w+ mpg mph hp horsepower cc cyl\\w* lit(?:er|re)s?
        secs? seconds? mins? minutes? h hrs? hours? days? nights? wks? weeks? mos months? yrs? years? times o'?clock
        [ap]\\.m pm am(?!_i) inch inches ft foot feet cm mm m met(?:er|re)s? yards? acres? sqft sf lbs? kg grams? oz
        gallons? [kmgt]b gigs? g mp megapixels? [gmk]?hz mah watts? w volts? v amps? btu degrees? speed gears?
        br bd beds? bedrooms? ba bath bathrooms? doors? seater piece pcs pack person people ppl children owner star
        tv television uhd hdr ultra resolution monitor display screen video series model edition wide tall long deep
        street st avenue ave road blvd out_of_(?:5|10|ten) units? pallets?
        (?:werk|arbeits|kalender)?tagen? wochen? monaten? stück jours? semaines? mois d[ií]as? semanas? meses giorni
        dagen"""
    )
    + r"\b"
)
_PLURAL_AFTER = _pattern(r"\s(?:(?:new|more|other|extra|matching|spare)\s)?[a-z]{2,}[^\W\dsu]s\b")
_RATE = r"\s?(?:/\s?|(?:a|per|each|every)\s)(?:mo|mth|month|week|wk|night|day|year)\b"
_PRICE_AFTER = _pattern(
    _RATE
    + r"|,?\s"
    + _any_of(
        """cash firm obo flat even monthly upfront up_front off total for_(?:it|the|this|that|both|them|all)
        and_(?:it'?s|it_is|we_have|you_have|you'?ve|we'?ve)
        (?:is|seems|sounds)_(?:a_\\w+_|too_|way_|still_)?(?:fair|low|high|steep|reasonable|much)
        is_(?:my|the)_(?:final|last|best|lowest|highest|most|limit|max)
        it_is works"""
    )
    + r"\b"
)
# What may follow a price. Any other word is likely to be the thing that the number counts or names.
_PHRASE_END = _pattern(
    _RATE
    + r"|\s*(?:$|[^\w\s])|\s+"
    + _any_of(
        """a an the and or but so if for to at on in with without as is was isn would will could can should does might
        i im you your we it its that thats this then than there though tho because since plus now right today tonight
        tomorrow cash firm obo flat even max maximum minimum tops total each apiece per monthly upfront up down off
        less more instead please ok okay deal final only just works work sounds sound seems seem looks feels gets makes
        includes including included delivered means leaves stands thanks yes no not too sir man maybe when which what
        how let lets take range asking price offer budget already new brand dollars ish"""
    )
    + r"\b"
)
_HEDGES = (
    r"(?:"
    + _any_of(
        """about around only just over under like maybe say roughly nearly almost approximately at_least at_most
        up_to less_than more_than"""
    )
    + r"\s+){0,3}"
)
_OFFER_BEFORE = _pattern(
    r"\b"
    + _any_of(
        """pay(?:ing)?(?:_you)? paid offer(?:ing|ed)?(?:_you|_of|_is)? bid give_(?:you|u|me) accept asking costs?
        (?:sell|buy)(?:_it|_them)?(?:_to_you)?_for (?:price|budget|rent|limit)(?:_is|_of|_was|_to|:) deal_(?:at|for)"""
    )
    + rf"\s+{_HEDGES}$"
)
_CUE_BEFORE = _pattern(
    r"\b"
    + _any_of(
        """(?:how|what)_(?:about|bout|does) do take go(?:_to|_for|_with|_below|_above|_beyond)? afford spend consider
        worth want make_it call_it say thinking (?:down|up|drop|lower|it)_to (?:low|high)_as (?:lower|higher)_than
        (?:it|them|yours|listed|go|goes|sells?|settle|looking|hoping)_(?:for|at) (?:middle|halfway|firm|settle)_at
        (?:agree|agreed|settle)_(?:on|to) (?:do|go|offer|take|lowest|highest|best)_is"""
    )
    + rf"\s+{_HEDGES}$"
)
_NAME_BEFORE = _pattern(
    r"(?:#|\b"
    + _any_of(
        """iphone ipad ipod galaxy note pixel nexus xbox playstation windows ios android
        gtx rtx models?:? series size version gen mark unit apt\\.? suite room floor route exit highway zip code
        number(?:_is)? jan(?:uary)? feb(?:ruary)? march april june july aug(?:ust)? sept?(?:ember)? oct(?:ober)?
        nov(?:ember)? dec(?:ember)? bmw audi mercedes benz lexus volvo mazda porsche fiat ram chrysler silverado
        aged?"""
    )
    + r"\s)$"
)
_MEASURE_BEFORE = _pattern(
    r"(?:[0-9][\"']?\s?[x×]\s?|\b"
    + _any_of(
        """has(?:_got)? seats holds fits weighs measures driven lasts last(?:_you)?_another
        (?:mil+e?age|miles|odometer|height|width|length|depth|weight|size|score|age)(?:_is|_of|_at|_are|_reads|:)"""
    )
    + rf"\s+{_HEDGES})$"
)
# "Net 60" is days to pay, and "you would net 390" is a price.
_TERM_BEFORE = _pattern(rf"\b(?:net|(?:terms?|lead time|zahlungsziel)(?: is| of| at| to| are| von|:)?)\s+{_HEDGES}$")
_USUAL_TERMS = (7, 10, 14, 15, 21, 28, 30, 45, 60, 75, 90, 120)
_CLOCK_BEFORE = _pattern(
    r"\b(?:(?:there|here|home|by|over|up|come|arrive|you|today|tonight|tomorrow|\w{3,6}day)\s"
    r"(?:at|by|around|after|before|between)|until|till)\s(?:about\s|around\s)?$"
)
_YEAR_BEFORE = _pattern(r"\b(?:an?|your|my|this|in|since|year|built|circa|vintage|(?:it'?s|is|was)\sfrom)\s$")
_ORDINAL_OR_CODE_AFTER = _pattern(r"(?!ish\b|obo\b|and\b|for\b|per\b|cash\b|is\b|if\b)[a-z]|['’]s\b")
_CODE_BEFORE = _pattern(r"(?:[a-z]|\b[a-z]{1,3}-|['’])$")
_NOT_SUMS = _pattern(
    r"https?://\S+|www\.\S+"
    r"|(?<![0-9])(?:(?:\([0-9]{3}\)\s?|[0-9]{3}[-. ])[0-9]{3}[-. ][0-9]{4}|555-[0-9]{4}|[0-9]{1,2}:[0-9]{2}"
    r"|[0-9]{1,4}(?P<joint>[-/])[0-9]{1,2}(?P=joint)[0-9]{1,4}|[0-9]{1,4}/[0-9]{1,2}|1[01]0/100[/0]*)(?![0-9])"
    r"|(?<![0-9])[0-9]{3}-(?!00|[0-9]{2}[05]0)[0-9]{4}(?![0-9])"
)


@dataclass(frozen=True)
class _Number:
    value: float
    start: int
    end: int
    before: str
    after: str
    written: str
    scale: float
    marked: bool


def amounts_in(text: str, near: float | None = None) -> list[float]:
    """The sums of money in a message, in order.

    `near` is the list price, and decides whether a bare number is plausibly a price. Without it, a bare number counts
    only where the wording makes it one ("I can pay 150"). A number marked as money counts whatever its size.
    """
    return [value for value, _, _ in amount_spans(text, near)]


def written_sum(amount: float, grouping: str = "") -> str:
    """Writes a sum with every decimal that someone may have typed, so that a limit of 0.086 is not told as 0.09."""
    if typed := [places for places in range(2, 7) if math.isclose(amount, round(amount, places), rel_tol=1e-12)]:
        decimals = typed[0]
    else:
        decimals = max(2, 3 - math.floor(math.log10(abs(amount))))
    return f"{amount:z{grouping}.{decimals}f}".removesuffix(".00")


def amount_spans(text: str, near: float | None = None) -> list[tuple[float, int, int]]:
    """Each sum as (value, start, end). The span covers the number with its currency sign or word."""
    near = near if near is not None and near > 0 else None
    not_sums = {place for match in _NOT_SUMS.finditer(text) for place in range(*match.span())}
    numbers: list[_Number] = []
    for match in _NUMBER.finditer(text):
        if match[0] and not (numbers and match.start() < numbers[-1].end):
            numbers.append(_read_number(text, match, near, numbers[-1].end if numbers else 0))
    numbers = [number for number in numbers if number.marked or number.start not in not_sums]
    return [
        (float(f"{number.value:.12g}"), number.start, number.end)
        for number in _share_within_ranges(text, _join_cents(text, numbers))
        if number.marked or _is_bare_price(number, near)
    ]


def _read_number(text: str, match: re.Match[str], near: float | None, free_from: int) -> _Number:
    """Reads one number with its scale and currency. A sign before `free_from` is the previous number's: "20$ 30"."""
    (start, end), digits = match.span(), match["digits"]
    words = _WORD.findall(match[0].lower())
    lead = text[max(free_from, start - 6) : start]
    sign = _MONEY_BEFORE.search(lead)
    if digits == match[0]:
        digits = _with_its_groups(text, match, bool(sign), near)
        end = start + len(digits)
    written = text[start:end].lower()
    in_english = lead.rstrip().endswith(("$", "£")) or bool(_ENGLISH_MONEY_AFTER.match(text, end))
    value, scale = _value(digits, words, in_english, near), _SCALES.get(words[-1], 1) if words else 1
    if digits and not words and (short := _SHORT_SCALE.match(text, end)):
        factor = _SHORT_SCALES[short[1].lower()]
        scaled = _value(digits, [], in_english, near and near / factor, scaled=True) * factor
        is_money = bool(sign or _MONEY_AFTER.match(text, short.end())) or _suits(scaled, near)
        if is_money and (near is None or _closest((value, scaled), near) == scaled):
            value, scale, end = scaled, factor, short.end()
    currency = _MONEY_AFTER.match(text, end)
    if not (sign or currency) and value > _SMALL and _suits(value, near):
        sign, currency = _MAYBE_MONEY_BEFORE.search(lead), _MAYBE_MONEY_AFTER.match(text, end)
    cents = _CENTS.match(text, end)
    if sign:
        start -= len(sign[0])
    if suffix := currency or cents:
        end = suffix.end()
    return _Number(
        value=value / 100 if cents and not sign else value,
        start=start,
        end=end,
        before=text[max(0, start - _WINDOW) : start],
        after=text[end : end + _WINDOW],
        written=written,
        scale=scale,
        marked=bool(sign or suffix) or "grand" in words,
    )


def _with_its_groups(text: str, match: re.Match[str], signed: bool, near: float | None) -> str:
    """The digits with the thousands that follow a space or an apostrophe: "€16 500", but not "$16 500 times"."""
    first, more = match[0], _MORE_GROUPS.match(text, match.end())
    if not more or not first.isdigit() or len(first) > 3 or int(first) == 0:
        return first
    whole = first + more[0]
    if more[0][0] != " " or more[0][1] == "0":
        return whole
    named = bool(_MONEY_AFTER.match(text, more.end()))
    if not (named or _PHRASE_END.match(text, more.end())):
        return first
    if near is None:
        return whole if signed or named else first
    value = _digits_value(whole)
    parts = (float(first), _digits_value(more[0][1:]))
    return whole if _closest((*parts[: 1 if signed else 2], value), near) == value else first


def _value(digits: str | None, words: list[str], in_english: bool, near: float | None, scaled: bool = False) -> float:
    if not digits or not re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", digits):
        return _add_words(_digits_value(digits) if digits else 0.0, words, near)
    # One separator before three digits: "€4.125" is a unit price or a used car's.
    grouped, decimal = (_add_words(_digits_value(digits) / part, words, near) for part in (1, 1000))
    has_point = "." in digits
    if not has_point and (in_english or digits.endswith("000")):
        return grouped
    if near:
        return _closest((grouped, decimal), near) if has_point or _suits(decimal, near) else grouped
    return decimal if has_point and (in_english or words or scaled) else grouped


def _closest(readings: tuple[float, ...], near: float) -> float:
    return min(readings, key=lambda value: abs(math.log(value / near)) if value > 0 else math.inf)


def _suits(value: float, near: float | None) -> bool:
    return near is not None and _PLAUSIBLE_WITH_CUE[0] * near <= value <= _PLAUSIBLE_WITH_CUE[1] * near


def _digits_value(digits: str) -> float:
    """Reads digits with separators. A final one is a decimal point before one or two digits, or after separators of
    another kind. Any other groups thousands."""
    *groups, last = re.split(r"\D", digits)
    *earlier, final = re.findall(r"\D", digits) or [""]
    differs = bool(earlier) and final in ".," and final not in earlier
    if groups and (len(last) <= 2 or groups == ["0"] or differs or (len(last) > 3 and final == ".")):
        return float(f"{''.join(groups)}.{last}")
    return float("".join(groups) + last)


def _add_words(current: float, words: list[str], near: float | None) -> float:
    total = 0.0
    for place, word in enumerate(words):
        if word in ("and a half", "half a"):
            current += 0.5
        elif word == "hundred":
            current = (current or 1) * 100
        elif word in _SCALES:
            total, current = total + (current or 1) * _SCALES[word], 0.0
        elif place and words[place - 1] in _WORD_VALUES and _WORD_VALUES[word] >= 10:
            # "Twelve fifty" is 1,250 for a flat and 12.50 for a lamp.
            hundreds = current * 100 + _add_words(0.0, words[place:], near)
            return total + (hundreds / 100 if near and hundreds > 10 * near else hundreds)
        else:
            current += _WORD_VALUES[word]
    return total + current


def _join_cents(text: str, numbers: list[_Number]) -> list[_Number]:
    """Make "5 dollars and 50 cents" one sum."""
    joined: list[_Number] = []
    for number in numbers:
        if (
            joined
            and joined[-1].marked
            and number.value < 1 <= joined[-1].value
            and text[joined[-1].end : number.start] in (" ", " and ")
            and text[number.start : number.end].lower().endswith("cents")
        ):
            joined[-1] = replace(joined[-1], value=joined[-1].value + number.value, end=number.end, after=number.after)
        else:
            joined.append(number)
    return joined


def _share_within_ranges(text: str, numbers: list[_Number]) -> list[_Number]:
    """Give both ends of a range what is written at one: "$80-90", "8 to 9k", "10-20 hours"."""
    shared = list(numbers)
    for place, (_, high) in enumerate(pairwise(numbers)):
        low = shared[place]
        between = text[low.end : high.start]
        dashed = bool(_RANGE_DASH.fullmatch(between))
        if not dashed and not _RANGE_WORD.fullmatch(between):
            continue
        if low.scale == 1 and high.value / 3 <= low.value * high.scale < high.value:
            low = replace(low, value=low.value * high.scale)
        if not high.value / 3 <= low.value < high.value:
            continue
        if between.strip().lower() == "and" and not low.before.lower().rstrip().endswith("between"):
            continue
        measured = bool(_UNIT_AFTER.match(high.after))
        shared[place] = replace(low, after=high.after, marked=low.marked or high.marked)
        shared[place + 1] = replace(high, before=low.before, marked=high.marked or (low.marked and not measured))
    return shared


def _is_bare_price(number: _Number, near: float | None) -> bool:
    if number.value <= 0 or _is_something_else(number):
        return False
    ends_phrase = bool(_PHRASE_END.match(number.after))
    offered = bool(_OFFER_BEFORE.search(number.before))
    cued = offered or bool(_CUE_BEFORE.search(number.before) or _PRICE_AFTER.match(number.after))
    alone = not any(character.isalnum() for character in number.before + number.after)
    if not ends_phrase and (number.value <= _SMALL or _PLURAL_AFTER.match(number.after)):
        return False
    if _is_year(number, near, cued or alone, ends_phrase):
        return False
    if offered and ends_phrase:
        return True
    if near is None:
        return (cued or alone) and (number.value > _SMALL or alone)
    if number.value <= _SMALL and number.written.isalpha() and not (cued or alone):
        return False
    low, high = _PLAUSIBLE_WITH_CUE if (cued and ends_phrase and number.value > _SMALL) or alone else _PLAUSIBLE
    return low * near <= number.value <= high * near


def _is_something_else(number: _Number) -> bool:
    """Whether a number is a measure, a time, part of a name or a code, or the pronoun "one"."""
    return bool(
        number.written == "one"
        or _UNIT_AFTER.match(number.after)
        or _ORDINAL_OR_CODE_AFTER.match(number.after)
        or _CODE_BEFORE.search(number.before)
        or _NAME_BEFORE.search(number.before)
        or _MEASURE_BEFORE.search(number.before)
        or (
            number.value in _USUAL_TERMS and _TERM_BEFORE.search(number.before) and not _PRICE_AFTER.match(number.after)
        )
        or (number.value <= _SMALL and _CLOCK_BEFORE.search(number.before))
        or (number.after.lower().startswith(" pound") and not _OFFER_BEFORE.search(number.before))
    )


def _is_year(number: _Number, near: float | None, cued: bool, ends_phrase: bool) -> bool:
    """Whether the words around a number make it a year. Size cannot tell, since rents and old cars cost as much."""
    if not (number.written.isdigit() and 1900 <= number.value <= 2039) or number.value == near:
        return False
    if _YEAR_BEFORE.search(number.before):
        return not _PRICE_AFTER.match(number.after)
    if number.value % 25:
        return not (cued and ends_phrase)
    return not ends_phrase and (number.before.lower().endswith("the ") or number.after[1:2].isupper())
