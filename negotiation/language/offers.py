"""Offers in English bargaining text, read by rule."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from negotiation.core.dialogue import Dialogue
from negotiation.language.amounts import amount_spans, amounts_in

# Full stops and commas inside a number end nothing.
_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\d))+[.!?]*")
_CLAUSE_END = re.compile(r"\b(?:but|so)\b| - |[;:!?\n—–]|[.,](?!\d)", re.I)

_NEGATION = re.compile(
    r"\b(?:no(?! (?:problem|worries))|(?<!why )not|never|cannot|cant|wont|dont|neither|nor|without|unable)\b"
    r"|n['’]t\b",
    re.I,
)
_BOUND = re.compile(r"\b(?:above|over|below|under|beyond|past|(?:more|less|higher|lower|better) than)\b", re.I)
_NOT_AN_OFFER = re.compile(
    r"\btoo (?:high|much|low|little|steep|expensive|pricey)\b|\bout of my\b|\ba (?:bit|little) (?:high|low|steep)\b"
    r"|\byou(?:(?:['’]re| are) (?:at|asking)| (?:asked|said|offered|wanted))\b|\b(?:paid|retails?|originally)\b"
    r"|\d ?off\b",
    re.I,
)
_LEADS_TO_AN_OFFER = re.compile(
    r"\b(?:do|pay|offer|give|take|accept|go|come|move|stretch|meet|settle|sell|buy|have it|yours|say|make it|about|deal"
    r"|offer is|offer stays|consider|agree|fine|okay|ok|alright|sure)"
    r"(?:\s+(?:you|me|it|that|the|full|up|down|to|at|for|with|on|as|high|low|above|below|over|under))*\W*\Z",
    re.I,
)
_ENDS_AN_OFFER = re.compile(
    r"\s*(?:it is|works|is (?:fine|ok|okay|fair|good|my)|sounds (?:good|fair|great|fine))\b", re.I
)
_FINAL = re.compile(
    r"(?<!your )\b(?:final|last|lowest) (?:offer|price)\b|\btake it or leave it\b|\bas (?:low|high) as I\b"
    r"|\b(?:lowest|highest|most|best) I (?:can|could|will)\b|\b(?:am|['’]m|is) (?:firm|final)\b",
    re.I,
)

# As shares of the list price. Outside this range a sum is more likely a delivery fee or a boast than a bid.
_PLAUSIBLE = (0.25, 3.0)
_PRICES_OFFERED = 4


def is_plausible(amount: float, near: float) -> bool:
    return _PLAUSIBLE[0] * near <= amount <= _PLAUSIBLE[1] * near


def sentences_of(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def _clauses(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for end in _CLAUSE_END.finditer(text):
        yield start, end.start()
        start = end.end()
    yield start, len(text)


def affirms(pattern: re.Pattern[str], text: str, reach: int | None = None) -> bool:
    """Whether the pattern occurs in a clause with no negation before it, or none within `reach` words."""
    for start, end in _clauses(text):
        for found in pattern.finditer(text[start:end]):
            before = text[start : start + found.start()].split()
            if not _NEGATION.search(" ".join(before[-reach:] if reach else before)):
                return True
    return False


@dataclass(frozen=True)
class _Mention:
    """A sum that a message does not refuse or quote. It is `firm` if the words around it put it forward."""

    amount: float
    firm: bool


def _mentions(text: str, near: float) -> Iterator[_Mention]:
    spans = amount_spans(text, near)
    for first, last in _clauses(text):
        words = text[first:last]
        # "I can't go above $90" is an offer of $90.
        if _NOT_AN_OFFER.search(words) or (_NEGATION.search(words) and not _BOUND.search(words)):
            continue
        for amount, start, end in spans:
            if first <= start < last:
                alone = not re.search(r"\w", text[:start] + text[end:])
                led = _LEADS_TO_AN_OFFER.search(text[max(0, start - 60) : start])
                yield _Mention(amount, bool(alone or led or _ENDS_AN_OFFER.match(text, end)))


def sums_not_refused(text: str, near: float) -> set[float]:
    return {each.amount for each in _mentions(text, near)}


@lru_cache(maxsize=4096)
def offer_in(text: str, near: float, direction: int, against: float | None = None) -> float | None:
    """The price that a message puts forward.

    `direction` is +1 if the speaker gains from a higher one, -1 if from a lower one, and 0 if that is not known. A sum
    that would give the other side all that it asks (`against`), or an implausible one, counts only if it is firm: more
    often it is their own figure repeated, or a fee.
    """
    found = list(_mentions(text, near))
    plausible = [each for each in found if is_plausible(each.amount, near)]
    if firm := [each.amount for each in plausible if each.firm]:
        return firm[-1]
    others = [each.amount for each in plausible if each.amount != against]
    if loose := [amount for amount in others if against is None or direction * (amount - against) >= 0]:
        return max(loose, key=lambda amount: direction * amount)
    return next((each.amount for each in reversed(found) if each.firm), None)


@lru_cache(maxsize=4096)
def is_final(text: str) -> bool:
    """Whether the speaker says that they will move no further."""
    return any(affirms(_FINAL, sentence, reach=3) for sentence in sentences_of(text) if "?" not in sentence)


def latest_amounts(dialogue: Dialogue, near: float) -> list[float]:
    """The last distinct sums said, latest first. A deal can only be at one of them, so none is ever invented."""
    said = [amount for message in dialogue.messages for amount in amounts_in(message.text, near=near)]
    return list(dict.fromkeys(reversed(said)))[:_PRICES_OFFERED]
