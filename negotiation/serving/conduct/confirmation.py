"""Confirmation: a reading of prose can be wrong, so it never closes or ends a negotiation. Code asks first.

The question is an *aside*, and so is the message that led to it. Neither reaches the agent or counts as a turn.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from negotiation.core.dialogue import TALK, Act, Message, Terms
from negotiation.language.sentences import shipped_notices
from negotiation.serving.conduct.notices import Notices
from negotiation.serving.conduct.signs import plain

Question = Literal["accept", "leave", "offer"]
"""What is to be confirmed: a yes to the agent's offer, leaving, or an offer that was read and is offered back."""
Aside = Literal["ask_accept", "ask_leave", "unconfirmed", "misread", "after_help"]
"""The notices with which code answers in the agent's place."""

MISREAD = Act("talk", read=True, withdraws=True)
QUESTIONS: dict[Aside | None, Question] = {"ask_accept": "accept", "ask_leave": "leave"}
_KNOWN_BY_THEIR_WORDS: tuple[Aside, ...] = ("ask_leave", "unconfirmed", "misread", "after_help")
# Not the question mark, the ellipsis, or the sign of a quotation: "ok?", "ok..." and "> ok" are no plain yes.
_PUNCTUATION = re.compile(r'(?<!\.)\.(?!\.)|[\s,!¡"“”„«»。、]')
_LONGEST_PLAIN_ANSWER = 60


def is_a_plain_yes(text: str, notices: Notices, question: Question = "accept") -> bool:
    """Whether the whole text is a yes. "Deal" or "ok" is one to an offer, and not to leaving."""
    return _consists_of(text, notices, ("yes_words",) if question == "leave" else ("yes_words", "assent_words"))


def answer_to(question: Question | None, text: str, offer: Terms | None, notices: Notices) -> Act | None:
    """The act that a plain yes or no to code's question makes. `offer` is the agent's standing one."""
    if question and is_a_plain_yes(text, notices, question):
        if question == "leave":
            return Act("leave", read=True)
        return Act("accept", offer, read=True) if offer else None
    if question and _consists_of(text, notices, ("no_words",)):
        return MISREAD if question == "offer" else Act("talk", read=True)
    return None


def worded(aside: Aside, offer: Terms | None, notices: Notices) -> str:
    """The text of an aside. Like every message, it ends with the sentence that states its act."""
    deal, scenario = notices.task.deal, notices.scenario
    said = notices.say(aside, deal.phrase(offer, scenario) if offer else "")
    # The first has just named the terms, and the second is no moment to press them.
    restated = None if aside in ("ask_accept", "after_help") else offer
    how = [notices.say("how_to_confirm")] * (aside in QUESTIONS)
    return " ".join([said, *how, deal.sentence(TALK, restated, scenario)])


def offered_back(terms: Terms, notices: Notices) -> str:
    """The text with which terms that were only read are agreed to, and put to the other side."""
    sentence = notices.task.deal.sentence(Act("offer", terms), None, notices.scenario)
    return f"{notices.say('ask_offer')} {notices.say('how_to_confirm')} {sentence}"


def without_asides(said: Sequence[Message], notices: Notices) -> tuple[list[Message], Question | None]:
    """The turns of a history that a caller has sent, and the question that its last message answers."""
    turns: list[Message] = []
    question: Question | None = None
    for message in said:
        if message.speaker != notices.task.agent:
            turns.append(message)
        elif (aside := _aside_in(message, notices)) is None:
            question = "offer" if notices.is_in("ask_offer", message.text) else None
            turns.append(message)
        else:
            question = QUESTIONS.get(aside)
            answered = [turns.pop()] if turns and turns[-1].speaker != notices.task.agent else []
            # A run of bare messages was read as one.
            while answered and turns and turns[-1].speaker == answered[0].speaker and not turns[-1].act:
                turns.pop()
            turns += [replace(each, act=MISREAD) for each in answered if aside == "misread"]
    is_answered_once = len(said) > 1 and said[-2].speaker == notices.task.agent
    return turns, question if is_answered_once else None


def speaks_as_code(words: str, notices: Notices) -> bool:
    """Whether a writer's words hold a notice by which code's questions and asides are known."""
    return any(notices.is_in(each, words) for each in (*_KNOWN_BY_THEIR_WORDS, "ask_offer", "how_to_confirm"))


def _aside_in(message: Message, notices: Notices) -> Aside | None:
    if (message.act and message.act.kind != "talk") or notices.is_in("ask_offer", message.text):
        return None
    found = next((each for each in _KNOWN_BY_THEIR_WORDS if notices.is_in(each, message.text)), None)
    return found or ("ask_accept" if notices.is_in("how_to_confirm", message.text) else None)


def _consists_of(text: str, notices: Notices, lists: Sequence[str]) -> bool:
    """Whether the text is some of the listed words, with nothing beside them but courtesies."""

    def listed(names: Sequence[str]) -> str:
        return ",".join(each[name] for each in (shipped_notices()["en"], notices.templates) for name in names)

    pattern = _sequence_of(listed(lists), listed(["courtesy_words"]))
    return len(text) <= _LONGEST_PLAIN_ANSWER and bool(pattern.fullmatch(_PUNCTUATION.sub("", plain(text))))


@lru_cache(maxsize=64)
def _sequence_of(words: str, courtesies: str) -> re.Pattern[str]:
    word, courtesy = (
        "|".join({re.escape(_PUNCTUATION.sub("", each)) for each in plain(listed).split(",")} - {""})
        for listed in (words, courtesies)
    )
    return re.compile(f"(?:{courtesy})*(?:{word})(?:{word}|{courtesy})*")
