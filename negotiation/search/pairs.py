"""Preference pairs from a search tree."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from negotiation.config import SearchSettings
from negotiation.search.tree import Node, State, World
from negotiation.seeds import derive_seed


@dataclass(frozen=True)
class Candidate:
    strategy: str
    utterance: str
    q: float


@dataclass(frozen=True)
class Pair:
    chosen: Candidate
    rejected: Candidate


def pairs_from(root: Node[State], settings: SearchSettings) -> list[Pair]:
    """The visited strategy of highest Q against some that are clearly lower, each with its best utterance."""
    candidates = [Candidate(child.path[-1], child.best().utterance, child.q) for child in root.visited()]
    ranked = sorted(candidates, key=lambda candidate: -candidate.q)
    if not ranked:
        return []
    chosen = ranked[0]
    lower = [
        other for other in ranked[1:] if _is_clear(chosen.q - other.q, settings) and other.utterance != chosen.utterance
    ]
    return [Pair(chosen, rejected) for rejected in _spread(lower, settings.max_rejected)]


def _is_clear(gap: float, settings: SearchSettings) -> bool:
    return gap >= max(settings.margin - 1e-9, 1e-9)


def _spread(ranked: list[Candidate], count: int) -> list[Candidate]:
    """Evenly from the worst to the nearest miss: blunders are the surest pairs, and near misses teach the most."""
    if len(ranked) <= count:
        return ranked
    last = len(ranked) - 1
    return [ranked[last - round(place * last / max(count - 1, 1))] for place in reversed(range(count))]


async def rechecked(
    pairs: Sequence[Pair], world: World[State], settings: SearchSettings, seed: int
) -> tuple[list[Pair], int]:
    """The pairs whose margin holds on fresh draws that both replies share, and how many answers were missing."""
    if not settings.rechecks or not pairs:
        return list(pairs), 0
    draws = [
        (world.draw(derive_seed(seed, "recheck", n)), derive_seed(seed, "recheck-answer", n))
        for n in range(settings.rechecks)
    ]

    async def values(candidate: Candidate) -> list[float | None]:
        answers = (world.answer(state, candidate.strategy, candidate.utterance, each) for state, each in draws)
        return [continuation.value if continuation else None for continuation in await asyncio.gather(*answers)]

    candidates = list(dict.fromkeys(candidate for pair in pairs for candidate in (pair.chosen, pair.rejected)))
    scored = dict(zip(candidates, await asyncio.gather(*map(values, candidates)), strict=True))

    def holds(pair: Pair) -> bool:
        both = zip(scored[pair.chosen], scored[pair.rejected], strict=True)
        gaps = [chosen - rejected for chosen, rejected in both if chosen is not None and rejected is not None]
        return bool(gaps) and _is_clear(fmean(gaps), settings)

    return [pair for pair in pairs if holds(pair)], sum(each.count(None) for each in scored.values())
