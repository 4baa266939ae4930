"""The Serve replica that holds one model family on vLLM. Importing it needs the `vllm` extra."""

import json
import uuid
from typing import Any

import ray
from ray.serve.llm import LLMConfig, build_llm_deployment
from ray.serve.llm.deployment import LLMServer
from ray.serve.llm.openai_api_models import CompletionRequest

from negotiation.config import EngineSettings
from negotiation.llm.engines import vllm_protocol
from negotiation.llm.engines.chat_format import load_chat_format
from negotiation.llm.engines.exchange import Exchange
from negotiation.llm.engines.schema import ApiError, parse_request
from negotiation.llm.engines.weights import ModelFamily, loading, local_source, on_disk
from negotiation.runtime.applications import end_with, with_logged_cause
from negotiation.runtime.ray_private import keep_replica_on_loopback
from negotiation.runtime.store.storage import is_remote


def vllm_application(
    family: ModelFamily, settings: EngineSettings, gpu: bool, options: dict[str, Any], job: str | None
) -> Any:
    return build_llm_deployment(
        LLMConfig(**vllm_protocol.llm_config(family, settings, gpu)),
        deployment_cls=VllmReplica,
        bind_kwargs={"family": family, "job": job},
        override_serve_options=options,
    )


def _is_on_one_node() -> bool:
    nodes = ray.util.placement_group_table(ray.util.get_current_placement_group())["bundles_to_node_id"]
    return len(set(nodes.values())) == 1


class VllmReplica(LLMServer):
    async def __init__(self, llm_config: LLMConfig, family: ModelFamily, job: str | None) -> None:  # type: ignore[misc]
        from vllm.entrypoints.openai.models.protocol import LoRAModulePath

        end_with(job)
        keep_replica_on_loopback()
        adapters = vllm_protocol.adapter_names(family)
        self._served = {
            name: adapters[folder] if folder else llm_config.model_id for name, folder in family.adapters.items()
        }
        engine = llm_config.get_engine_config()
        # Given a name, vLLM asks the hub even about a cached model. The cache's folder holds only the main revision,
        # and may be missing on another node.
        if _is_on_one_node() and not (is_remote(family.base) or engine.engine_kwargs.get("revision")):
            engine.hf_model_id = local_source(family.base)
        # Ray's own multiplexing takes only cloud addresses, so the adapters are vLLM's static ones.
        if modules := [LoRAModulePath(name, on_disk(folder)) for folder, name in adapters.items()]:
            engine.frontend_kwargs["lora_modules"] = modules
        with with_logged_cause():
            await super().__init__(llm_config)
        with loading(f"the model {family.base}"):
            # By now this is the folder that Ray has downloaded.
            self._format = load_chat_format(engine.actual_hf_model_id, family.template)

    async def load_error(self) -> None:
        """Reports no error: vLLM's failures end the constructor, and Serve reports those."""

    async def answer(self, body: bytes) -> tuple[int, str]:
        try:
            request = parse_request(body, self._served)
            exchange = Exchange(self._format, request)
        except ApiError as error:
            return error.status, json.dumps(error.body)
        fields = vllm_protocol.completion_fields(request, exchange) | {"model": self._served[request.model]}
        # All the calls of one served turn have the same Serve request id, and vLLM needs each to have its own.
        (answer,) = [
            each async for each in await self.completions(CompletionRequest(**fields, request_id=uuid.uuid4().hex))
        ]
        if hasattr(answer, "error"):
            return answer.error.code, answer.model_dump_json()
        return 200, json.dumps(vllm_protocol.chat_answer(answer.model_dump(), request, exchange))
