"""The schedule of a training: which items each step reads, at what learning rate, and with what weight."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from negotiation.core.seeds import random_for

_BATCHES_SORTED_TOGETHER = 16
_WARM_UP = 0.05


def batches_of(lengths: Sequence[int], size: int, epochs: int, seed: int) -> list[list[int]]:
    return [
        batch for epoch in range(epochs) for batch in batches_by_length(lengths, size, random_for(seed, "epoch", epoch))
    ]


def batches_by_length(lengths: Sequence[int], size: int, shuffler: random.Random) -> list[list[int]]:
    """One epoch in random order, each batch holding items of like length so that little of it is padding."""
    order = shuffler.sample(range(len(lengths)), len(lengths))
    pool_size = size * _BATCHES_SORTED_TOGETHER
    batches = []
    for start in range(0, len(order), pool_size):
        pool = sorted(order[start : start + pool_size], key=lengths.__getitem__)
        batches += [pool[first : first + size] for first in range(0, len(pool), size)]
    shuffler.shuffle(batches)
    return batches


def pace_at(step: int, steps: int) -> float:
    """The share of the full rate at `step`, counted from 1: a short linear rise, then a linear fall."""
    rise = max(1, round(steps * _WARM_UP))
    return min(step / rise, (steps + 1 - step) / (steps + 1 - rise))


def class_weights(labels: Sequence[int], classes: int, balance: float) -> list[float]:
    """Each class's frequency to the power -`balance`, scaled so that the labels weigh 1 on average."""
    counts = Counter(labels)
    weights = [max(counts[label], 1) ** -balance for label in range(classes)]
    mean = fmean(weights[label] for label in labels)
    return [weight / mean for weight in weights]


@dataclass(frozen=True)
class Batch:
    """One worker's items in one pass. `step_weight` is that of the whole step, over all workers and passes."""

    items: tuple[int, ...]
    step_weight: float


@dataclass(frozen=True)
class Steps:
    """The optimiser's steps over weighted items. A weight is a state's pairs, or a dialogue's reply tokens.

    A step's items depend on the seed and on batch_size × accumulation × workers, not on how that product is made up.
    Each item is read once an epoch: a short last step leaves batches empty, where samplers would repeat items.
    """

    weights: Sequence[float]
    batch_size: int
    accumulation: int
    workers: int
    seed: int

    def batches(self, rank: int, epochs: int) -> list[Batch]:
        step_size = self.batch_size * self.accumulation * self.workers
        shuffler = random.Random(self.seed)
        batches = []
        for _ in range(epochs):
            order = shuffler.sample(range(len(self.weights)), len(self.weights))
            for first in range(0, len(order), step_size):
                step = order[first : first + step_size]
                weight = sum(self.weights[item] for item in step)
                own = step[rank :: self.workers]
                starts = range(0, self.batch_size * self.accumulation, self.batch_size)
                batches += [Batch(tuple(own[start : start + self.batch_size]), weight) for start in starts]
        return batches
