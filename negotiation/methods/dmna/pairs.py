"""The pairs that DPO is given: of a file or of a run, and of prose or of moves."""

from collections.abc import Mapping, Sequence
from typing import Any

from negotiation.core.errors import UserError
from negotiation.core.seeds import random_for
from negotiation.language.answers import LETTERS
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place
from negotiation.tasks.corpora.pairs import read_pairs

Pairs = list[dict[str, Any]]


def shuffled(pairs: Pairs, seed: int) -> Pairs:
    """A control: a coin decides which reply of each pair counts as the chosen one."""
    return [
        pair | {"chosen": pair["rejected"], "rejected": pair["chosen"]}
        if random_for(seed, pair).random() < 0.5
        else pair
        for pair in pairs
    ]


def pairs_in(source: str | RunFolder, table: str) -> Pairs:
    """Those of a file, or of a run's table. Only a pair of moves keeps the `gap` between their values."""
    if isinstance(source, str) and (Place.at(source).remote or (Place.at(source) / "run.json").exists()):
        source = RunFolder(source)
    pairs = read_pairs(source) if isinstance(source, str) else _mined(source, table)
    return [{key: pair[key] for key in pair if key != "gap"} for pair in pairs] if are_prose(pairs) else pairs


def _mined(folder: RunFolder, table: str) -> Pairs:
    if not (pairs := list(folder.shards(table).rows(["prompt", "chosen", "rejected", "chosen_q", "rejected_q"]))):
        raise UserError(f"{folder.name} has no pairs.")
    for pair in pairs:
        pair["gap"] = pair.pop("chosen_q") - pair.pop("rejected_q")
    return pairs


def are_prose(pairs: Sequence[Mapping[str, Any]]) -> bool:
    """Pairs of moves are of single letters."""
    return not {pair[side][0]["content"].strip() for pair in pairs for side in ("chosen", "rejected")} <= set(LETTERS)
