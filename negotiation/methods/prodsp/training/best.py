"""The weights that have done best on validation cases so far, the untrained ones among them."""

from collections.abc import Callable
from io import BytesIO

import numpy as np

from negotiation.runtime.store.storage import Place
from negotiation.stages.training.tunable import Weights


class Best:
    """They are `kept` beside the checkpoints, so that a run that is resumed still has them."""

    def __init__(
        self, se: Callable[[Weights], float], start: Weights, kept: Place | None, meets_itself: bool = False
    ) -> None:
        self._se, self._kept, self._untrained = se, kept, start if meets_itself else None
        self.weights, self.step, self.start = start, 0, se(start)
        self.se = self.start
        if kept and kept.exists():
            stored = dict(np.load(BytesIO(kept.read())))
            self.step, self.se, self.weights = int(stored.pop("step")), float(stored.pop("se")), stored

    def consider(self, weights: Weights, step: int) -> float:
        if self._untrained is not None:
            # The opponents have learned too, and only figures against the same ones can be compared.
            self.start, self.se = self._se(self._untrained), self._se(self.weights)
        if (se := self._se(weights)) > self.se:
            self.weights, self.step, self.se = weights, step, se
            if self._kept:
                np.savez(content := BytesIO(), step=step, se=se, allow_pickle=False, **weights)
                self._kept.write(content.getvalue())
        return se

    @property
    def summary(self) -> dict[str, float]:
        return {"start": self.start, "kept": self.se, "step": self.step}
