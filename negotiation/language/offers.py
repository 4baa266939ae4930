"""Offers in English bargaining text, read by rule."""

import re
from collections.abc import Iterator
from functools import lru_cache

from negotiation.core.dialogue import Act, Dialogue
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

_AGREEMENT = re.compile(
    r"^\W*(?:(?:ok|okay|yes|yeah|sure|alright|all right|fine|great|perfect|then|it['’]?s)\s+)?(?:deal|sold|agreed|done)"
    r"(?:\W*$|\s+(?:deal|then|at|for|to you|on|it is|thanks?)\b)"
    r"|\b(?:it['’]?s|it is|that['’]?s|that is|have|got)(?: (?:yourself|ourselves))? a deal\b"
    r"|\bI(?:['’]ll| will| can)? accept\b|\bI(?:['’]ll| will) (?:take|buy) (?:it|that|them)\b"
    r"|\blet['’]?s (?:do (?:it|that)|shake on (?:it|that))\b|\d it is\b|\b(?:I['’]?m|I am|count me) in\W*$"
    r"|\b(?:it['’]?s|it is) (?:all )?yours\b",
    re.I,
)
# These may answer anything, so they close only a message that asks nothing more.
_APPROVAL = re.compile(
    r"\bsounds (?:good|fair|great|fine|like a (?:deal|plan))\b|\b(?:that|that price) (?:works|will work|would work)\b"
    r"|\bworks for (?:me|us)\b|\bI agree(?:\s*$| (?:to|on)\b)|\b(?:I|we) (?:can|could) do that\b"
    r"|\b(?:that|\d+)(?:['’]s| is) (?:fine|acceptable|ok|okay)\b",
    re.I,
)
_CONDITION = re.compile(
    r"\b(?:if|unless|provided|providing|assuming|as long as|so long as|on (?:one |the )?condition|subject to|once you"
    r"|only|maybe|might|perhaps|probably|almost|think (?:about it|it over)|let me (?:think|check|ask))\b",
    re.I,
)
_RESERVATION = re.compile(
    r"\b(?:but|however|though|although|except|instead|unfortunately|sorry|afraid|kidding|joking|no way|no deal)\b"
    r"|\btoo (?:high|much|low|little|steep|expensive|pricey)\b|\bout of my\b|\b(?:can['’]?t|cannot|won['’]?t|not!)",
    re.I,
)
_OTHER_TERMS = re.compile(
    r"\b(?:half|double|twice|third|quarter|percent|less|more|lower|higher|cheaper|discount|minus|plus|extra|free|add"
    r"|(?:throw|throwing|toss) in|includ(?:e|es|ed|ing)|instal?lments?|a month|ship(?:ping|ped)?|deliver\w*|middle"
    r"|(?:full|asking|list|listed|original) price|no sale|someone else|another (?:buyer|seller|offer))\b"
    r"|%|\d ?off\b|\bbucks off\b",
    re.I,
)
# A yes is plain only if its sentence holds no word but these: "I accept cash" and "Sold, to a friend" are none.
_PLAIN = """ok okay yes yeah yep sure alright all right fine great perfect good fair awesome cool well then so and thank
    thanks very much please i we you me us it that this them your yours yourself ourselves s m ll ve am is are will
    would can could have got think guess a at for of to on in with like deal sold agreed agree done accept acceptable
    take buy do let shake count sounds plan works work offer price dollars bucks euros k"""
_PLAIN_WORDS = frozenset(_PLAIN.split())
# What leads up to a yes need not be plain: a reason, or a courtesy.
_LEAD_IN = re.compile(r"^.*\bso(?= I\b)|^\W*no (?:worries|problem)\b", re.I)
_LEAVING = re.compile(
    r"\b(?:good-?bye|bye|farewell)\b|\bI(?:['’]ll| will| must|['’]m going to| am going to)?(?: have to)? "
    r"(?:pass\W*$|pass on (?:it|this)|walk away|look elsewhere|keep looking|keep it\W*$)"
    r"|\bI(?:['’]m| am) (?:out|done|leaving|walking away)(?:\W*$| here| haggling| negotiating)"
    r"|\bnegotiation is over\b|\bdeal is off\b",
    re.I,
)
_NOT_INTERESTED = re.compile(r"\b(?:not|no longer) interested(?: any ?more)?\W*$", re.I)
_WELL_MET = re.compile(r"\b(?:see you|pick (?:it|them) up|enjoy|pleasure|doing business|deal\b(?<!no deal))", re.I)
_WITHDRAWAL = re.compile(
    r"\b(?:withdraw|retract|take back|taking back|cancel|forget|scratch)(?:ing)? (?:about )?(?:my|that|the|what I)\b"
    r"|\btake (?:that|it) back\b|\boffer (?:is|has been) (?:withdrawn|gone|off)\b|\boff the table\b",
    re.I,
)
_NO_LONGER = re.compile(r"\bno longer (?:stands|valid|on offer|holds)\b", re.I)


