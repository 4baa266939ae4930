"""PPO in the driver's own process, for a planner so small that Ray and DeepSpeed would take longer to start."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import torch

from negotiation.core.errors import UserError
from negotiation.methods.prodsp.networks.network import PlannerNetwork
from negotiation.runtime.curves import Row, add_to_curves
from negotiation.runtime.progress import Progress
from negotiation.stages.training.tunable import MAX_GRAD_NORM, Figures, Weights

T = TypeVar("T")


class Solo(ExitStack):
    """The driver's process in the place of a `Worker`."""

    rank = 0
    _progress: Progress | None = None

    def gather(self, own: T) -> list[T]:
        return [own]

    def show(self, label: str, unit: str, done: int, total: int, history: Sequence[Row] = ()) -> None:
        add_to_curves(history[-1:])
        if self._progress is None:
            self._progress = self.enter_context(Progress(label, total, unit, done))
        elif done > self._progress.done:
            self._progress.advance(done - self._progress.done)


class SoloLearner:
    """A `Learner` on plain torch. It keeps no checkpoints, since to start again takes seconds."""

    device = torch.device("cpu")

    def __init__(self, module: torch.nn.Module, groups: Sequence[dict[str, Any]]) -> None:
        self.engine, self._optimizer = module, torch.optim.AdamW(groups, weight_decay=0.0, fused=True)
        self._rates = [group["lr"] for group in groups]

    def step(
        self, items: Sequence[T], figures_of: Callable[[Sequence[T]], Figures], pace: float = 1.0
    ) -> dict[str, float]:
        means = {name: values.mean() for name, values in figures_of(items).items()}
        if not math.isfinite(means["loss"].item()):
            raise UserError("The planner's training diverged: its loss is not finite. Lower the learning rate.")
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * pace
        self._optimizer.zero_grad()
        means["loss"].backward()
        torch.nn.utils.clip_grad_norm_(self.engine.parameters(), MAX_GRAD_NORM)
        self._optimizer.step()
        return {name: mean.item() for name, mean in means.items()}

    @torch.no_grad()
    def measure(
        self, items: Sequence[T], figures_of: Callable[[Sequence[T]], Figures], batch_size: int
    ) -> dict[str, list[float]]:
        return {name: values.tolist() for name, values in figures_of(items).items()}

    def weights_of(self, network: PlannerNetwork) -> Weights:
        return network.weights()

    def resume(self) -> list[dict[str, float]]:
        return []

    def checkpoint(self, history: Sequence[Mapping[str, float]]) -> None:
        """Nothing is kept."""

    checkpoint_if_due = checkpoint
