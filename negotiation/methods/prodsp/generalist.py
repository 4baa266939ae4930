"""The recipe of the weights that ship as `generalist`: PPO on drawn games, against the crowd and its earlier selves.

python -m negotiation.methods.prodsp.generalist OUT.safetensors [UPDATES [SEED]]
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from random import Random

import numpy as np
import torch
from safetensors.numpy import save_file

from negotiation.game.belief import Prior
from negotiation.game.crowd import CrowdPlayer
from negotiation.game.planner import PackagePlanner, Weights
from negotiation.methods.prodsp.drawn_games import Domain, drawn_cases, drawn_domains
from negotiation.methods.prodsp.package_ppo import PackageLearner, new_weights, rollouts

UPDATES = 600
# An update plays a batch of each of these.
_KINDS = ("split", "split", "split", "price", "price", "price", "terms", "terms", "terms")
_CASES_A_BATCH, _DOMAINS_A_BATCH = 40, 5
# Drawing a deal takes longer than playing it, so each is kept, and a new one is drawn at every so many batches.
_BATCHES_A_DRAW = 6
_SELF_PLAY, _UPDATES_A_SELF = 0.3, 20
_RATE, _ENTROPY = 3e-3, 0.03


def training(updates: int, seed: int) -> Iterator[tuple[Weights, dict[str, float]]]:
    """Trains from random weights. Yields them after each update, with its mean reward for each kind of game."""
    random, generator = Random(seed), np.random.default_rng(seed)
    drawn, selves = defaultdict[str, list[list[Domain]]](list), list[Weights]()

    def crowd(prior: Prior) -> CrowdPlayer:
        return CrowdPlayer.drawn(None, random)

    (first,) = drawn_cases(drawn_domains("split", random, 1), 1, crowd, random)
    learner = PackageLearner(new_weights(*first, generator))
    for update in range(updates):
        if update and update % _UPDATES_A_SELF == 0:
            selves.append({name: each.copy() for name, each in learner.weights.items()})
        turns, rewards = [], defaultdict[str, list[float]](list)
        for kind in _KINDS:
            if len(drawn[kind]) < _BATCHES_A_DRAW or random.randrange(_BATCHES_A_DRAW) == 0:
                drawn[kind].append(drawn_domains(kind, random, _DOMAINS_A_BATCH))
            meets_itself = selves and random.random() < _SELF_PLAY
            opponent = partial(PackagePlanner, random.choice(selves[len(selves) // 2 :])) if meets_itself else crowd
            cases = drawn_cases(random.choice(drawn[kind]), _CASES_A_BATCH, opponent, random)
            for own, paid in rollouts(
                learner.weights, [each[0] for each in cases], [each[1] for each in cases], generator
            ):
                turns += own
                rewards[kind] += paid.ravel().tolist()
        left = 1 - update / updates
        entropy = learner.update(turns, _RATE * left, _ENTROPY * left, generator)
        yield learner.weights, {kind: float(np.mean(each)) for kind, each in rewards.items()} | {"entropy": entropy}


def main(out: str, updates: str = str(UPDATES), seed: str = "0") -> None:
    # On tensors this small, threads only wait for each other.
    torch.set_num_threads(1)
    for update, (weights, figures) in enumerate(training(int(updates), int(seed)), 1):
        if update % _UPDATES_A_SELF == 0 or update == int(updates):
            print(update, *(f"{name} {each:.3f}" for name, each in figures.items()), flush=True)
            save_file(dict(weights), out)


if __name__ == "__main__":
    main(*sys.argv[1:])
