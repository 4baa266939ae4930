"""Which items each worker reads in each pass."""

import random
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Batch:
    """One worker's items in one pass. `step_weight` is that of the whole step, over all workers and passes."""

    items: tuple[int, ...]
    step_weight: float


@dataclass(frozen=True)
class Steps:
    """`weights` are what a step's loss is averaged over: each state's pairs, or each dialogue's reply tokens.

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