def is_plausible(amount: float, near: float) -> bool:
    return _PLAUSIBLE[0] * near <= amount <= _PLAUSIBLE[1] * near


def sentences_of(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def _stated(text: str) -> list[str]:
    return [each for each in sentences_of(text) if "?" not in each]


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


def _mentions(text: str, near: float) -> Iterator[tuple[float, bool]]:
    """Each sum that a message does not refuse or quote, and whether it is firm: put forward by the words around it."""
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
                yield amount, bool(alone or led or _ENDS_AN_OFFER.match(text, end))


def sums_not_refused(text: str, near: float) -> set[float]:
    return {amount for amount, _ in _mentions(text, near)}


@lru_cache(maxsize=4096)
def offer_in(text: str, near: float, direction: int, against: float | None = None) -> float | None:
    """The price that a message puts forward.

    `direction` is +1 if the speaker gains from a higher one, -1 if from a lower one, and 0 if that is not known. A sum
    that would give the other side all that it asks (`against`), or an implausible one, counts only if it is firm: more
    often it is their own figure repeated, or a fee.
    """
    found = list(_mentions(text, near))
    firm = [amount for amount, is_firm in found if is_firm]
    if plausible := [amount for amount in firm if is_plausible(amount, near)]:
        return plausible[-1]
    others = [amount for amount, _ in found if amount != against and is_plausible(amount, near)]
    if loose := [amount for amount in others if against is None or direction * (amount - against) >= 0]:
        return max(loose, key=lambda amount: direction * amount)
    return firm[-1] if firm else None


@lru_cache(maxsize=4096)
def is_final(text: str) -> bool:
    """Whether the speaker says that they will move no further."""
    return any(affirms(_FINAL, sentence, reach=3) for sentence in _stated(text))


def latest_amounts(dialogue: Dialogue, near: float) -> list[float]:
    """The last distinct sums said, latest first. A deal can only be at one of them, so none is ever invented."""
    said = [amount for message in dialogue.messages for amount in amounts_in(message.text, near=near)]
    return list(dict.fromkeys(reversed(said)))[:_PRICES_OFFERED]


def _words_beside_sums(sentence: str) -> list[str]:
    for _, start, end in reversed(amount_spans(sentence)):
        sentence = f"{sentence[:start]} {sentence[end:]}"
    return re.findall(r"[^\W\d]+", sentence.lower())


@lru_cache(maxsize=4096)
def agrees(text: str) -> bool:
    """Whether a message says yes outright: with no condition, no reservation, and no change to the terms."""
    if _CONDITION.search(text) or _RESERVATION.search(text) or _OTHER_TERMS.search(text):
        return False
    plain = [each for each in _stated(text) if _PLAIN_WORDS.issuperset(_words_beside_sums(_LEAD_IN.sub("", each)))]
    return any(affirms(_AGREEMENT, each) or ("?" not in text and affirms(_APPROVAL, each)) for each in plain)


@lru_cache(maxsize=4096)
def leaves(text: str) -> bool:
    """Whether the speaker walks away. A threat is not that, nor is a farewell after a deal."""
    if "?" in text or _CONDITION.search(text) or re.search(r"\b(?:or|otherwise)\b", text, re.I) or agrees(text):
        return False
    if _WELL_MET.search(re.sub("deal is off", "", text, flags=re.I)):
        return False
    return any(affirms(_LEAVING, each) or _NOT_INTERESTED.search(each) for each in sentences_of(text))


def read_price(text: str, issue: str, near: float, direction: int, standing: float | None) -> Act:
    """Reads a message as an act. `standing` is the listener's offer; `near` and `direction` are as for `offer_in`."""
    offer = offer_in(text, near, direction, standing)
    if standing is not None and agrees(text) and set(amounts_in(text, near=near)) <= {standing}:
        return Act("accept", {issue: standing}, read=True)
    withdraws = any(affirms(_WITHDRAWAL, each) or _NO_LONGER.search(each) for each in _stated(text))
    if withdraws:
        # Any sum before the last such words is the one that is withdrawn.
        rest = sentences_of(text)
        while any(_WITHDRAWAL.search(each) or _NO_LONGER.search(each) for each in rest):
            rest = rest[1:]
        offer = offer_in(" ".join(rest), near, direction, standing)
    if offer is not None and (is_plausible(offer, near) or not leaves(text)):
        return Act("offer", {issue: offer}, read=True)
    return Act("leave", read=True) if leaves(text) else Act("talk", read=True, withdraws=withdraws)
