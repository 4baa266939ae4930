"""PersuasionForGood: the authors' tables of dialogues and of participants, and GDP-Zero's exchanges."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field, RootModel

from negotiation.core.dialogue import Message
from negotiation.tasks.corpora.entries import FileEntry, Unreadable
from negotiation.tasks.corpora.files import WORKBOOK_SIGNATURE
from negotiation.tasks.corpora.records import Corpus, CorpusBuilder, TrueOutcome
from negotiation.tasks.corpora.tables import FoundTable, column_name, find_table
from negotiation.tasks.corpora.vocabulary import Vocabulary

# The authors' names for the dialogue id and the role, which every one of their tables has.
KEY_COLUMNS = frozenset({"b2", "b4"})
DIALOGUE_COLUMNS, PARTICIPANT_COLUMNS = KEY_COLUMNS | {"turn", "unit"}, KEY_COLUMNS | {"b3", "b6"}

_ROLES = ("persuader", "persuadee")
_SPEAKERS = dict(zip((*_ROLES, "0", "1", "er", "ee"), _ROLES * 3, strict=True))
_CAUSE = "It works in many countries to give children food, health care and schooling, and to protect them in crises."
_FACTS = {"charity": "Save the Children", "cause": _CAUSE}
_AGREEMENTS = {"agree-donation", "provide-donation-amount", "confirm-donation"}
_REFUSAL = "disagree-donation"
_ASKING = {"proposition-of-donation", "ask-donation-amount"}
# The published participants' tables are under 1 MB; larger neighbours are not worth opening.
_LARGEST_NEIGHBOUR = 10 * 2**20

_Index = Annotated[int | None, BeforeValidator(lambda cell: cell if cell.isascii() and cell.isdigit() else None)]
# Only whether it is above zero is used, so a comma may be read as either separator.
_Gift = Annotated[
    float | None,
    Field(ge=0, allow_inf_nan=False),
    BeforeValidator(lambda cell: cell.strip("$ ").replace(",", "") or None),
]


class _Row(BaseModel):
    b2: str = Field(min_length=1)
    b4: Annotated[str, AfterValidator(lambda cell: cell.removesuffix(".0"))]


class _Utterance(_Row):
    turn: int
    unit: str
    position: _Index = Field(None, validation_alias=AliasChoices("", "unnamed:_0"))
    er_label_1: str = ""
    ee_label_1: str = ""


class _Participant(_Row):
    b6: _Gift


class _Exchange(BaseModel):
    er: list[str]
    ee: list[str]


class _Exchanges(BaseModel):
    dialog: list[_Exchange]
    label: list[_Exchange]


def read_table(entries: list[FileEntry], corpus: CorpusBuilder, beside: Path) -> Corpus:
    """Reads a table of dialogues. Each row is a message: a sentence if the table is labelled, or else a turn."""
    dialogues: dict[str, list[tuple[_Utterance, Message]]] = defaultdict(list)
    lines: dict[str, int] = {}
    for entry in map(_as_cells, entries):
        row = entry.parse(_Utterance)
        role = corpus.speaker(row.b4, entry.line, _SPEAKERS)
        label = _label(row.er_label_1 if role == "persuader" else row.ee_label_1, corpus)
        dialogues[row.b2].append((row, Message(role, row.unit, label)))
        lines.setdefault(row.b2, entry.line)
    labelled = bool(_as_cells(entries[0]).fields.keys() & {"er_label_1", "ee_label_1"})
    donated = {} if labelled else _donations_in(beside, corpus.vocabulary)
    for name, rows in dialogues.items():
        indexed = all(row.position is not None for row, _ in rows)
        rows.sort(key=lambda pair: (pair[0].turn, pair[0].position if indexed else pair[1].speaker == "persuadee"))
        messages = corpus.spoken(message for _, message in rows)
        corpus.add(name, None, _FACTS, messages, _agreement(messages) if labelled else donated.get(name), lines[name])
    layout = "persuasion-for-good-labelled" if labelled else "persuasion-for-good-unlabelled"
    return corpus.build(layout, "donation")


def read_participants(entries: list[FileEntry], corpus: CorpusBuilder) -> Corpus:
    list(_gifts(entries, corpus.vocabulary))
    return corpus.build("persuasion-for-good-participants", "donation")


def read_exchanges(entries: list[FileEntry], corpus: CorpusBuilder) -> Corpus:
    seen = set[str]()
    for entry in entries:
        for name, exchanges in entry.parse(RootModel[dict[str, _Exchanges]]).root.items():
            if name in seen:
                raise Unreadable(f"dialogue {name} occurs twice", entry.line)
            seen.add(name)
            try:
                sentences = list(_sentences(exchanges))
            except ValueError:
                raise Unreadable(f"dialogue {name} does not have one label for each sentence", entry.line) from None
            said = corpus.spoken(Message(role, text.strip(), _label(act, corpus)) for role, text, act in sentences)
            corpus.add(name, None, _FACTS, said, _agreement(said), entry.line)
    return corpus.build("persuasion-for-good-exchanges", "donation")


def _label(written: str, corpus: CorpusBuilder) -> str | None:
    """Reads a label. Asking for the gift, which is none of the authors' ten strategies, becomes the task's `ask`."""
    label = corpus.label(written)
    return "ask" if label in _ASKING and "ask" in corpus.vocabulary.strategies else label


def _as_cells(entry: FileEntry) -> FileEntry:
    """The row as the published CSV holds it, whichever format this copy is in."""
    cells = {column_name(key): "" if cell is None else str(cell).strip() for key, cell in entry.fields.items()}
    return FileEntry(entry.line, cells)


def _sentences(exchanges: _Exchanges) -> Iterator[tuple[str, str, str]]:
    for texts, labels in zip(exchanges.dialog, exchanges.label, strict=True):
        for role, sentences, acts in zip(_ROLES, (texts.er, texts.ee), (labels.er, labels.ee), strict=True):
            for sentence, act in zip(sentences, acts, strict=True):
                yield role, sentence, act


def _agreement(messages: tuple[Message, ...]) -> TrueOutcome | None:
    """Whether the persuadee's last labelled decision is to give. Naming an amount is agreeing."""
    acts = [message.strategy for message in messages if message.speaker == "persuadee" and message.strategy]
    if not acts:
        return None
    decisions = [act for act in acts if act in _AGREEMENTS or act == _REFUSAL]
    return TrueOutcome(bool(decisions) and decisions[-1] != _REFUSAL, None, "the persuadee's labels in the chat")


