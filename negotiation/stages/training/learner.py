"""A small network under DeepSpeed: the optimiser, steps shared between workers, checkpoints and saving."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import deepspeed
import torch
from deepspeed.runtime.zero import GatheredParameters

from negotiation.core.errors import UserError
from negotiation.core.seeds import derive_seed
from negotiation.stages.training.schedule import pace_at
from negotiation.stages.training.tunable import Figures, Tunable, Weights
from negotiation.stages.training.worker import Worker

T = TypeVar("T")
Network = TypeVar("Network", bound=Tunable)


class Learner:
    """Trains a network on all workers. Each must make the same calls with the same items, and takes its share."""

    def __init__(self, module: torch.nn.Module, groups: Sequence[dict[str, Any]], worker: Worker) -> None:
        self._worker, self._steps_kept = worker, 0
        self._rates = [group["lr"] for group in groups]
        optimizer = torch.optim.AdamW(groups, weight_decay=0.0, fused=True)
        # Batches are made here, so DeepSpeed's idea of their size does not matter.
        config = worker.deepspeed_config(batch_size=1, accumulation=1)
        self.engine = deepspeed.initialize(model=module, optimizer=optimizer, config=config)[0]
        self.device = self.engine.device

    def step(
        self, items: Sequence[T], figures_of: Callable[[Sequence[T]], Figures], pace: float = 1.0
    ) -> dict[str, float]:
        """Descend the mean of the figure "loss" at `pace` times the full rate, and return each figure's mean."""
        share = self._share(items)
        # A worker without items still has to take part in the passes.
        figures = figures_of(share or items[:1])
        sums = {name: values.sum() * bool(share) for name, values in figures.items()}
        for group, rate in zip(self.engine.optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * pace
        # DeepSpeed averages the workers' gradients, where these shares must add up.
        self.engine.backward(sums["loss"] * (self._worker.count / len(items)))
        self.engine.step()
        parts = self._worker.gather({name: total.item() for name, total in sums.items()})
        means = {name: sum(part[name] for part in parts) / len(items) for name in sums}
        if not math.isfinite(means["loss"]):
            raise UserError("Training diverged: its loss is not finite. Lower the learning rate.")
        return means

    def descend(
        self,
        label: str,
        items: Sequence[T],
        batches: Sequence[Sequence[int]],
        figures_of: Callable[[Sequence[T]], Figures],
        seed: int,
        after: Callable[[int], Mapping[str, float]] = lambda step: {},
    ) -> list[dict[str, float]]:
        """Supervised tuning, from the latest checkpoint. Returns the history, with what `after` adds to each step."""
        history, worker = self.resume(), self._worker
        worker.show(label, "steps", len(history), len(batches))
        for step in range(len(history) + 1, len(batches) + 1):
            torch.manual_seed(derive_seed(seed, "dropout", step, worker.rank))
            self.engine.module.train()
            figures = self.step([items[index] for index in batches[step - 1]], figures_of, pace_at(step, len(batches)))
            self.engine.module.eval()
            history.append({"step": step, **figures, **after(step)})
            worker.show(label, "steps", step, len(batches), history)
            if step < len(batches):
                self.checkpoint_if_due(history)
        return history

    @torch.no_grad()
    def measure(
        self, items: Sequence[T], figures_of: Callable[[Sequence[T]], Figures], batch_size: int
    ) -> dict[str, list[float]]:
        """Each figure for every item, in order."""
        measured: dict[str, list[float]] = {}
        count = self._worker.count
        for first in range(0, len(items), batch_size):
            batch = items[first : first + batch_size]
            figures = figures_of(self._share(batch) or batch[:1])
            parts = self._worker.gather({name: values.tolist() for name, values in figures.items()})
            for name in figures:
                measured.setdefault(name, []).extend(parts[i % count][name][i // count] for i in range(len(batch)))
        return measured

    def resume(self) -> list[dict[str, float]]:
        """Load the latest checkpoint, if there is one, and return the history up to it."""
        if (folder := self._worker.latest_checkpoint()) is None:
            return []
        _, state = self.engine.load_checkpoint(folder, load_module_strict=False)
        self._steps_kept = len(state["history"])
        return list(state["history"])

    def checkpoint_if_due(self, history: Sequence[Mapping[str, float]]) -> None:
        if self._worker.checkpoint_is_due():
            self.checkpoint(history)

    def checkpoint(self, history: Sequence[Mapping[str, float]]) -> None:
        """Saves a checkpoint. It needs no random state, since every random choice derives from the seed and step."""
        if len(history) > self._steps_kept:
            folder = self._worker.run.folder / f"checkpoint-{len(history)}"
            self.engine.save_checkpoint(str(folder), client_state={"history": history}, exclude_frozen_parameters=True)
            self._worker.keep_checkpoint(folder)
            self._steps_kept = len(history)

    def weights_of(self, network: Tunable) -> Weights:
        """The network's tuned weights: whole on the first worker, and empty on the others."""
        # Under ZeRO-3 each worker holds only a slice of each weight.
        with GatheredParameters(list(network.parameters())):
            return network.weights() if self._worker.rank == 0 else {}

    def save(self, network: Network, load_start: Callable[[], Network], write: Callable[[Network, Path], None]) -> None:
        """Saves the network through a fresh copy, which is whole and in float32 whatever DeepSpeed has done."""
        weights = self.weights_of(network)
        if self._worker.rank == 0:
            copy = load_start()
            copy.load_weights(weights)
            write(copy, self._worker.run.saved)

    def _share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self._worker.rank :: self._worker.count]
