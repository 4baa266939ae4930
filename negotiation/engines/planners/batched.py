"""The planner as rollout actors use it: concurrent dialogues share forward passes."""

import asyncio
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from negotiation.core.protocols import Plan
from negotiation.engines.planners.network import Weights
from negotiation.engines.planners.storage import load_planner

_MAX_BATCH = 32


@dataclass(frozen=True)
class _Request:
    history: str
    seed: int | None
    answer: asyncio.Future[Plan]


class BatchedPlanner:
    """Requests that arrive during a forward pass make up the next one. It serves one event loop at a time."""

    exact = False

    def __init__(self, folder: Path) -> None:
        self._network = load_planner(Path(folder))
        self.strategies = tuple(self._network.layout.strategies)
        self.version = 0
        # Held for a whole batch, so that a plan's version is that of all the weights that chose it.
        self._in_use = threading.Lock()
        self._waiting: list[_Request] = []
        self._server: asyncio.Task[None] | None = None

    async def plan(self, history: str, seed: int, greedy: bool = False) -> Plan:
        request = _Request(history, None if greedy else seed, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        if self._server is None or self._server.done():
            self._server = asyncio.create_task(self._serve())
        return await request.answer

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
            for first in range(0, len(tokens), _MAX_BATCH):
                batch = by_length[first : first + _MAX_BATCH]
                scores = self._network([tokens[index] for index in batch], torch.zeros(len(batch), 1, dtype=torch.long))
                rows.update(zip(batch, scores.log_probs[:, 0].exp().tolist(), strict=True))
        return [rows[index] for index in range(len(tokens))]

    async def _serve(self) -> None:
        while waiting := [request for request in self._waiting if not request.answer.cancelled()]:
            batch, self._waiting = waiting[:_MAX_BATCH], waiting[_MAX_BATCH:]
            try:
                plans = await asyncio.to_thread(self._decode, batch)
            except Exception as error:
                for request in batch:
                    if not request.answer.cancelled():
                        request.answer.set_exception(error)
            else:
                for request, plan in zip(batch, plans, strict=True):
                    if not request.answer.cancelled():
                        request.answer.set_result(plan)

    def _decode(self, batch: Sequence[_Request]) -> list[Plan]:
        with self._in_use:
            tokens = self._network.tokenize([request.history for request in batch])
            plans, log_probs = self._network.decode(tokens, [request.seed for request in batch])
            return [
                Plan(tuple(self.strategies[index] for index in plan), log_prob, self.version)
                for plan, log_prob in zip(plans, log_probs, strict=True)
            ]