def _gifts(entries: Iterable[FileEntry], vocabulary: Vocabulary) -> Iterator[tuple[str, bool]]:
    speaker = CorpusBuilder(vocabulary).speaker
    for entry in entries:
        person = _as_cells(entry).parse(_Participant)
        if speaker(person.b4, entry.line, _SPEAKERS) == "persuadee" and person.b6 is not None:
            yield person.b2, person.b6 > 0


def _donations_in(folder: Path, vocabulary: Vocabulary) -> dict[str, TrueOutcome]:
    """Whether each persuadee really gave, by the participants' tables in a folder. Disputed ones are left out."""
    gave: dict[str, set[bool]] = defaultdict(set)
    for path, table in _participant_tables(folder):
        try:
            for name, gift in _gifts(table.rows, vocabulary):
                gave[name].add(gift)
        except Unreadable as fault:
            raise Unreadable(f"in the participants' table {path}, line {fault.line}: {fault}") from None
    return {
        name: TrueOutcome(answers.pop(), None, "the donation really made")
        for name, answers in gave.items()
        if len(answers) == 1
    }


def _participant_tables(folder: Path) -> Iterator[tuple[Path, FoundTable]]:
    for path in sorted(folder.iterdir()):
        try:
            if not path.is_file() or path.stat().st_size > _LARGEST_NEIGHBOUR:
                continue
            with path.open("rb") as file:
                start = file.read(4096)
                if not start.startswith(WORKBOOK_SIGNATURE) and b"b6" not in start.lower():
                    continue
                table = find_table(start + file.read(), KEY_COLUMNS)
        except (OSError, Unreadable):
            # The folder may hold anything; an unrelated file is no fault of the one that was asked for.
            continue
        if table and table.columns >= PARTICIPANT_COLUMNS:
            yield path, table
