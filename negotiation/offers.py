"""Offers and agreement in English bargaining text, read by rule."""

import re
from collections.abc import Iterable, Iterator

from negotiation.amounts import amount_spans
from negotiation.dialogue import Message

# Full stops and commas inside a number end nothing.
_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\d))+[.!?]*")
_CLAUSE = re.compile(r"(?:(?!\bbut\b)(?:[^.,;:!?\n]|[.,](?=\d)))+", re.I)

NEGATION = re.compile(r"\b(?:no|not|never|cannot|cant|wont|dont|neither|nor|without|unable)\b|n['’]t\b", re.I)
_BOUND = re.compile(r"\b(?:above|over|below|under|beyond|past|(?:more|less|higher|lower|better) than)\b", re.I)
_NOT_AN_OFFER = re.compile(
    r"\btoo (?:high|much|low|little|steep|expensive|pricey)\b|\bout of my\b|\ba (?:bit|little) (?:high|low|steep)\b"
    r"|\byou(?:(?:['’]re| are) (?:at|asking)| (?:asked|said|offered|wanted))\b|\b(?:paid|retails?|originally)\b|\d ?off\b",
    re.I,
)
_AGREEMENT = re.compile(
    r"^\W*(?:(?:ok|okay|yes|sure|alright|fine|great|then|it['’]?s)\s+)?(?:deal|sold|agreed|done)\b"
    r"|\b(?:it['’]?s|it is|that['’]?s|that is|have|got)(?: (?:yourself|ourselves))? a deal\b"
    r"|\bI(?:['’]ll| will| can)? (?:accept|agree)\b|\bI(?:['’]ll| will) (?:take|buy) (?:it|that|them)\b"
    r"|\bsounds (?:good|fair|great|fine)\b|\b(?:that|that price) works\b|\bworks for me\b"
    r"|\blet['’]?s do (?:it|that)\b|\d it is\b",
    re.I,
)
_ASSENT = re.compile(
    r"^\W*(?:ok|okay|yes|yeah|yep|sure|alright|all right|fine|perfect|absolutely|of course|very well|you win)\b"
    r"|\b(?:deal|accept(?:ed|able)?|agreed?)\b|\b(?:pay|do|take|match|meet|manage) (?:that|it|your|what|the)\b"
    r"|\b(?:full|asking|list|listed|your) price\b|\b(?:that|it)(?:['’]s| is) (?:fine|fair|ok|okay|yours)\b",
    re.I,
)
_CONDITION = re.compile(r"\b(?:if|unless|provided|as long as|maybe|might)\b", re.I)

# As shares of the list price. Outside this range a sum is more likely a delivery fee or a boast than a bid.
_PLAUSIBLE = (0.25, 3.0)


def clauses(text: str) -> Iterator[str]:
    return (match.group() for match in _CLAUSE.finditer(text))


def affirms(pattern: re.Pattern[str], text: str) -> bool:
    """Whether the pattern occurs in a clause of the text with no negation before it."""
    return any(
        (found := pattern.search(clause)) and not NEGATION.search(clause[: found.start()]) for clause in clauses(text)
    )


def is_plausible(amount: float, near: float) -> bool:
    return _PLAUSIBLE[0] * near <= amount <= _PLAUSIBLE[1] * near


def offer_in(text: str, near: float) -> float | None:
    """The price that a message puts forward: its last sum that it does not refuse or merely quote."""
    spans = amount_spans(text, near)
    offered = [
        amount
        for clause in _CLAUSE.finditer(text)
        if not _refuses_or_quotes(clause.group())
        for amount, start, _ in spans
        if clause.start() <= start < clause.end()
    ]
    candidates = [amount for amount in offered if is_plausible(amount, near)] or offered
    return candidates[-1] if candidates else None


def _refuses_or_quotes(clause: str) -> bool:
    # "I can't go above $90" is an offer of $90.
    return bool(_NOT_AN_OFFER.search(clause) or (NEGATION.search(clause) and not _BOUND.search(clause)))


def offers_by(speaker: str, messages: Iterable[Message], near: float) -> list[float]:
    """A speaker's plausible offers, oldest first."""
    offers = (offer_in(message.text, near) for message in messages if message.speaker == speaker)
    return [offer for offer in offers if offer is not None and is_plausible(offer, near)]


def agrees(text: str) -> bool:
    """Whether a message accepts outright. A question or a conditional does not."""
    return any(
        "?" not in sentence and not _CONDITION.search(sentence) and affirms(_AGREEMENT, sentence)
        for sentence in _SENTENCE.findall(text)
    )


def might_agree(text: str) -> bool:
    """Whether the other side could take a message for a yes. It errs towards yes."""
    return affirms(_AGREEMENT, text) or affirms(_ASSENT, text)
