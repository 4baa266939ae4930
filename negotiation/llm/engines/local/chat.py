"""A model family in memory, which answers chat completions."""

import asyncio
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from negotiation.config import EngineSettings
from negotiation.llm.engines.chat_format import load_chat_format
from negotiation.llm.engines.exchange import Exchange
from negotiation.llm.engines.hardware import expect_varied_lengths, free_bytes, has_fast_bfloat16
from negotiation.llm.engines.local.batching import Engine, Generation, Sampling
from negotiation.llm.engines.local.model import PackedModel
from negotiation.llm.engines.schema import ChatRequest
from negotiation.llm.engines.weights import ModelFamily, loading, local_source, on_disk


class LocalModel:
    """Loads a model family, and generates from it on an `Engine`."""

    def __init__(self, family: ModelFamily, settings: EngineSettings, device: str) -> None:
        expect_varied_lengths()
        self._adapters = {name: folder and on_disk(folder) for name, folder in family.adapters.items()}
        with loading(f"the model {family.base}"):
            source = local_source(on_disk(family.base))
            if Path(source).is_dir() and not Path(source, "config.json").is_file():
                raise ValueError("the folder has neither config.json nor adapter_config.json")
            self.chat_format = load_chat_format(source, family.template)
            model, report = AutoModelForCausalLM.from_pretrained(
                source, dtype=choose_dtype(settings.dtype, device), trust_remote_code=False, output_loading_info=True
            )
            if report["missing_keys"]:
                raise ValueError(f"its weights lack {min(report['missing_keys'])}")
            declared = model.generation_config.eos_token_id
            self._end_tokens = set(declared if isinstance(declared, list) else [declared]) - {None}
            self.model = PackedModel(model.to(device).eval(), set(filter(None, self._adapters.values())))
        self._engine = Engine(self.model, settings.max_batch, settings.cache_tokens, free_bytes(device))

    async def complete(self, request: ChatRequest) -> dict[str, Any]:
        exchange = Exchange(self.chat_format, request, self._end_tokens)
        choices = request.structured_outputs
        generation = Generation(
            prompt=exchange.prompt,
            max_tokens=exchange.token_limit(self.model.context_length),
            end_tokens=exchange.end_tokens,
            adapter=self._adapters[request.model],
            sampling=Sampling(request.temperature, request.top_p, request.top_logprobs if request.logprobs else None),
            n=request.n,
            seed=request.seed,
            choices=exchange.codec.encode(choices.choice) if choices else None,
            should_stop=exchange.has_stopped if exchange.stop else None,
        )
        result = await asyncio.wrap_future(self._engine.submit(generation))
        samples = [(each.drawn, each.finish_reason) for each in result.samples]
        return exchange.answer(samples, result.cached_tokens)


def choose_dtype(setting: str, device: str) -> torch.dtype:
    if setting != "auto":
        return getattr(torch, setting)
    return torch.bfloat16 if has_fast_bfloat16(device != "cpu") else torch.float32
