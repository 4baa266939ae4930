"""The agent endpoint's figures, for Prometheus."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from negotiation.llm.client.chat import Meter

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)


class Gauges:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self.under_way = Gauge("negotiation_requests_under_way", "Being answered, or waiting", registry=registry)
        self.refusals = Counter("negotiation_errors", "Requests that got an error", ["status"], registry=registry)
        self.blocked = Counter("negotiation_blocked", "Wordings that were dropped", ["agent"], registry=registry)
        self.replaced = Counter("negotiation_replaced", "Illegal acts that were replaced", ["agent"], registry=registry)
        self._turns = Counter("negotiation_turns", "Turns begun", ["agent", "end"], registry=registry)
        self._use = Counter("negotiation_model_use", "Calls and tokens", ["agent", "role", "unit"], registry=registry)
        self._seconds = Histogram(
            "negotiation_turn_seconds", "Time to answer", ["agent"], buckets=_SECONDS, registry=registry
        )

    @contextmanager
    def turn(self, agent: str, meter: Meter) -> Iterator[None]:
        end, started = "failed", time.perf_counter()
        try:
            yield
            end = "answered"
            self._seconds.labels(agent).observe(time.perf_counter() - started)
        except asyncio.CancelledError:
            end = "cancelled"
            raise
        finally:
            self._turns.labels(agent, end).inc()
            for role, used in meter.usage.items():
                for unit, amount in used.items():
                    self._use.labels(agent, role, unit).inc(amount)

    def exposition(self) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)
