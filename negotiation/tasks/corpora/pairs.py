"""Preference pairs from another run, or from a user's own file or dataset folder."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from negotiation.core.errors import UserError
from negotiation.tasks.corpora import limits
from negotiation.tasks.corpora.entries import FileEntry, Unreadable, faults_in
from negotiation.tasks.corpora.files import objects_in, read_bytes, text_of
from negotiation.tasks.corpora.tables import find_table
from negotiation.tasks.corpora.vocabulary import folded

_Chat = list[dict[str, str]]

_DATA_SUFFIXES = {".parquet", ".jsonl", ".json", ".csv", ".tsv", ".xlsx"}
# What Hugging Face and LLaMA-Factory keep beside a dataset's rows.
_DESCRIPTIONS = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
# How a file's or folder's name tells its split, to Hugging Face's `datasets` and to people.
_SPLIT = r"(?<![a-z])(?:{})(?:s|set|data|pairs|split)?(?![a-z])"
_HELD_OUT = re.compile(_SPLIT.format(r"test(?:ing)?|eval(?:uation)?|val(?:id(?:ation)?)?|dev|h[oe]ld[-_ ]?out"))
_TRAINING = re.compile(_SPLIT.format("train(?:ing)?"))
_REPLY_KEYS = (("chosen", "rejected"), ("preferred_output", "non_preferred_output"))
_PROMPT_KEYS = ("prompt", "conversations", "messages", "instruction", "question", "input")
_NOT_TEXT = ("tools", "image", "images", "videos", "audios")
_OTHER_ROLE_NAMES = {"developer": "system", "human": "user", "gpt": "assistant"}
_TRANSCRIPT_TURN = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant):")


def read_pairs(source: str) -> list[dict[str, Any]]:
    """Reads rows of `prompt`, `chosen` and `rejected`, each a list of chat messages. Rows that were mined also have the
    `gap` between the two replies' values."""
    path = Path(source).expanduser()
    if (path / "run.json").is_file():
        path = path / "pairs"
    if not path.exists():
        raise UserError(f"data.pairs: there is no {path}.")
    pairs: list[dict[str, Any]] = []
    for file in _training_files(path) if path.is_dir() else [path]:
        with faults_in(file):
            pairs += [_pair_of(entry) | _gap(entry) for entry in _entries(read_bytes(file))]
    if not pairs:
        raise UserError(f"{path} holds no pairs.")
    return pairs


def _gap(entry: FileEntry) -> dict[str, float]:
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


def _entries(content: bytes) -> list[FileEntry]:
    if (objects := objects_in(content, text_of(content))) is not None:
        return objects
    if table := find_table(content, *_REPLY_KEYS):
        return list(table.rows)
    raise Unreadable("not JSON, JSON Lines, Parquet, or a table with the columns prompt, chosen and rejected")


def holds_pairs(keys: Iterable[str]) -> bool:
    return _reply_keys(keys) is not None


def _pair_of(entry: FileEntry) -> dict[str, _Chat]:
    fields = {folded(key): value for key, value in entry.fields.items() if value not in (None, "", [], {})}
    # Saying nothing is a reply that a pair may reject.
    fields |= {folded(key): "" for key, value in entry.fields.items() if value == "" and folded(key) == "rejected"}
    if isinstance(request := fields.get("input"), dict):
        del fields["input"]
        fields |= {folded(key): value for key, value in request.items() if value}
    if used := [key for key in _NOT_TEXT if fields.get(key) not in (None, "[]")]:
        raise Unreadable(f"the pair has {used[0]}, and the agents use text alone; remove it", entry.line)
    row = FileEntry(entry.line, fields)
    prompt = _prompt(row)
    chosen_key, rejected_key = _reply_keys(entry.fields) or _REPLY_KEYS[0]
    chosen, rejected = (_chat(row, key, "assistant") for key in (chosen_key, rejected_key))
    if prompt[-1:] == [{"role": "assistant", "content": ""}]:
        # A transcript that ends in "Assistant:" leaves the space after it to the replies.
        prompt.pop()
        for reply in (chosen[-1], rejected[-1]):
            reply["content"] = reply["content"].strip()
    if len(chosen) > 1 and chosen[:-1] == rejected[:-1] and _is_restated(prompt, chosen[:-1]):
        prompt, chosen, rejected = chosen[:-1], chosen[-1:], rejected[-1:]
    if not prompt and len(chosen) == 1:
        raise Unreadable("the pair has no prompt", row.line)
    if not prompt or prompt[-1]["role"] == "assistant" or [_roles(chosen), _roles(rejected)] != [["assistant"]] * 2:
        raise Unreadable("chosen and rejected must each be the assistant's one reply to the prompt", row.line)
    return {"prompt": _with_system(row, prompt), "chosen": chosen, "rejected": rejected}


