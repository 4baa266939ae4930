"""ESConv: the authors' arrays, and the split files of Hugging Face and PPDPP."""

from collections import Counter

from pydantic import BaseModel

from negotiation.core.dialogue import Marks, Message, Scenario
from negotiation.core.seeds import digest
from negotiation.tasks.corpora.entries import DialogTurn, Entry
from negotiation.tasks.corpora.records import Corpus, Record, UniqueIds, listing_of, spoken
from negotiation.tasks.corpora.vocabulary import Vocabulary, folded

SPEAKERS = {
    **dict.fromkeys(("supporter", "sys", "listener", "helper", "system", "assistant"), "supporter"),
    **dict.fromkeys(("seeker", "usr", "speaker", "helpseeker", "user"), "seeker"),
}
_OTHER_SPELLINGS = {
    "question": ("questions",),
    "restatement-or-paraphrasing": ("restatement", "paraphrasing"),
    "reflection-of-feelings": ("reflection of feeling",),
    "self-disclosure": (),
    "affirmation-and-reassurance": ("affirmation & reassurance", "approval and reassurance"),
    "providing-suggestions": ("providing suggestion", "suggestions"),
    "information": ("providing information",),
    "others": ("other",),
}
_STRATEGIES = {folded(each): name for name, spellings in _OTHER_SPELLINGS.items() for each in (name, *spellings)}


class _Conversation(BaseModel):
    situation: str | None
    emotion_type: str | None = None
    problem_type: str | None = None
    dialog: list[DialogTurn]


def read(entries: list[Entry], vocabulary: Vocabulary) -> Corpus:
    ids, skipped, records = UniqueIds(), Counter[str](), []
    layout = "esconv-lines"
    for entry in entries:
        conversation = entry.parse(_Conversation)
        if any(turn.speaker not in ("sys", "usr") for turn in conversation.dialog):
            layout = "esconv-original"
        said = [
            Message(
                vocabulary.speaker(turn.speaker, entry.line, skipped, SPEAKERS),
                (turn.text or "").strip(),
                vocabulary.label(turn.strategy, skipped, _STRATEGIES),
                marks=_marks(turn),
            )
            for turn in conversation.dialog
        ]
        messages = spoken(said, skipped)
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
        scenario = Scenario(name, listing, facts) if "situation" in facts else None
        records.append(Record(name, scenario, messages, None, entry.line))
    return Corpus(layout, "support", tuple(records), dict(skipped))


def _marks(turn: DialogTurn) -> Marks | None:
    rating = str(turn.feedback).removesuffix(".0")
    return Marks(feedback=float(rating)) if rating in ("1", "2", "3", "4", "5") else None
