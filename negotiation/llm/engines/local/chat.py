"""Chat completions from one loaded model family."""

import asyncio
from typing import Any

from negotiation.config import EngineSettings
from negotiation.llm.engines.exchange import Exchange, Written
from negotiation.llm.engines.families import ModelFamily
from negotiation.llm.engines.hardware import free_bytes
from negotiation.llm.engines.local.batching import Engine
from negotiation.llm.engines.local.generation import Generation, Sample
from negotiation.llm.engines.local.loading import load
from negotiation.llm.engines.local.sampling import Sampling
from negotiation.llm.engines.schema import ChatRequest
from negotiation.llm.engines.weights import on_disk


class ChatModel:
    def __init__(self, family: ModelFamily, settings: EngineSettings, device: str) -> None:
        self._adapters = {name: folder and on_disk(folder) for name, folder in family.adapters.items()}
        self._loaded = load(family, device, settings.dtype)
        self._engine = Engine(self._loaded.model, settings.max_batch, settings.cache_tokens, free_bytes(device))

    async def complete(self, request: ChatRequest) -> dict[str, Any]:
        exchange = Exchange(self._loaded.chat_format, request, self._loaded.end_tokens)
        choices = request.structured_outputs
        generation = Generation(
            prompt=exchange.prompt,
            max_tokens=exchange.token_limit(self._loaded.model.context_length),
            end_tokens=exchange.end_tokens,
            adapter=self._adapters[request.model],
            sampling=Sampling(request.temperature, request.top_p, request.top_logprobs if request.logprobs else None),
            n=request.n,
            seed=request.seed,
            choices=exchange.codec.encode(choices.choice) if choices else None,
            should_stop=exchange.has_stopped if exchange.stop else None,
        )
        result = await asyncio.wrap_future(self._engine.submit(generation))
        return exchange.answer([_written(sample, request.logprobs) for sample in result.samples], result.cached_tokens)


def _written(sample: Sample, with_logprobs: bool) -> Written:
    positions = [(drawn.logprob, drawn.alternatives) for drawn in sample.drawn] if with_logprobs else []
    return Written(sample.output, sample.finish_reason, positions)
