"""DialoGraph's labels for CraigslistBargain (Joshi et al., 2021): a line for each dialogue, and a token for each turn.
They hold no text and no speakers."""

import re
from pathlib import Path

from negotiation.core.dialogue import Marks, Message
from negotiation.tasks.corpora.entries import Unreadable, faults_in
from negotiation.tasks.corpora.files import decode, read_bytes
from negotiation.tasks.corpora.records import Corpus, Record

LAYOUT = "dialograph-labels"
_BITS = """family third-person-plural friend trade-in first-person-plural-count politeness-greet neg-sentiment
    politeness-gratitude propose hedge-count number-of-diff-dic-pos first-person-singular-count assertive-count
    liwc-informal pos-sentiment personal-concern third-person-singular politeness-please number-of-diff-dic-neg
    factive-count liwc-certainty"""
STRATEGIES = tuple(_BITS.split())
_SETS, _ACTS = "seq_bag_strats", "seq_da_acts"
_START_OF_SETS, _START_OF_ACTS = f"<{'0' * len(STRATEGIES)}1>", "<<start>>"
_SET, _ACT = re.compile(rf"<([01]{{{len(STRATEGIES)}}})0>"), re.compile(r"<<?([a-z-]+)>>?")


def is_one(text: str) -> bool:
    return text.lstrip().startswith((_START_OF_SETS, _START_OF_ACTS))


def read(text: str, path: Path) -> Corpus:
    """Reads one file of a split, and its other file too if that lies beside it under its published name."""
    has_sets = text.lstrip().startswith(_START_OF_SETS)
    beside = path.with_name(path.name.replace(*((_SETS, _ACTS) if has_sets else (_ACTS, _SETS))))
    own = _dialogues(text, has_sets)
    other = [[""] * len(turns) for turns in own]
    if beside != path and beside.is_file():
        with faults_in(beside):
            other = _dialogues(decode(read_bytes(beside)), not has_sets)
        if [*map(len, own)] != [*map(len, other)]:
            raise Unreadable(f"its dialogues or turns are not as many as those of {beside.name}")
    both = zip(own, other, strict=True) if has_sets else zip(other, own, strict=True)
    records = (Record(str(number), None, tuple(map(_message, *each)), None) for number, each in enumerate(both, 1))
    return Corpus(LAYOUT, "bargain", tuple(records), {})


def _dialogues(text: str, has_sets: bool) -> list[list[str]]:
    start, token, dialogues = *((_START_OF_SETS, _SET) if has_sets else (_START_OF_ACTS, _ACT)), []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        first, *turns = line.split()
        if first != start or not all(found := [*map(token.fullmatch, turns)]):
            raise Unreadable(
                f"a line must be {start} and then {'22 bits' if has_sets else 'an act'} in <> for each turn", number
            )
        dialogues.append([each[1] for each in found if each])
    return dialogues


def _message(bits: str, act: str) -> Message:
    strategies = tuple(name for name, bit in zip(STRATEGIES, bits, strict=False) if bit == "1")
    return Message("", "", marks=Marks(strategies, act or None))
