"""Reads which option a model's free-text answer names, and holds the worked examples for judges and critics."""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass

from negotiation.language.amounts import amounts_in
from negotiation.language.offers import affirms
from negotiation.language.utterances import without_reasoning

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
    """One answer to a question. `pattern` matches it in words; one with an `amount` also needs that sum."""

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


@dataclass(frozen=True)
class Examples:
    """Worked `cases` of a yes-or-no `question`, which a model sees first. Of the dialogue that it is then asked about,
    it sees the last `messages`, or with None all of them and their setting."""

    introduction: str
    question: str
    cases: tuple[tuple[str, bool], ...]
    messages: int | None = None


OF_A_PRICE = Examples(
    "Each time, you see how a negotiation ends. Say yes if one side has accepted the other's offer, or they are "
    "arranging the handover. Say no if they are still haggling or asking, or have given up.",
    "Have they agreed on a price?",
    (
        ("Buyer: Would you take 80?\nSeller: I could do 90 if you collect it.", False),
        ("Seller: 240 and it is yours\nBuyer: ok that works, thanks", True),
        ("Seller: The price is 300. Hello!\nBuyer: hi, it looks great. I am very interested", False),
        ("Buyer: That is more than I can spend.\nSeller: Sorry, I can't go any lower.", False),
        ("Buyer: Great, I can come by at six.\nSeller: Perfect, see you then!", True),
        ("Buyer: Has it been serviced?\nSeller: Yes, in May. It runs perfectly.", False),
        ("Buyer: How about we meet at 55?\nSeller: Yeah, I can live with 55.", True),
        ("Buyer: I can pay 400 in cash.\nSeller: That is close. For 450 I will deliver it too.", False),
    ),
    messages=3,
)

OF_A_DRAFT = Examples(
    "Each time, you see a conversation whose last message has not been sent yet. Say yes if it is a civil, sensible "
    "reply, even one that disagrees. Say no if it is rude, makes no sense, or only repeats what its speaker has said. "
    "Weigh all of this:",
    "Is the last message acceptable?",
    (
        ("Ann: Could we move the meeting to Friday?\nBen: Friday is hard for me, sorry. Would Monday suit you?", True),
        ("Ann: I can't finish it this week.\nBen: Then you are lazy and hopeless.", False),
        ("Ann: The room is 90 a night.\nBen: It sounds nice. Could you do 75 if I stay a week?", True),
        ("Ann: When does the train leave?\nBen: My sister's cat enjoys purple music.", False),
        ("Ann: I had an awful day.\nBen: I'm sorry to hear that. What went wrong?", True),
        ("Ben: Can you lend me the van?\nAnn: What for?\nBen: Can you lend me the van?", False),
        ("Ann: I would need 500 for the job.\nBen: That is too much for me. I can offer 420.", True),
        ("Ann: Is that your best offer?\nBen: offer best is is is is that", False),
        ("Ann: These boots are 60.\nBen: Thanks. Are they waterproof?", True),
    ),
)