def _reply_keys(keys: Iterable[str]) -> tuple[str, str] | None:
    present = set(map(folded, keys))
    return next((names for names in _REPLY_KEYS if set(map(folded, names)) <= present), None)


def _roles(chat: _Chat) -> list[str]:
    return [message["role"] for message in chat]


def _is_restated(prompt: _Chat, start: _Chat) -> bool:
    """Whether the replies come as whole conversations. UltraFeedback and its kin give the prompt beside them."""
    said = {message["content"].strip() for message in start}
    return all(message["content"].strip() in said for message in prompt)


def _prompt(row: FileEntry) -> _Chat:
    key = next((key for key in _PROMPT_KEYS if key in row.fields), None)
    if key is None:
        return []
    chat = _chat(row, key, "user")
    if key != "instruction":
        return chat
    if addition := row.text("input"):
        limits.check_text(addition, "a message", row.line)
        chat[-1]["content"] += f"\n{addition}"
    return _history(row) + chat


def _history(row: FileEntry) -> _Chat:
    """Reads the earlier turns of LLaMA-Factory's Alpaca layout, which are a list of [question, answer]."""
    exchanges = row.fields.get("history", [])
    if not (isinstance(exchanges, list) and all(isinstance(each, list) and len(each) == 2 for each in exchanges)):
        raise Unreadable("history must be a list of [user's message, assistant's reply]", row.line)
    said = [
        {"role": role, "content": text}
        for exchange in exchanges
        for role, text in zip(("user", "assistant"), exchange, strict=True)
    ]
    return _chat(FileEntry(row.line, {"history": said}), "history", "user") if said else []


def _with_system(row: FileEntry, prompt: _Chat) -> _Chat:
    if not (text := row.text("system") or row.text("systemprompt")):
        return prompt
    limits.check_text(text, "a message", row.line)
    if prompt[0]["role"] != "system":
        return [{"role": "system", "content": text}, *prompt]
    if prompt[0]["content"].strip() != text:
        raise Unreadable("system differs from the prompt's own system message; keep one", row.line)
    return prompt


def _chat(row: FileEntry, key: str, speaker: str) -> _Chat:
    value = row.fields.get(folded(key))
    if type(value) in (int, float):
        # A workbook stores the reply "30" as a number.
        value = str(value)
    if isinstance(value, str):
        value = _transcript(value) or [{"role": speaker, "content": value}]
    chat = [_message(each) for each in (value if isinstance(value, list) else [value])]
    if not all(chat):
        raise Unreadable(
            f"{key} must be text, or a list of messages that each have a role (system, user or assistant) and text",
            row.line,
        )
    limits.check_messages([message["content"] for message in chat], row.line)
    return chat


def _transcript(text: str) -> _Chat:
    """Splits a conversation that is one text, as in Anthropic's HH-RLHF. Any other text gives no messages."""
    before, *turns = _TRANSCRIPT_TURN.split(text)
    if before or turns[:1] != ["Human"] or "Assistant" not in turns[::2]:
        return []
    return [{"role": role, "content": said.strip()} for role, said in zip(turns[::2], turns[1::2], strict=True)]


def _message(written: Any) -> dict[str, str]:
    """Reads one chat message. The result is empty for anything but a message of text."""
    fields = {folded(key): value for key, value in written.items()} if isinstance(written, dict) else {}
    name = folded(str(fields.get("role") or fields.get("from")))
    role = _OTHER_ROLE_NAMES.get(name, name)
    content = fields.get("content", fields.get("value"))
    if isinstance(content, list) and all(isinstance(part, dict) and part.get("type") == "text" for part in content):
        content = "\n".join(str(part.get("text") or "") for part in content)
    if role not in ("system", "user", "assistant") or not isinstance(content, str) or fields.get("toolcalls"):
        return {}
    return {"role": role, "content": content}
