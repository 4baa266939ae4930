"""ESConv: the authors' arrays, and the split files of Hugging Face and PPDPP."""

from pydantic import BaseModel

from negotiation.core.dialogue import Marks, Message
from negotiation.core.seeds import digest
from negotiation.tasks.corpora.entries import DialogTurn, FileEntry
from negotiation.tasks.corpora.records import Corpus, CorpusBuilder, listing_of
from negotiation.tasks.corpora.vocabulary import folded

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


def read(entries: list[FileEntry], corpus: CorpusBuilder) -> Corpus:
    layout = "esconv-lines"
    for entry in entries:
        conversation = entry.parse(_Conversation)
        if any(turn.speaker not in ("sys", "usr") for turn in conversation.dialog):
            layout = "esconv-original"
        messages = corpus.spoken(
            Message(
                corpus.speaker(turn.speaker, entry.line, SPEAKERS),
                (turn.text or "").strip(),
                corpus.label(turn.strategy, _STRATEGIES),
                marks=_marks(turn),
            )
            for turn in conversation.dialog
        )
        listing = listing_of(conversation.situation)
        name = digest(listing, [message.text for message in messages])
        written = {
            "situation": conversation.situation,
            "emotion": conversation.emotion_type,
            "problem": conversation.problem_type,
        }
        facts = {key: text.strip() for key, text in written.items() if text and text.strip()}
        if "situation" not in facts:
            corpus.skipped["scenario without a situation"] += 1
        corpus.add(name, listing, facts if "situation" in facts else None, messages, line=entry.line)
    return corpus.build(layout, "support")


def _marks(turn: DialogTurn) -> Marks | None:
    rating = str(turn.feedback).removesuffix(".0")
    return Marks(feedback=float(rating)) if rating in ("1", "2", "3", "4", "5") else None
