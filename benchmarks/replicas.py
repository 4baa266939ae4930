"""The share of mining's prompt tokens that the prefix cache serves, on one replica and on four."""

import asyncio
import json
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.common import Runs, scratch_settings
from benchmarks.engine import middle_roots
from negotiation.commands.running import for_mining
from negotiation.llm.client.chat import connect
from negotiation.llm.engines.hosting import Hosting
from negotiation.runtime.items import attempted
from negotiation.stages.endpoints import hosted_endpoint
from tests.tiny_model import save_tiny_model

_SEARCHES = 32


@dataclass(frozen=True)
class _Tallied:
    """An engine's handle, which adds up its answers' tokens. Unless `routed`, each call goes to any replica."""

    handle: object
    routed: bool
    tokens: Counter

    def options(self, **options: str) -> "_Tallied":
        return replace(self, handle=self.handle.options(**options)) if self.routed else self

    @property
    def answer(self) -> "_Tallied":
        return self

    def remote(self, body: bytes) -> asyncio.Task:
        return asyncio.create_task(self._ask(body))

    async def _ask(self, body: bytes) -> tuple[int, str]:
        status, answer = await self.handle.answer.remote(body)
        usage = json.loads(answer)["usage"]
        self.tokens.update(all=usage["prompt_tokens"], cached=usage["prompt_tokens_details"]["cached_tokens"])
        return status, answer


async def _mine(mining: object, endpoint: object) -> None:
    async with connect({"reference": endpoint}) as models:
        outcomes = await asyncio.gather(
            *(attempted(mining.job, root, models) for root in middle_roots(mining, _SEARCHES))
        )
    assert not any(failure for _, failure in outcomes), outcomes


def _percent_cached(model: str, replicas: int, routed: bool) -> float:
    """On a fresh engine."""
    asked = [f"models.default.name={model}", f"engine.replicas={replicas}", "engine.cache_tokens=200000"]
    with scratch_settings(*asked, "counterpart=rules", "search.simulations=4", "generation.max_tokens=8") as settings:
        (mining,), tokens = for_mining(settings).stages, Counter()
        with replace(Hosting.planned({model: model}, settings.engine), least_replicas=replicas).running() as handles:
            engine = _Tallied(handles[model], routed, tokens)
            asyncio.run(_mine(mining, hosted_endpoint("models.actor", settings.models.default, engine)))
    return 100 * tokens["cached"] / tokens["all"]


def cache_on_replicas() -> Runs:
    with tempfile.TemporaryDirectory() as folder:
        model = str(save_tiny_model(Path(folder)))
        one, four, unrouted = (_percent_cached(model, *each) for each in ((1, True), (4, True), (4, False)))
        yield {
            "% on one replica": one,
            "% on four": four,
            "% on four, each call to any": unrouted,
            "% of one replica's": 100 * four / one,
        }
