"""Preference pairs from a search tree."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import permutations
from statistics import fmean

from negotiation.agents.search.game_world import Draw, paired_values
from negotiation.agents.search.mcts import Node, State, World
from negotiation.config import SearchSettings
from negotiation.core.seeds import derive_seed

# The best move alone is often chance, and the order of the bad ones would take up most of what a model can learn.
_MOVES_CHOSEN = 3


@dataclass(frozen=True)
class Candidate:
    strategy: str
    utterance: str
    q: float


@dataclass(frozen=True)
class MinedPair:
    chosen: Candidate
    rejected: Candidate


@dataclass(frozen=True)
class Mined:
    """One tree's pairs. `dropped` more failed the recheck, and `missing` of its answers could not be read."""

    pairs: list[MinedPair]
    dropped: int
    missing: int


async def mined(root: Node[State], world: World[State], settings: SearchSettings, seed: int) -> Mined:
    found = pairs_from(root, settings)
    pairs, missing = await rechecked(found, world, settings, seed)
    return Mined(pairs, len(found) - len(pairs), missing)


def ranked_moves(root: Node[Draw], settings: SearchSettings) -> Mined:
    """Pairs each of the best moves in the game with any that is lower by the margin. Talk is never chosen: these
    opponents read no words, and a policy that is ever taught to talk goes on to do so where that loses the deal."""
    ranked = [Candidate(move, root.child(move).best().utterance, q) for move, q in paired_values(root).items()]
    lowest = min(nlargest(_MOVES_CHOSEN, (each.q for each in ranked)))
    pairs = [
        MinedPair(chosen, rejected)
        for chosen, rejected in permutations(ranked, 2)
        if chosen.q >= lowest and chosen.strategy != "talk" and _is_clearly_better(chosen, rejected, settings)
    ]
    return Mined(pairs, 0, 0)


def pairs_from(root: Node[State], settings: SearchSettings) -> list[MinedPair]:
    """Pairs the visited strategy of highest Q with some that are clearly lower, each with its best utterance."""
    candidates = [Candidate(child.path[-1], child.best().utterance, child.q) for child in root.voiced()]
    ranked = sorted(candidates, key=lambda candidate: -candidate.q)
    lower = [other for other in ranked[1:] if _is_clearly_better(ranked[0], other, settings)]
    return [MinedPair(ranked[0], rejected) for rejected in _spread(lower, settings.max_rejected)]


def _is_clearly_better(chosen: Candidate, rejected: Candidate, settings: SearchSettings) -> bool:
    return _is_clear(chosen.q - rejected.q, settings) and chosen.utterance != rejected.utterance


def _is_clear(gap: float, settings: SearchSettings) -> bool:
    return gap >= max(settings.margin - 1e-9, 1e-9)


def _spread(ranked: list[Candidate], count: int) -> list[Candidate]:
    """Picks evenly from the worst to the nearest miss: blunders are the surest pairs, and near misses teach most."""
    if len(ranked) <= count:
        return ranked
    last = len(ranked) - 1
    return [ranked[last - round(place * last / max(count - 1, 1))] for place in reversed(range(count))]


async def rechecked(
    pairs: Sequence[MinedPair], world: World[State], settings: SearchSettings, seed: int
) -> tuple[list[MinedPair], int]:
    """The pairs whose margin holds on fresh draws that both replies share, and how many answers were missing."""
    if not settings.rechecks or not pairs:
        return list(pairs), 0
    draws = [
        (world.draw(derive_seed(seed, "recheck", n)), derive_seed(seed, "recheck-answer", n))
        for n in range(settings.rechecks)
    ]

    async def values(candidate: Candidate) -> dict[int, float]:
        """Its value by draw, without the answers that were missing."""
        answers = (world.answer(state, candidate.strategy, candidate.utterance, each) for state, each in draws)
        return {draw: answer.value for draw, answer in enumerate(await asyncio.gather(*answers)) if answer}

    candidates = list(dict.fromkeys(candidate for pair in pairs for candidate in (pair.chosen, pair.rejected)))
    scored = dict(zip(candidates, await asyncio.gather(*map(values, candidates)), strict=True))
    kept = [pair for pair in pairs if _holds(scored[pair.chosen], scored[pair.rejected], settings)]
    return kept, sum(len(draws) - len(each) for each in scored.values())


def _holds(chosen: Mapping[int, float], rejected: Mapping[int, float], settings: SearchSettings) -> bool:
    gaps = [value - rejected[draw] for draw, value in chosen.items() if draw in rejected]
    return bool(gaps) and _is_clear(fmean(gaps), settings)
