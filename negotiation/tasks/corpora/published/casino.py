"""CaSiNo: two campers share out food, water and firewood."""

from collections import Counter
from difflib import SequenceMatcher
from typing import Literal

from pydantic import BaseModel, Field

from negotiation.core.dialogue import Fact, Message
from negotiation.core.seeds import digest
from negotiation.tasks.corpora.entries import FileEntry, Unreadable
from negotiation.tasks.corpora.records import Corpus, CorpusBuilder, TrueOutcome

_SPEAKERS = {"camper": "camper", "neighbour": "neighbour", "mturkagent1": "camper", "mturkagent2": "neighbour"}
_POINTS = {"High": 5.0, "Medium": 4.0, "Low": 3.0}
_BUTTONS = ("Submit-Deal", "Accept-Deal", "Reject-Deal", "Walk-Away")
_ENDINGS = {"Accept-Deal": True, "Walk-Away": False}

_Priority = Literal["High", "Medium", "Low"]


class _Camper(BaseModel):
    value2issue: dict[_Priority, Literal["Food", "Water", "Firewood"]]
    value2reason: dict[_Priority, str] = Field(min_length=3)


class _Campers(BaseModel):
    mturk_agent_1: _Camper
    mturk_agent_2: _Camper


class _Log(BaseModel):
    id: str
    text: str


class _Negotiation(BaseModel):
    dialogue_id: int | str | None = None
    chat_logs: list[_Log]
    participant_info: _Campers
    annotations: list[tuple[str, str]] | None = None


def read(entries: list[FileEntry], corpus: CorpusBuilder) -> Corpus:
    for entry in entries:
        dialogue = entry.parse(_Negotiation)
        logs = [log for log in dialogue.chat_logs if log.text not in _BUTTONS]
        labels = _first_labels([log.text for log in logs], dialogue.annotations or [], corpus.skipped)
        said = corpus.spoken(
            Message(corpus.speaker(log.id, entry.line, _SPEAKERS), log.text.strip(), corpus.label(labels.get(index)))
            for index, log in enumerate(logs)
        )
        people = dialogue.participant_info
        facts = _facts("camper", people.mturk_agent_1, entry) | _facts("neighbour", people.mturk_agent_2, entry)
        # Hugging Face's copy has no ids.
        given = dialogue.dialogue_id
        name = digest([log.text for log in logs]) if given is None else f"casino-{given}"
        deal = _ENDINGS.get(dialogue.chat_logs[-1].text) if dialogue.chat_logs else None
        outcome = None if deal is None else TrueOutcome(deal, None, "the deal submitted and accepted")
        corpus.add(name, digest(facts), facts, said, outcome, entry.line)
    return corpus.build("casino", "campsite")


def _first_labels(texts: list[str], annotations: list[tuple[str, str]], skipped: Counter[str]) -> dict[int, str]:
    """Each utterance's first label, by index. Annotations are matched by text, since some dialogues lack one."""
    blocks = SequenceMatcher(None, texts, [text for text, _ in annotations], autojunk=False).get_matching_blocks()
    matched = {block.a + step: annotations[block.b + step][1] for block in blocks for step in range(block.size)}
    if len(matched) < len(annotations):
        skipped["annotation that matches no message"] += len(annotations) - len(matched)
    return {index: labels.strip(", ").partition(",")[0] for index, labels in matched.items()}


def _facts(role: str, person: _Camper, entry: FileEntry) -> dict[str, Fact]:
    if len(set(person.value2issue.values())) < len(_POINTS):
        raise Unreadable(f"the {role} must give each of food, water and firewood a priority", entry.line)
    points = {f"{role}_{issue.lower()}": _POINTS[priority] for priority, issue in person.value2issue.items()}
    priorities: list[_Priority] = ["High", "Medium", "Low"]
    reasons = [f"{person.value2issue[each]}: {' '.join(person.value2reason[each].split())}" for each in priorities]
    return {**dict(sorted(points.items())), f"{role}_reasons": "\n".join(reasons)}
