"""ESConv: the authors' single array, and the split files of Hugging Face and PPDPP."""

from collections import Counter
from typing import Literal

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from negotiation.corpora.files import Entry
from negotiation.corpora.records import Corpus, Record, UniqueIds, listing_of, spoken
from negotiation.dialogue import Message, Scenario
from negotiation.seeds import digest

_ROLES = {"sys": "supporter", "usr": "seeker"}
# The publisher's documentation spells two labels otherwise than its files.
_SPELLINGS = {"questions": "question", "other": "others"}


class _Turn(BaseModel):
    speaker: Literal["sys", "usr", "supporter", "seeker"]
    text: str = Field(validation_alias=AliasChoices("text", "content"))
    strategy: str | None = Field(None, validation_alias=AliasChoices("strategy", AliasPath("annotation", "strategy")))


class _Conversation(BaseModel):
    situation: str
    emotion_type: str | None = None
    problem_type: str | None = None
    dialog: list[_Turn]


def read(entries: list[Entry]) -> Corpus:
    ids, skipped, records = UniqueIds(), Counter[str](), []
    layout = "esconv-lines"
    for entry in entries:
        conversation = entry.parse(_Conversation)
        if any(turn.speaker not in _ROLES for turn in conversation.dialog):
            layout = "esconv-original"
        messages = spoken([_message(turn) for turn in conversation.dialog], skipped)
        listing = listing_of(conversation.situation)
        name = ids.claim(digest(listing, [message.text for message in messages]))
        written = {
            "situation": conversation.situation,
            "emotion": conversation.emotion_type,
            "problem": conversation.problem_type,
        }
        facts = {key: text.strip() for key, text in written.items() if text and text.strip()}
        if "situation" not in facts:
            skipped["scenario without a situation"] += 1
        records.append(Record(name, Scenario(name, listing, facts) if "situation" in facts else None, messages, None))
    return Corpus(layout, "support", tuple(records), dict(skipped))


def _message(turn: _Turn) -> Message:
    label = "-".join((turn.strategy or "").lower().split())
    return Message(_ROLES.get(turn.speaker, turn.speaker), turn.text.strip(), _SPELLINGS.get(label, label) or None)
