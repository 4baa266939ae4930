"""Which transcripts and searches go into the page. The caps keep it small, however large the run."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from negotiation.core.episode import Episode
from negotiation.core.stored_form import as_stored
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.shards import Row, Shards
from negotiation.runtime.store.tables import decoded

MOST_TRANSCRIPTS = 400
MOST_TRANSCRIPT_CHARACTERS = 2_000_000
MOST_SEARCHES = 6
MOST_NODES = 80


def first_transcripts(episodes: Mapping[str, Sequence[Episode]]) -> list[tuple[str, Episode]]:
    """The first cases, each as every agent played it. Nothing is picked by its outcome."""
    cases: defaultdict[int, list[tuple[str, Episode]]] = defaultdict(list)
    for name, played in episodes.items():
        for episode in played:
            cases[episode.index].append((name, episode))
    shown: list[tuple[str, Episode]] = []
    characters = 0
    for _, case in sorted(cases.items()):
        characters += len(json.dumps(as_stored(case), ensure_ascii=False))
        if shown and (len(shown) + len(case) > MOST_TRANSCRIPTS or characters > MOST_TRANSCRIPT_CHARACTERS):
            break
        shown += case
    return shown


def search_index(folder: RunFolder) -> list[Row]:
    """A light row for each search that has a tree, from early turns to late ones."""
    rows = folder.shards("searches").rows(["state_id", "index", "stop", "turn", "pairs"])
    return sorted((row for row in rows if row["stop"] == "searched"), key=lambda row: (row["turn"], row["index"]))


def sample_searches(folder: RunFolder, index: Sequence[Row]) -> list[Row]:
    """A few searches in full, spread over the turns, of those that gave pairs if any did."""
    candidates = [row for row in index if row["pairs"]] or index
    count = min(len(candidates), MOST_SEARCHES)
    ids = [candidates[place * (len(candidates) - 1) // max(count - 1, 1)]["state_id"] for place in range(count)]
    if not ids:
        return []
    searches = {row["state_id"]: decoded(row) for row in _rows_of(folder.shards("searches"), ids)}
    pairs = list(_rows_of(folder.shards("pairs"), ids))
    return [
        searches[each]
        | {"hidden_nodes": _prune(searches[each]["tree"]), "pairs": [row for row in pairs if row["state_id"] == each]}
        for each in ids
    ]


def _rows_of(shards: Shards, ids: Collection[str]) -> Iterator[Row]:
    """Only the shards that hold one of the states are read beyond their ids."""
    for name in shards.names():
        if any(row["state_id"] in ids for row in shards.rows(["state_id"], [name])):
            yield from (row for row in shards.rows(names=[name]) if row["state_id"] in ids)


def _prune(tree: dict[str, Any]) -> int:
    """Keep the nodes nearest the root, the most visited first, with siblings in order of Q. Returns how many went."""
    nodes, level = [], [tree]
    while level := [child for node in level for child in node["children"]]:
        nodes += sorted(level, key=lambda node: -node["visits"])
    kept = {id(node) for node in nodes[:MOST_NODES]}
    for node in (tree, *nodes[:MOST_NODES]):
        children = [child for child in node["children"] if id(child) in kept]
        node["children"] = sorted(children, key=lambda child: (not child["visits"], -child["q"]))
    return len(nodes) - len(kept)
