"""A round robin among our agent and winners of ANAC, which `negmas-negolog` has ported to NegMAS."""

import json
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

import negmas_negolog
import yaml

from benchmarks.anac_domains import SEATS, Domain, Outcome, Profile, task_for
from benchmarks.anac_game import Ours, Result, played
from negotiation import Negotiator
from negotiation.core.seeds import derive_seed, digest

OURS = "ours"
WINNERS = ("Atlas3Agent", "AgentGG", "PonPokoAgent", "HardHeaded", "CUHKAgent", "AhBuNeAgent", "MICROAgent")
_VERSIONS = [version("negmas"), version("negmas-negolog")]


class Game(NamedTuple):
    """A game that has been played, with `players` and `profiles` in the order of the seats. Only ours keep `offers`."""

    domain: str
    players: Sequence[str]
    profiles: Sequence[Profile]
    result: Result
    offers: Sequence[Outcome] = ()


def round_robin(
    ours: Callable[..., Negotiator], domain: Domain, rounds: int, cache: Path | None, peers: Sequence[str] = WINNERS
) -> list[Game]:
    """Each two players' four games on a domain: with either profile, in either seat. The peers' games among themselves
    are read from the `cache`, and added to it."""
    kept = json.loads(cache.read_text()) if cache and cache.exists() else {}
    games = []
    with tempfile.TemporaryDirectory() as folder:
        task = Path(folder, "task.yaml")
        task.write_text(yaml.safe_dump(task_for(domain.issues, rounds), sort_keys=False))

        def ours_as(seat: str, profile: Profile) -> Ours:
            return Ours(ours(task=str(task), side=seat, facts=profile.facts(seat)))

        for names, profiles in product(permutations([OURS, *peers], 2), permutations(domain.profiles)):
            players = [
                partial(ours_as, seat, profile) if name == OURS else getattr(negmas_negolog, name)
                for name, seat, profile in zip(names, SEATS, profiles, strict=True)
            ]
            play = partial(played, domain, profiles, players, rounds, derive_seed(names, profiles, rounds))
            if OURS in names:
                games.append(Game(domain.name, names, profiles, *play()))
                continue
            if (key := digest(_VERSIONS, names, profiles, rounds)) not in kept:
                kept[key], _ = play()
            games.append(Game(domain.name, names, profiles, Result(*kept[key])))
    if cache:
        cache.write_text(json.dumps(kept))
    return games
