"""Which transcripts and searches go into the page. The caps keep it small, however large the run."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from negotiation.core.episode import Episode
from negotiation.core.spec import as_stored
from negotiation.evaluation.comparison import Episodes
from negotiation.game.seats import MOVES
from negotiation.language.answers import LETTERS
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import Row, Shards, decoded

MOST_TRANSCRIPTS = 400
MOST_TRANSCRIPT_CHARACTERS = 2_000_000
MOST_SEARCHES = 6
MOST_NODES = 80
_OF_EACH_ENDING = 5


def chosen_cases(episodes: Episodes) -> list[list[tuple[str, Episode]]]:
    """The cases to show, each as every agent played it with one of its seeds. First chosen are a few for each agent's
    every kind of ending, the rarest first, and then the rest in order."""
    cases: defaultdict[tuple[int, int], list[tuple[str, Episode]]] = defaultdict(list)
    endings: defaultdict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    for name, played in episodes.items():
        seeds = sorted({episode.seed for episode in played})
        for episode in played:
            cases[key := (seeds.index(episode.seed), episode.index)].append((name, episode))
            endings[name, episode.stop].append(key)
    rarest = sorted(map(sorted, endings.values()), key=len)
    wanted = [keys[place] for place in range(_OF_EACH_ENDING) for keys in rarest if place < len(keys)]
    shown: dict[int, list[tuple[str, Episode]]] = {}
    characters = count = 0
    for key in (*wanted, *sorted(cases)):
        if key[1] not in shown:
            characters += len(json.dumps(as_stored(cases[key]), ensure_ascii=False))
            count += len(cases[key])
            if shown and (count > MOST_TRANSCRIPTS or characters > MOST_TRANSCRIPT_CHARACTERS):
                break
            shown[key[1]] = cases[key]
    return [shown[index] for index in sorted(shown)]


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
    pairs = [row | _labels_of(row, searches[row["state_id"]]["tree"]) for row in _rows_of(folder.shards("pairs"), ids)]
    return [
        searches[each]
        | {"hidden_nodes": _prune(searches[each]["tree"]), "pairs": [row for row in pairs if row["state_id"] == each]}
        for each in ids
    ]


def _labels_of(pair: Row, tree: Mapping[str, Any]) -> dict[str, str | None]:
    """The root's branch behind each reply, which is a tagged message or a letter."""
    branches = tree["children"]
    # Where the branches are all one move, a letter stands for a strategy.
    are_moves = len({each["strategy"].partition("/")[0] for each in branches}) > 1
    moves = dict(zip(LETTERS, MOVES, strict=False)) if are_moves else {}

    def label(side: str) -> str | None:
        reply = pair[side][0]["content"]
        named = [
            each
            for each in branches
            if reply.startswith(f"[{each['strategy']}]") or each["strategy"].partition("/")[0] == moves.get(reply)
        ]
        nearest = min(named or branches, key=lambda each: abs(each["q"] - pair[f"{side}_q"]), default=None)
        return nearest and nearest["strategy"]

    return {f"{side}_label": label(side) for side in ("chosen", "rejected")}


def _rows_of(shards: Shards, ids: Collection[str]) -> Iterator[Row]:
    """The rows of these states. Only the shards that hold one are read beyond their ids."""
    for name in shards.names():
        if any(row["state_id"] in ids for row in shards.rows(["state_id"], [name])):
            yield from (row for row in shards.rows(names=[name]) if row["state_id"] in ids)


def _prune(tree: dict[str, Any]) -> int:
    """Keeps the nodes nearest the root, the most visited first, with siblings in order of Q. Returns how many went."""
    nodes, level = [], [tree]
    while level := [child for node in level for child in node["children"]]:
        nodes += sorted(level, key=lambda node: -node["visits"])
    kept = {id(node) for node in nodes[:MOST_NODES]}
    for node in (tree, *nodes[:MOST_NODES]):
        children = [child for child in node["children"] if id(child) in kept]
        node["children"] = sorted(children, key=lambda child: (not child["visits"], -child["q"]))
    return len(nodes) - len(kept)
