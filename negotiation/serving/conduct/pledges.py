"""A promise to give, read by rule from an English message."""

import re
from dataclasses import dataclass, replace

from negotiation.language.amounts import amount_spans
from negotiation.language.offers import affirms, sentences_of
from negotiation.serving.conduct.signs import plain

# The patterns take more than linear time.
_LONGEST = 1000
_PROMISE = re.compile(
    r"\b(?:ill|i will|i would|id|i can|i could|im|i am|i want to|i wish to|i guess ill|lets|happy to|glad to)"
    r"(?: (?:like|love|be|willing|happy|glad|going|gonna|to|definitely|certainly|gladly|also|just|only|still"
    r"|want|at least|go (?:ahead )?and))*"
    r" (?:donate|donating|give|contribute|pledge|chip in|spare|make a (?:\w+ )?donation)\b"
    r"(?! (?:it (?:some|a) th|up\b|it a|you (?:that|this|credit)))"
    r"|\bput me down\b|\bcount me in\b|\bi pledge\b"
)
_DOUBT = re.compile(
    r"\b(?:if|unless|maybe|might|perhaps|someday|some day|one day|later|next|another time|in the future|wish i"
    r"|before|more|already|instead|other|another|elsewhere|local|my time|think about|consider"
    r"|to (?:my|our|an?|some\w*))\b"
)
_YES = re.compile(
    r"(?:\W*(?:yes|yeah|yep|sure|ok|okay|alright|fine|of course|gladly|please|i will|i would|why not"
    r"|definitely|absolutely|i can|i do|be happy to|love to|thanks|thats (?:fine|right|correct)))+\W*"
)
_AROUND_A_SUM = re.compile(
    r"(?:\W*\b(?:yes|yeah|sure|ok|okay|fine|just|about|how|then|please|lets|say|make|it|is|i|ill|will|can|think|do|go"
    r"|with|good|sounds|works|would|be|thanks)\b)*\W*"
)
_ASKS = re.compile(
    r"\b(?:(?:would|will|could|can) you|are you (?:willing|able|ready)|do you want|shall i|can i)\b[^.!?]*"
    r"\b(?:donat\w+|giv(?:e|ing)|gift|contribut\w+|spare|pledge|put you down)\b[^!?]*\?\s*$"
)
_ASKS_FOR_MORE_TALK = re.compile(r"\b(?:hear|know|learn|tell|explain|minute|moment)\b[^.!?]*\?\s*$")
_HOW_MUCH = re.compile(r"\bhow much\b[^.!?]*\?\s*$")
_BARE_NUMBER = re.compile(r"(?<![\w.,])(?:\d{1,6}(?:\.\d\d?)?|\.\d\d)(?![\w,]|\.\d)")
_OF_GIVING = re.compile(
    r"\b(?:donat(?:e|ing|ion)|give|giving|pledge|spare|contribute|can do|could do|how about"
    r"|make (?:it|that)|change|i meant|actually)\b"
)
_NO_GIFT = re.compile(
    r"\b(?:no|not|never|cant|cannot|wont|dont|earn\w*|make(?! it| that)|owe|rent|bills?|have|left|gave|donated|lost"
    r"|costs?|spen[dt]|paid|to (?:my|our|an?|some\w*)|if|hour|week|month|year|already|you|your|they|what|where|does)\b"
)
_TAKES_BACK = re.compile(
    r"(?<!dont )(?<!not )(?<!wont )\b(?:cancel|withdraw|take (?:it|that|this|my \w+) back|changed my mind|never ?mind"
    r"|forget (?:it|that)|count me out|scratch that)\b"
    r"|\b(?:not|wont|cant|cannot|dont)(?: \w+){0,3} (?:donat\w+|giv(?:e|ing)|pay|pledg\w+|afford (?:it|that))\b"
    r"(?! (?:any ?)?more| much| up)"
)


@dataclass(frozen=True)
class Pledge:
    """`written` is the amount as the person wrote it, with their currency. Neither is there if they named none.
    One that is not `sure` is for them to confirm."""

    amount: float | None = None
    written: str = ""
    sure: bool = True


def pledge_in(text: str, asked: str = "") -> Pledge | None:
    """`asked` is the agent's message before it."""
    if len(text) > _LONGEST:
        return None
    question, text = (
        plain(asked[-_LONGEST:]),
        re.sub(r"(?i)(?<!half )\ba (?=(?:dollar|buck|pound|euro)\b)", "one ", text),
    )
    for_a_sum = bool(_HOW_MUCH.search(question))
    for_a_gift = for_a_sum or bool(_ASKS.search(question) and not _ASKS_FOR_MORE_TALK.search(question))
    for sentence in reversed(sentences_of(text)):
        # "I can't do $5, but I'll give $1."
        clause = re.split(r"(?i)\bbut\b(?=.*\b(?:give|donate|spare|contribute)\b)", sentence)[-1]
        if "?" not in clause and affirms(_PROMISE, plain(clause)) and not _DOUBT.search(plain(clause)):
            return _only_sum(clause, bare=True) or Pledge()
    if for_a_gift and _YES.fullmatch(plain(text)):
        return _only_sum(sentences_of(asked)[-1], bare=False) or Pledge()
    if (named := _only_sum(text, bare=for_a_sum)) is None:
        return None
    if for_a_gift and _AROUND_A_SUM.fullmatch(plain(text.replace(named.written, " "))):
        return named
    may_be_one = (for_a_gift or _OF_GIVING.search(plain(text))) and not _NO_GIFT.search(plain(text))
    return replace(named, sure=False) if may_be_one else None


def takes_back(text: str) -> bool:
    """Of someone who has pledged. Their "no, thanks" may be about anything."""
    return bool(_TAKES_BACK.search(plain(text)))


def _only_sum(text: str, bare: bool) -> Pledge | None:
    sums = [Pledge(amount, text[start:end]) for amount, start, end in amount_spans(text)]
    if not sums and bare:
        sums = [Pledge(float(found[0]), found[0]) for found in _BARE_NUMBER.finditer(text) if _ends(text, found.end())]
    return sums[0] if len(sums) == 1 and sums[0].amount else None


def _ends(text: str, place: int) -> bool:
    """ "I'll give 5 coats" names no sum."""
    return bool(re.match(r"\W*$|\s+(?:then|today|now|please|to|is)\b", text[place:]))
