"""The recipe of the weights that ship as `generalist`: PPO on drawn games, against the crowd and its earlier selves.
Half way, a copy is trained to exploit it, and joins its opponents.

python -m negotiation.methods.prodsp.generalist OUT.safetensors [UPDATES [SEED]]
"""

import math
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from safetensors.numpy import load_file, save_file

from negotiation.config import TrainSettings
from negotiation.config.training import PpoSettings
from negotiation.game.planner import PackagePlanner, Weights, new_weights
from negotiation.methods.prodsp.drawn_games import Domain, drawn_cases, drawn_domains
from negotiation.methods.prodsp.experience import Experience
from negotiation.methods.prodsp.games import played, summed_up
from negotiation.methods.prodsp.networks import load_planner
from negotiation.methods.prodsp.networks.tiny import WEIGHTS, TinyPlanner, save_tiny
from negotiation.methods.prodsp.ppo import train_here
from negotiation.methods.prodsp.ppo_job import PpoJob
from negotiation.methods.prodsp.rollouts import History
from negotiation.runtime.store.storage import Place

PPO = PpoSettings(
    updates=900,
    epochs=1,
    batch_size=1024,
    learning_rate=3e-3,
    gae_lambda=0.85,
    kl_weight=0,
    value_weight=2,
    entropy_weight=0.03,
)
# An update plays a batch of each of these.
_KINDS = ("split", "split", "split", "price", "price", "price", "terms", "terms", "terms")
_CASES_A_BATCH, _PLAYS_A_CASE, _DOMAINS_A_BATCH = 40, 6, 5
# Drawing a deal takes longer than playing it, so each is kept, and a new one is drawn at every so many batches.
_BATCHES_A_DRAW = 6
# Against itself over a sum, it learns that nobody ever leaves.
_SELF_PLAY = {"split": 0.35, "price": 0.08, "terms": 0.15}
_UPDATES_A_SELF = 20
# The first half, the exploiter and the second half: each one's share of the updates, and of the full rate.
_FIRST, _EXPLOITER, _SECOND = (0.45, 1.0), (0.1, 0.5), (0.45, 0.5)

Opponents = Callable[[str, Weights, int, Random], PackagePlanner | None]
"""Draws the opponent of one batch, given its kind, the latest weights and their update. None stands for the crowd."""


class Training:
    """Rounds of PPO on drawn games, with their planners kept in a folder."""

    def __init__(self, folder: Path, updates: int, seed: int) -> None:
        self._folder, self._updates, self._random = folder, updates, Random(seed)
        self._drawn = defaultdict[str, list[list[Domain]]](list)

    def round(self, start: Weights, size: tuple[float, float], opponents: Opponents) -> Weights:
        """Trains on from some weights, with a rate that falls to 0."""
        save_tiny(self._folder, start, ())
        own = {"updates": math.ceil(size[0] * self._updates), "learning_rate": size[1] * PPO.learning_rate}
        own["entropy_weight"] = size[1] * PPO.entropy_weight
        play = partial(self._play, load_planner(self._folder), opponents)
        ppo, seed = PPO.model_copy(update=own), self._random.getrandbits(31)
        job = PpoJob(Place.at(str(self._folder)), lambda: nullcontext(play), ppo, TrainSettings(), seed, decays=True)
        train_here(job, self._folder)
        return dict(load_file(self._folder / WEIGHTS))

    def _play(
        self, planner: TinyPlanner, opponents: Opponents, weights: Weights, history: History
    ) -> tuple[Experience, dict[str, float]]:
        random, games = self._random, []
        planner.load_weights(weights, len(history))
        for place, kind in enumerate(_KINDS):
            drawn = self._drawn[kind]
            if len(drawn) < _BATCHES_A_DRAW or random.randrange(_BATCHES_A_DRAW) == 0:
                drawn.append(drawn_domains(kind, random, _DOMAINS_A_BATCH))
            cases = drawn_cases(
                random.choice(drawn), _CASES_A_BATCH, opponents(kind, weights, len(history), random), random
            )
            numbered = dict(enumerate(cases, place * _CASES_A_BATCH))
            games.append(played(numbered, planner, _PLAYS_A_CASE, random.getrandbits(31)))
        return summed_up(games)


def _with_its_earlier_selves(*others: Weights) -> Opponents:
    """Mostly the crowd, and otherwise one of the later half of its earlier weights, or one of the `others`."""
    selves = dict[int, Weights]()

    def opponent(kind: str, weights: Weights, update: int, random: Random) -> PackagePlanner | None:
        selves.setdefault(update // _UPDATES_A_SELF, weights)
        later = [*selves.values()][len(selves) // 2 :]
        return (
            PackagePlanner(random.choice(random.choice([later, later, others or later])))
            if random.random() < _SELF_PLAY[kind]
            else None
        )

    return opponent


def main(out: str, updates: str = str(PPO.updates), seed: str = "0") -> None:
    with TemporaryDirectory() as folder:
        training = Training(Path(folder), int(updates), int(seed))
        half_way = training.round(new_weights(int(seed)), _FIRST, _with_its_earlier_selves())
        exploiter = training.round(half_way, _EXPLOITER, lambda *_: PackagePlanner(half_way))
        save_file(dict(training.round(half_way, _SECOND, _with_its_earlier_selves(exploiter))), out)


if __name__ == "__main__":
    main(*sys.argv[1:])
