"""The pairs that DPO is given: of a file or of a run, and of prose or of moves."""

from collections.abc import Mapping, Sequence
from typing import Any

from negotiation.core.errors import UserError
from negotiation.core.seeds import random_for
from negotiation.corpora.pairs import read_pairs
from negotiation.language.answers import LETTERS
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place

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
    """Those of a file, or of a run's table, where a pair of moves also has the `gap` between their values."""
    if isinstance(source, str):
        if not (Place.at(source).remote or (Place.at(source) / "run.json").exists()):
            return read_pairs(source)
        source = RunFolder(source)
    if not (pairs := list(source.shards(table).rows(["prompt", "chosen", "rejected", "chosen_q", "rejected_q"]))):
        raise UserError(f"{source.name} has no pairs.")
    gaps = [pair.pop("chosen_q") - pair.pop("rejected_q") for pair in pairs]
    return pairs if are_prose(pairs) else [pair | {"gap": gap} for pair, gap in zip(pairs, gaps, strict=True)]


def are_prose(pairs: Sequence[Mapping[str, Any]]) -> bool:
    """Pairs of moves are of single letters."""
    return not {pair[side][0]["content"].strip() for pair in pairs for side in ("chosen", "rejected")} <= set(LETTERS)
