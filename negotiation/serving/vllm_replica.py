"""The Serve replica that holds one model family on vLLM. Importing it needs the `vllm` extra."""

import json
import uuid
from typing import Any

from ray.serve.llm import LLMConfig, build_llm_deployment
from ray.serve.llm.deployment import LLMServer
from ray.serve.llm.openai_api_models import ChatCompletionRequest

from negotiation.config import EngineSettings
from negotiation.runtime.storage import Place
from negotiation.runtime.weights import on_disk
from negotiation.serving.loopback import keep_replica_on_loopback
from negotiation.serving.orphans import end_with
from negotiation.serving.schema import ApiError, parse_request
from negotiation.serving.weights import ModelFamily

_BASE = "base"
_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)


def vllm_application(
    family: ModelFamily, settings: EngineSettings, gpu: bool, options: dict[str, Any], job: str | None
) -> Any:
    engine: dict[str, Any] = {
        "dtype": settings.dtype,
        "max_num_seqs": settings.max_batch,
        "tensor_parallel_size": settings.tensor_parallel,
        "enable_prefix_caching": True,
        "enable_prompt_tokens_details": True,
        # Otherwise the model's own generation config fills in whatever a request leaves out.
        "generation_config": "vllm",
    }
    if adapters := _adapters(family):
        rank = max(json.loads((Place(folder) / "adapter_config.json").read())["r"] for folder in adapters)
        fitting = next((each for each in _LORA_RANKS if each >= rank), rank)
        engine |= {"enable_lora": True, "max_loras": len(adapters), "max_lora_rank": fitting}
    engine |= {"chat_template": family.template} if family.template else {}
    engine |= {} if gpu else {"distributed_executor_backend": "mp"}
    config = LLMConfig(
        model_loading_config={"model_id": _BASE, "model_source": family.base},
        engine_kwargs=engine | settings.vllm,
        runtime_env={"env_vars": {"VLLM_NO_USAGE_STATS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}},
        **({} if gpu else {"accelerator_config": {"kind": "cpu"}}),
    )
    arguments = {"family": family, "job": job}
    return build_llm_deployment(
        config, deployment_cls=VllmReplica, bind_kwargs=arguments, override_serve_options=options
    )


def _adapters(family: ModelFamily) -> dict[str, str]:
    """vLLM's name for each adapter's folder. It keys the prefix cache too."""
    folders = sorted({folder for folder in family.adapters.values() if folder})
    return {folder: f"adapter-{number}" for number, folder in enumerate(folders)}


class VllmReplica(LLMServer):
    async def __init__(self, llm_config: LLMConfig, family: ModelFamily, job: str | None) -> None:  # type: ignore[misc]
        from vllm.entrypoints.openai.models.protocol import LoRAModulePath

        end_with(job)
        keep_replica_on_loopback()
        self._served = {
            name: _adapters(family)[folder] if folder else _BASE for name, folder in family.adapters.items()
        }
        # Ray's own multiplexing takes only cloud addresses, so the adapters are vLLM's static ones.
        if modules := [LoRAModulePath(name, on_disk(folder)) for folder, name in _adapters(family).items()]:
            llm_config.get_engine_config().frontend_kwargs["lora_modules"] = modules
        await super().__init__(llm_config)

    async def load_error(self) -> None:
        """vLLM's failures end the constructor, and Serve reports them."""

    async def answer(self, body: bytes) -> tuple[int, str]:
        try:
            request = parse_request(body, self._served)
        except ApiError as error:
            return error.status, json.dumps(error.body)
        fields = request.model_dump(exclude_unset=True) | {"model": self._served[request.model]}
        # All the calls of one served turn have the same Serve request id, and vLLM needs each to have its own.
        (answer,) = [
            each async for each in await self.chat(ChatCompletionRequest(**fields, request_id=uuid.uuid4().hex))
        ]
        return answer.error.code if hasattr(answer, "error") else 200, answer.model_dump_json()
