"""What vLLM is told, and what it answers, as plain data. Importing this needs no vLLM."""

import json
from typing import Any

from negotiation.config import EngineSettings
from negotiation.core.seeds import digest
from negotiation.llm.engines.exchange import Drawn, Exchange
from negotiation.llm.engines.schema import ChatRequest
from negotiation.llm.engines.weights import ModelFamily, identity_of
from negotiation.runtime.store.storage import Place, is_remote

_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_AS_MUCH_AS_FITS = -1
_NO_OTHER_HOSTS = {"VLLM_NO_USAGE_STATS": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "USE_HUB_KERNELS": "0"}


def base_name(family: ModelFamily) -> str:
    """A unique name for the base model. Ray downloads it to a folder of this name, and trusts what it finds there."""
    return f"base-{digest(family.base, identity_of(family.base) if is_remote(family.base) else None)}"


def adapter_names(family: ModelFamily) -> dict[str, str]:
    """vLLM's name for each adapter's folder. It keys the prefix cache too."""
    folders = sorted({folder for folder in family.adapters.values() if folder})
    return {folder: f"adapter-{number}" for number, folder in enumerate(folders)}


def has_float32_adapters(family: ModelFamily, settings: EngineSettings) -> bool:
    """Whether adapters would run in float32. vLLM's LoRA kernels for a GPU take only 16-bit numbers."""
    return bool(adapter_names(family)) and settings.vllm.get("dtype", settings.dtype) in ("float32", "float")


def llm_config(family: ModelFamily, settings: EngineSettings, gpu: bool) -> dict[str, Any]:
    engine: dict[str, Any] = {
        "dtype": settings.dtype,
        "max_num_seqs": settings.max_batch,
        # Unset, it is the model's whole context, and vLLM does not start unless the cache can hold one such sequence.
        "max_model_len": _AS_MUCH_AS_FITS,
        "tensor_parallel_size": settings.tensor_parallel,
        "enable_prefix_caching": True,
        "enable_prompt_tokens_details": True,
        # Otherwise the model's own generation config fills in whatever a request leaves out.
        "generation_config": "vllm",
    }
    if adapters := adapter_names(family):
        rank = max(json.loads((Place(folder) / "adapter_config.json").read())["r"] for folder in adapters)
        fitting = next((each for each in _LORA_RANKS if each >= rank), rank)
        engine |= {"enable_lora": True, "max_loras": len(adapters), "max_lora_rank": fitting}
    engine |= {} if gpu else {"distributed_executor_backend": "mp"}
    return {
        "model_loading_config": {"model_id": base_name(family), "model_source": family.base},
        "engine_kwargs": engine | settings.vllm,
        "runtime_env": {"env_vars": _NO_OTHER_HOSTS},
        **({} if gpu else {"accelerator_config": {"kind": "cpu"}}),
    }


def completion_fields(request: ChatRequest, exchange: Exchange) -> dict[str, Any]:
    """A vLLM completion request, in tokens. vLLM's chat route would obey a control token in a message's text."""
    return request.model_dump(include={"temperature", "top_p", "n", "seed", "structured_outputs"}) | {
        "prompt": exchange.prompt,
        "max_tokens": request.max_completion_tokens or request.max_tokens,
        "stop": exchange.stop,
        "stop_token_ids": sorted(exchange.end_tokens),
        "logprobs": request.top_logprobs if request.logprobs else None,
        "return_token_ids": True,
        "return_tokens_as_token_ids": True,
    }


def chat_answer(completion: dict[str, Any], request: ChatRequest, exchange: Exchange) -> dict[str, Any]:
    def drawn(choice: dict[str, Any]) -> list[Drawn]:
        if not (logprobs := choice["logprobs"]):
            return list(map(Drawn, choice["token_ids"]))
        positions = zip(choice["token_ids"], logprobs["token_logprobs"], logprobs["top_logprobs"], strict=False)
        return [Drawn(token, own, _likeliest(others)[: request.top_logprobs]) for token, own, others in positions]

    cached = (completion["usage"].get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    return exchange.answer([(drawn(choice), choice["finish_reason"]) for choice in completion["choices"]], cached)


def _likeliest(logprobs: dict[str, float]) -> list[tuple[int, float]]:
    ranked = sorted(logprobs.items(), key=lambda each: -each[1])
    return [(int(token.removeprefix("token_id:")), logprob) for token, logprob in ranked]
