"""Preference pairs from another run, or from a user's own file or dataset folder."""

import math
import re
from pathlib import Path
from typing import Any

from negotiation.core.errors import UserError
from negotiation.tasks.corpora.entries import Entry, Unreadable, faults_in
from negotiation.tasks.corpora.files import (
    PARQUET_SIGNATURE,
    decode,
    is_json,
    json_entries,
    parquet_entries,
    read_bytes,
    unwrapped,
)
from negotiation.tasks.corpora.pair_layouts import REPLY_KEYS, pair_of
from negotiation.tasks.corpora.tables import WORKBOOK_SIGNATURE, find_table

_DATA_SUFFIXES = {".parquet", ".jsonl", ".json", ".csv", ".tsv", ".xlsx"}
# What Hugging Face and LLaMA-Factory keep beside a dataset's rows.
_DESCRIPTIONS = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
# How a file's or folder's name tells its split, to Hugging Face's `datasets` and to people.
_SPLIT = r"(?<![a-z])(?:{})(?:s|set|data|pairs|split)?(?![a-z])"
_HELD_OUT = re.compile(_SPLIT.format(r"test(?:ing)?|eval(?:uation)?|val(?:id(?:ation)?)?|dev|h[oe]ld[-_ ]?out"))
_TRAINING = re.compile(_SPLIT.format("train(?:ing)?"))


def read_pairs(source: str) -> list[dict[str, Any]]:
    """Rows of `prompt`, `chosen` and `rejected`, each a list of chat messages. Rows that were mined also have the `gap`
    between the two replies' values."""
    path = Path(source).expanduser()
    if (path / "run.json").is_file():
        path = path / "pairs"
    if not path.exists():
        raise UserError(f"data.pairs: there is no {path}.")
    pairs: list[dict[str, Any]] = []
    for file in _training_files(path) if path.is_dir() else [path]:
        with faults_in(file):
            pairs += [pair_of(entry) | _gap(entry) for entry in _entries(read_bytes(file))]
    if not pairs:
        raise UserError(f"{path} holds no pairs.")
    return pairs


def _gap(entry: Entry) -> dict[str, float]:
    try:
        gap = float(entry.fields["chosen_q"]) - float(entry.fields["rejected_q"])
    except (KeyError, TypeError, ValueError):
        return {}
    return {"gap": gap} if 0 < gap < math.inf else {}


def _training_files(folder: Path) -> list[Path]:
    names = [
        name
        for name in sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
        # A shard that is still being written starts with a dot, and a workbook's lock file with a tilde.
        if name.suffix.lower() in _DATA_SUFFIXES
        and name.name not in _DESCRIPTIONS
        and not any(part.startswith((".", "_", "~")) for part in name.parts)
    ]
    free = [name for name in names if not _HELD_OUT.search(str(name).lower())]
    if names and not free:
        raise UserError(f"{folder} holds only test or validation files. To train on one, name it: {folder / names[0]}")
    training = [name for name in free if _TRAINING.search(str(name).lower())] or free
    # Beside Parquet shards, other files are notes or copies of the same rows.
    return [folder / name for name in [name for name in training if name.suffix == ".parquet"] or training]


def _entries(content: bytes) -> list[Entry]:
    if content.startswith(PARQUET_SIGNATURE):
        return parquet_entries(content)
    if not content.startswith(WORKBOOK_SIGNATURE):
        text = decode(content)
        if is_json(text) or not text.strip():
            return unwrapped(json_entries(text))
    for columns in REPLY_KEYS:
        if table := find_table(content, frozenset(columns)):
            return list(table.rows)
    raise Unreadable("not JSON, JSON Lines, Parquet, or a table with the columns prompt, chosen and rejected")
