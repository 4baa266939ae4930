"""Reads a run's stored episodes as a corpus of dialogues."""

import json
from pathlib import Path
from typing import Any

from negotiation.core.dialogue import Message
from negotiation.tasks.corpora.entries import FileEntry, Unreadable
from negotiation.tasks.corpora.records import Corpus, CorpusBuilder, TrueOutcome
from negotiation.tasks.corpora.vocabulary import Vocabulary

KEYS = frozenset({"agent", "index", "scenario_id", "listing", "facts", "opening", "transcript"})


def files_in(folder: Path) -> list[Path]:
    """Lists the episode files of a run folder, of its episodes/, or of one agent's folder in that."""
    inner = folder / "episodes" if (folder / "run.json").is_file() else folder
    holds_episodes = "episodes" in (inner.resolve().name, inner.resolve().parent.name)
    return sorted(inner.rglob("part-*.parquet")) if holds_episodes else []


def read(entries: list[FileEntry], corpus: CorpusBuilder, path: Path) -> Corpus:
    task, roles = _seats(path, corpus.vocabulary)
    try:
        for row in sorted((entry.fields for entry in entries), key=lambda row: (row["agent"], row["index"])):
            _add(row, roles, corpus)
        return corpus.build("episodes", task)
    except (ValueError, TypeError, KeyError) as error:
        raise Unreadable(f"it has the columns of episodes, and other content ({error!r:.80})") from error


def _seats(path: Path, vocabulary: Vocabulary) -> tuple[str | None, list[str]]:
    """Finds the task and both roles, the agent's first, since a transcript does not name its speakers."""
    for folder in (path.resolve(), *path.resolve().parents[:3]):
        if (folder / "run.json").is_file():
            protocol = json.loads((folder / "run.json").read_bytes())["stages"]["eval"]["protocol"]
            named = f"{protocol['agent_role']} or {protocol['counterpart_role']}".split(" or ")
            return protocol["task"], list(dict.fromkeys(named))
    return None, list(vocabulary.roles or ("agent", "counterpart"))


def _add(row: dict[str, Any], roles: list[str], corpus: CorpusBuilder) -> None:
    turns = json.loads(row["transcript"])
    own, other = sorted(roles, key=lambda role: role != (row.get("role") or roles[0]))
    said = [Message(each["speaker"], each["text"]) for each in json.loads(row["opening"])]
    for turn in turns:
        said.append(Message(own, turn["text"], turn["strategy"]))
        said += [Message(other, turn["reply"])] if turn["reply"] else []
    # A judge's verdict is no truth to audit a judge by.
    is_exact = row.get("success") is not None and turns and (turns[-1]["verdict"] or {}).get("estimator") == "exact"
    outcome = TrueOutcome(row["success"], row.get("price"), "the acts or rules of its run") if is_exact else None
    corpus.add(f"{row['agent']}-{row['index']}", row["listing"], json.loads(row["facts"]), tuple(said), outcome)
