"""The act of an English message about one price, read by rule. What is unclear is talk."""

import re
from functools import lru_cache

from negotiation.core.dialogue import Act
from negotiation.language.amounts import amount_spans, amounts_in
from negotiation.language.offers import affirms, is_plausible, offer_in, sentences_of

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


def _words_beside_sums(sentence: str) -> list[str]:
    for _, start, end in reversed(amount_spans(sentence)):
        sentence = f"{sentence[:start]} {sentence[end:]}"
    return re.findall(r"[^\W\d]+", sentence.lower())


def _stated(text: str) -> list[str]:
    return [each for each in sentences_of(text) if "?" not in each]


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
    """The act of a message. `standing` is the listener's offer; `near` and `direction` are as for `offer_in`."""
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
