"""What code says for a served agent, and where that leaves the conversation.

A reading of prose can be wrong, so it never closes or ends a negotiation: code asks for a confirmation first. The
question is an *aside*, and so is the message that led to it. Neither reaches the agent or counts as a turn.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal

from negotiation.agents.acts.writer import told
from negotiation.core.dialogue import TALK, Act, Dialogue, Message, Scenario, Terms
from negotiation.core.protocols import Move
from negotiation.language.sentences import locale_of, plainly_spaced, shipped_notices
from negotiation.serving.conduct.signs import plain
from negotiation.tasks import Task

Question = Literal["accept", "leave", "offer"]
"""What is to be confirmed: a yes to the agent's offer, leaving, or an offer that was read and is offered back."""
Status = Literal["open", "pending", "agreed", "declined", "left", "expired", "pledged", "stopped"]


@dataclass(frozen=True)
class Standing:
    """Where a conversation stands. `written` are the terms as people read them, and `flag` calls for an operator."""

    status: Status = "open"
    terms: Terms | None = None
    written: str = ""
    flag: Literal["crisis", "child"] | None = None


@dataclass(frozen=True)
class Answer:
    """A served turn's result. In a task with a deal, `heard` is the last message with its act, and `asks` is what the
    answer wants confirmed. An `aside` is code's answer and no turn."""

    move: Move
    standing: Standing
    heard: Message | None = None
    asks: Question | None = None
    aside: bool = False

    @property
    def reading(self) -> Act | None:
        return self.heard.act if self.heard and self.heard.act and self.heard.act.read else None

    @property
    def heard_counts(self) -> bool:
        """Whether the last message reaches the table. Before an aside, only a withdrawal does."""
        return not self.aside or bool(self.reading and self.reading.withdraws)


@dataclass(frozen=True)
class Notices:
    """The notices in a scenario's language. `help_text` is the operator's, and plain text."""

    task: Task
    scenario: Scenario
    help_text: str | None = None
    _said: dict[tuple[str, str], str] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def templates(self) -> dict[str, str]:
        task, shipped = self.task, shipped_notices()
        locale = locale_of(task.deal.language_of(self.scenario)) if task.has_a_deal else None
        return shipped["en"] | shipped.get(locale.language if locale else "en", {}) | task.spec.serving.notices

    def say(self, name: str, terms: str = "") -> str:
        if name == "help" and self.help_text:
            return self.help_text
        if (name, terms) not in self._said:
            self._said[name, terms] = self.filled(self.templates[name], terms)
        return self._said[name, terms]

    def filled(self, template: str, terms: str = "") -> str:
        tellable = told(self.task, Dialogue(self.scenario)).scenario
        return self.task.fill(template, tellable, self.task.agent, terms=terms)

    def is_in(self, name: str, text: str) -> bool:
        return plainly_spaced(self.say(name)) in plainly_spaced(text)

    def introduced(self, text: str, approval: bool = False) -> str:
        return " ".join([self.say("ai"), *[self.say("needs_approval")] * approval, text]).strip()

    def unintroduced(self, message: Message) -> Message:
        """The message as the agent wrote it. It was not trained with code's notices, and a model would copy them."""
        if message.speaker != self.task.agent:
            return message
        text = message.text
        # Without a deal the help text is a whole message, by which a stopped conversation is known.
        for name in ("ai", "needs_approval", *["help"] * self.task.has_a_deal):
            text = text.removeprefix(self.say(name)).lstrip()
        return message if text == message.text else replace(message, text=text)


Aside = Literal["ask_accept", "ask_leave", "unconfirmed", "misread", "unread", "after_help"]
"""The notices with which code answers in the agent's place."""

MISREAD = Act("talk", read=True, withdraws=True)
QUESTIONS: dict[Aside | None, Question] = {"ask_accept": "accept", "ask_leave": "leave"}
_KNOWN_BY_THEIR_WORDS: tuple[Aside, ...] = ("ask_leave", "unconfirmed", "misread", "unread", "after_help")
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
    if aside == "unread" and offer:
        how = [f'"{deal.sentence(Act("offer", offer), None, scenario)}"']
    return " ".join([said, *how, deal.sentence(TALK, restated, scenario)])


def offered_back(terms: Terms, notices: Notices) -> str:
    """The text with which terms that were only read are agreed to, and put to the other side."""
    sentence = notices.task.deal.sentence(Act("offer", terms), None, notices.scenario)
    return f"{notices.say('ask_offer')} {notices.say('how_to_confirm')} {sentence}"


def without_asides(said: Sequence[Message], notices: Notices) -> tuple[list[Message], Question | None]:
    """The turns of a history that a caller has sent, and the question that its last message answers."""
    turns: list[Message] = []
    for message in said:
        if (aside := _aside_in(message, notices)) is None:
            turns.append(message)
            continue
        answered = [turns.pop()] if turns and turns[-1].speaker != notices.task.agent else []
        # A run of bare messages was read as one.
        while answered and turns and turns[-1].speaker == answered[0].speaker and not turns[-1].act:
            turns.pop()
        turns += [replace(each, act=MISREAD) for each in answered if aside == "misread"]
    if len(said) < 2 or (asked := said[-2]).speaker != notices.task.agent:
        return turns, None
    return turns, "offer" if notices.is_in("ask_offer", asked.text) else QUESTIONS.get(_aside_in(asked, notices))


def speaks_as_code(words: str, notices: Notices) -> bool:
    """Whether a writer's words hold a notice by which code's questions and asides are known."""
    return any(notices.is_in(each, words) for each in (*_KNOWN_BY_THEIR_WORDS, "ask_offer", "how_to_confirm"))


def _aside_in(message: Message, notices: Notices) -> Aside | None:
    is_the_agents_talk = message.speaker == notices.task.agent and (message.act or TALK).kind == "talk"
    if not is_the_agents_talk or notices.is_in("ask_offer", message.text):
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
