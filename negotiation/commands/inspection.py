"""What `negotiate data` says of a file."""

from pathlib import Path
from typing import Any

from negotiation.config import Settings
from negotiation.core.errors import UserError
from negotiation.stages.data import usable_records, vocabulary_of
from negotiation.tasks import load_task
from negotiation.tasks.corpora import Vocabulary, describe, read_corpus
from negotiation.tasks.corpora.layouts import HoldsPairs
from negotiation.tasks.corpora.pairs import read_pairs


def inspect_file(path: str, settings: Settings) -> dict[str, Any]:
    """Describes a file of dialogues, scenarios or pairs. With a task named, it has to pass what a run checks."""
    # The default task would refuse the speakers of any other.
    task = load_task(settings.task, settings.side) if "task" in settings.model_fields_set else None
    try:
        corpus = read_corpus(path, vocabulary_of(task, settings.data) if task else Vocabulary(settings.data))
    except UserError as error:
        if not (isinstance(error, HoldsPairs) or Path(path).expanduser().is_dir()):
            raise
        return _describe_pairs(path)
    if task:
        usable_records(task, corpus, path)
    return describe(corpus)


def _describe_pairs(path: str) -> dict[str, Any]:
    pairs = read_pairs(path)
    return {
        "layout": "pairs",
        "pairs": len(pairs),
        "prompts": len({repr(pair["prompt"]) for pair in pairs}),
        "messages": sum(len(chat) for pair in pairs for chat in pair.values()),
        "characters": sum(len(message["content"]) for pair in pairs for chat in pair.values() for message in chat),
    }
