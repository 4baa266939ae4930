"""The planner as rollout actors use it: concurrent dialogues share forward passes."""

import threading
from collections.abc import Sequence
from pathlib import Path

import torch

from negotiation.agents.acts.figures import in_words
from negotiation.core.protocols import Plan
from negotiation.llm.engines.batcher import MAX_BATCH, Batcher
from negotiation.methods.prodsp.networks.storage import load_planner
from negotiation.stages.training.tunable import Weights


class BatchedPlanner:
    input_of = staticmethod(in_words)

    def __init__(self, folder: Path) -> None:
        self._network = load_planner(Path(folder))
        self.strategies = tuple(self._network.layout.strategies)
        self.version = 0
        # Held for a whole batch, so that a plan's version is that of all the weights that chose it.
        self._in_use = threading.Lock()
        self._batcher = Batcher(self._decode)

    async def plan(self, history: str, seed: int, greedy: bool = False) -> Plan:
        return await self._batcher.answer((history, None if greedy else seed))

    def load_weights(self, weights: Weights, version: int) -> None:
        """Waits for the batch under way; every later plan carries `version`."""
        with self._in_use:
            self._network.load_weights(weights)
            self.version = version

    def first_step_probabilities(self, histories: Sequence[str]) -> list[list[float]]:
        """For each history, the probability of each of `strategies` coming next."""
        rows: dict[int, list[float]] = {}
        with self._in_use, torch.no_grad():
            tokens = self._network.tokenize(histories)
            by_length = sorted(range(len(tokens)), key=lambda index: len(tokens[index]))
            for first in range(0, len(tokens), MAX_BATCH):
                batch = by_length[first : first + MAX_BATCH]
                scores = self._network([tokens[index] for index in batch], torch.zeros(len(batch), 1, dtype=torch.long))
                rows.update(zip(batch, scores.log_probs[:, 0].exp().tolist(), strict=True))
        return [rows[index] for index in range(len(tokens))]

    def _decode(self, batch: Sequence[tuple[str, int | None]]) -> list[Plan]:
        with self._in_use:
            tokens = self._network.tokenize([history for history, _ in batch])
            plans, log_probs = self._network.decode(tokens, [seed for _, seed in batch])
            return [
                Plan(tuple(self.strategies[index] for index in plan), log_prob, self.version)
                for plan, log_prob in zip(plans, log_probs, strict=True)
            ]
