"""Which option a model's free-text answer names."""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass

from negotiation.language.amounts import amounts_in
from negotiation.language.markup import without_reasoning
from negotiation.language.offers import affirms

LETTERS = string.ascii_uppercase

_PREAMBLE = re.compile(
    r"\A\W*(?:(?:the|my) )?(?:(?:correct|final|best) )?(?:answer|option|choice|rating)\b(?: is)?\W*", re.I
)
# A letter must stand alone: "A deal was made" and "I think so" name none.
_LETTER = re.compile(r"\A\W*([A-Za-z])(?:\s*\Z|[.):\]]|\s+-|,\s)")
_HEDGE = re.compile(
    r"\?|\b(?:if|whether|unless|maybe|might|could|would|almost|nearly|close to|yet to|far from)\b", re.I
)
_SEVERAL = re.compile(
    r"\A\W*(?:[A-Z]|yes|no)(?:, [A-Z])*(?: or | and |/)(?:[A-Z]|yes|no)\b|\A\W*[A-Z], [A-Z]\W*\Z", re.I
)
_FELL_THROUGH = re.compile(
    r"\b(?:rejected|refused|declined|turned down|fell through|proposed|pending|not|never)\b|n['’]t\b", re.I
)


@dataclass(frozen=True)
class Option:
    """`pattern` is how an answer in words names this option. An option with an `amount` also needs that sum."""

    text: str
    pattern: str
    amount: float | None = None

    @classmethod
    def named(cls, name: str, text: str) -> "Option":
        return cls(text, rf"(?<![\w-]){re.escape(name)}(?![\w-])")


@dataclass(frozen=True)
class Choice:
    probabilities: tuple[float, ...]
    estimator: str

    @property
    def likeliest(self) -> int:
        return self.probabilities.index(max(self.probabilities))

    def expectation(self, values: Sequence[float]) -> float:
        return sum(probability * value for probability, value in zip(self.probabilities, values, strict=True))


# Only as the answer itself: "no repetition" is not a no.
YES_OR_NO = (Option("Yes", r"\byes\b"), Option("No", r"\bno\b(?=\s*(?:[^\w\s]|$)| deal\b)"))


def read_answer(answer: str, options: Sequence[Option], lettered: bool = True) -> int | None:
    """The index of the option that an answer names, by letter or in words; None unless it names exactly one."""
    line = _PREAMBLE.sub("", without_reasoning(answer).replace("*", "")).strip().partition("\n")[0].strip()
    if _SEVERAL.match(line):
        return None
    if lettered and (letter := _LETTER.match(line)):
        index = LETTERS.index(letter[1].upper())
        return index if index < len(options) else None
    # The answer comes before its explanation, which may mention the others: "Yes, there is no repetition."
    leading = [index for index, option in enumerate(options) if _names(option, line, at_start=True)]
    named = leading or [index for index, option in enumerate(options) if _names(option, line, at_start=False)]
    return named[0] if len(named) == 1 else None


def _names(option: Option, line: str, at_start: bool) -> bool:
    if option.amount is not None and (
        option.amount not in amounts_in(line, near=option.amount) or _FELL_THROUGH.search(line) or _HEDGE.search(line)
    ):
        return False
    pattern = re.compile(option.pattern, re.I)
    if at_start:
        return bool(pattern.match(line)) and "?" not in line
    return affirms(pattern, line) and not _HEDGE.search(line)
