"""The recipe of the weights that ship as `generalist`: PPO on drawn games, against the crowd and its earlier selves.

python -m negotiation.methods.prodsp.generalist OUT.safetensors [UPDATES [SEED]]
"""

import shutil
import sys
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory

from negotiation.config import TrainSettings
from negotiation.config.training import PpoSettings
from negotiation.game.planner import PackagePlanner, Weights, new_weights
from negotiation.methods.prodsp.drawn_games import Domain, drawn_cases, drawn_domains
from negotiation.methods.prodsp.experience import Experience
from negotiation.methods.prodsp.games import played, summed_up
from negotiation.methods.prodsp.networks import load_planner
from negotiation.methods.prodsp.networks.tiny import WEIGHTS, save_tiny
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
_SELF_PLAY, _UPDATES_A_SELF = 0.3, 20


class DrawnRollouts:
    """The games of each update, for the planner in `start`."""

    def __init__(self, start: Path, seed: int) -> None:
        self._planner, self._random = load_planner(start), Random(seed)
        self._drawn, self._selves = defaultdict[str, list[list[Domain]]](list), list[PackagePlanner]()

    def __call__(self, weights: Weights, history: History) -> tuple[Experience, dict[str, float]]:
        random, selves, games, by_kind = self._random, self._selves, [], defaultdict[str, list[float]](list)
        self._planner.load_weights(weights, len(history))
        if history and len(history) % _UPDATES_A_SELF == 0:
            selves.append(PackagePlanner(weights))
        for place, kind in enumerate(_KINDS):
            drawn = self._drawn[kind]
            if len(drawn) < _BATCHES_A_DRAW or random.randrange(_BATCHES_A_DRAW) == 0:
                drawn.append(drawn_domains(kind, random, _DOMAINS_A_BATCH))
            itself = random.choice(selves[len(selves) // 2 :]) if selves and random.random() < _SELF_PLAY else None
            cases = dict(
                enumerate(drawn_cases(random.choice(drawn), _CASES_A_BATCH, itself, random), place * _CASES_A_BATCH)
            )
            games.append(played(cases, self._planner, _PLAYS_A_CASE, random.getrandbits(31)))
            by_kind[kind] += games[-1].figures["se"]
        turns, figures = summed_up(games)
        return turns, figures | {f"se/{kind}": fmean(each) for kind, each in by_kind.items() if each}


def main(out: str, updates: str = str(PPO.updates), seed: str = "0") -> None:
    with TemporaryDirectory() as folder:
        save_tiny(start := Path(folder, "start"), new_weights(int(seed)), ())
        rollouts, ppo = DrawnRollouts(start, int(seed)), PPO.model_copy(update={"updates": int(updates)})
        job = PpoJob(Place.at(str(start)), lambda: nullcontext(rollouts), ppo, TrainSettings(), int(seed), decays=True)
        train_here(job, trained := Path(folder, "trained"))
        shutil.copyfile(trained / WEIGHTS, out)


if __name__ == "__main__":
    main(*sys.argv[1:])
