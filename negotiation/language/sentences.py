"""The sentences that state an act, and the figures in them, in the dialogue's language."""

import re
import unicodedata
from decimal import Decimal
from functools import cache, lru_cache
from pathlib import Path
from typing import Self

from babel import Locale, UnknownLocaleError
from babel.numbers import format_decimal, get_currency_symbol
from pydantic import model_validator

from negotiation.config import Section
from negotiation.config.documents import read_yaml
from negotiation.language.currencies import CODES, GROUP_SPACES

_TERMS = re.compile(r"\{\{\s*terms\s*\}\}")
_NUMERAL = re.compile(r"\d+(?:[.,'’]\d+)*")


class Sentences(Section):
    offer: str
    accept: str
    hold: str
    talk: str
    leave: str
    warm: str = ""
    cold: str = ""
    yielding: str = ""
    pressing: str = ""

    @model_validator(mode="after")
    def _state_their_terms(self) -> Self:
        for name, sentence in self:
            needed = name in ("offer", "accept", "hold")
            if len(_TERMS.findall(sentence)) != needed:
                raise ValueError(f"{name} must {'' if needed else 'not '}hold {{{{ terms }}}}{' once' * needed}")
        return self


def with_terms(sentence: str, terms: str) -> str:
    return _TERMS.sub(lambda _: terms, sentence).strip()


@cache
def shipped_sentences() -> dict[str, Sentences]:
    return {code: Sentences(**each) for code, each in read_yaml(Path(__file__).with_name("sentences.yaml")).items()}


@cache
def shipped_notices() -> dict[str, dict[str, str]]:
    """The fixed notices of a served agent, by language and name."""
    return read_yaml(Path(__file__).with_name("notices.yaml"))


@lru_cache(maxsize=256)
def locale_of(code: str) -> Locale | None:
    """Parses a language's code, such as "de", "DE", "de-CH" or "de_CH". Anything else gives None."""
    if not re.fullmatch(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,4}){0,2}", code := code.strip()):
        return None
    try:
        return Locale.parse(code.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        return None


def is_english(code: str) -> bool:
    return (locale := locale_of(code)) is not None and locale.language == "en"


@lru_cache(maxsize=65536)
def written_figure(figure: float, language: str, currency: str | None = None) -> str:
    """Writes a figure in a language, with every decimal that it has. `currency` is a code such as EUR, or a sign."""
    locale, exact = locale_of(language), Decimal(repr(figure)).normalize()
    assert locale
    places = max(0, -int(exact.as_tuple().exponent))
    places = max(places, 2) if places and currency else places
    digits = format_decimal(exact + 0, f"#,##0.{'0' * places}".rstrip("."), locale)
    if not currency:
        return digits
    sign = get_currency_symbol(currency, locale) if currency in CODES else currency
    pattern = locale.currency_formats["standard"]
    before, after = (affix[0].replace("¤", sign) for affix in (pattern.prefix, pattern.suffix))
    return f"{before}{' ' * before[-1:].isalpha()}{digits}{after}"


def figures_in(text: str) -> list[set[float]]:
    """Finds each numeral, in any notation, with the values that it may stand for: "1.200" is 1.2 or 1200."""
    found = []
    for numeral in _NUMERAL.findall(unicodedata.normalize("NFKC", re.sub(f"[{GROUP_SPACES}]", "'", text))):
        plain = (re.sub(rf"[^\d{mark}]", "", numeral).replace(mark, ".") for mark in ".,")
        found.append({float(each) for each in plain if each.count(".") < 2})
    return found


def plainly_spaced(text: str) -> str:
    """Makes every space a plain one, as a client or a model may do to the no-break spaces in figures."""
    return " ".join(text.split())
