"""Hosting models on Ray Serve: which engine runs them, on what, and the replica of the transformers engine."""

import json
import logging
import math
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from ray import serve
from ray.serve.config import RequestRouterConfig

from negotiation.config import EngineSettings
from negotiation.core.errors import UserError
from negotiation.llm.engines.schema import ApiError, parse_request
from negotiation.llm.engines.vllm_protocol import has_float32_adapters
from negotiation.llm.engines.weights import ModelFamily, group_by_base
from negotiation.runtime.applications import LIFECYCLE, current_job, deployed, end_with, start_serve
from negotiation.runtime.cluster import BRIEF_SPINNING
from negotiation.runtime.ray_private import keep_replica_on_loopback
from negotiation.runtime.resources import gpus_for, require_resources

logger = logging.getLogger(__name__)


# An engine keeps its own queue, and shares prefixes only among the requests that it can see.
_MAX_ONGOING_REQUESTS = 1024
# Serve's prefix-aware router comes only with vLLM. This one hashes each call's `AFFINITY`.
_BY_AFFINITY = "ray.serve.experimental.consistent_hash_router.ConsistentHashRouter"


@dataclass(frozen=True)
class Hosting:
    families: list[ModelFamily]
    settings: EngineSettings
    gpu: bool
    vllm: bool
    gpu_share: float
    """The share of one GPU that a replica of the transformers engine takes."""
    least_replicas: int = 1

    @classmethod
    def planned(cls, weights: Mapping[str, str], settings: EngineSettings, plain: Collection[str] = ()) -> "Hosting":
        """Chooses the engine and the device. Under an autoscaler it first waits for the GPUs that it may get.

        `weights` gives each name's hub model, model folder or LoRA folder. `plain` names are not chat models.
        """
        families, installed = group_by_base(weights, plain), bool(find_spec("vllm"))
        if settings.kind == "vllm" and not installed:
            raise UserError("engine.kind=vllm needs the extra: pip install '.[vllm]'.")
        wanted = len(families) * settings.tensor_parallel
        gpus = gpus_for(settings.device, wanted)
        gpu = settings.device == "gpu" or gpus > 0
        # vLLM takes whole GPUs, where the other engine's replicas can share one.
        vllm = settings.kind == "vllm" or (settings.kind == "auto" and installed and gpu and gpus >= wanted)
        if vllm and gpu and any(has_float32_adapters(family, settings) for family in families):
            if settings.kind == "vllm" or settings.tensor_parallel > 1:
                raise UserError(
                    "vLLM cannot serve an adapter in float32 on a GPU. Set engine.dtype=bfloat16, or "
                    "engine.kind=transformers with engine.tensor_parallel=1."
                )
            vllm = False
        if families and settings.tensor_parallel > 1 and not vllm:
            raise UserError(
                f"engine.tensor_parallel={settings.tensor_parallel} needs vLLM and {wanted} GPU; "
                f"the engine can have {gpus:g}."
            )
        replicas_per_gpu = math.ceil(max(len(families), 1) / max(gpus, 1))
        return cls(families, settings, gpu, vllm, math.floor(100 / replicas_per_gpu) / 100 if gpu else 0)

    @property
    def demand(self) -> dict[str, float]:
        """The CPUs and GPUs that one replica of each model family takes."""
        cpus, gpus, parts = 1, self.gpu_share, self.settings.tensor_parallel
        if self.vllm:
            cpus, gpus = (1, parts) if self.gpu else (1 + 2 * parts, 0)
        return {"CPU": cpus * len(self.families), "GPU": gpus * len(self.families)}

    def applications(self, job: str | None) -> list[Any]:
        """A Serve application for each model family. They end with the Ray job, if one is given."""
        # A Serve config deploys these by itself, and would wait for ever for nodes that cannot come.
        require_resources("The model engine", self.demand)
        return [self._application(f"model-{index}", family, job) for index, family in enumerate(self.families)]

    def _application(self, name: str, family: ModelFamily, job: str | None) -> Any:
        settings = self.settings
        options: dict[str, Any] = {"name": name, "max_ongoing_requests": _MAX_ONGOING_REQUESTS, **LIFECYCLE}
        if settings.replicas > 1:
            options["request_router_config"] = RequestRouterConfig(request_router_class=_BY_AFFINITY)
            limits = {"min_replicas": self.least_replicas, "max_replicas": settings.replicas}
            options["autoscaling_config"] = {**limits, "target_ongoing_requests": settings.max_batch}
        if self.vllm:
            from negotiation.llm.engines.vllm_replica import vllm_application

            return vllm_application(family, settings, self.gpu, options, job)
        resources = {"num_cpus": 1, "num_gpus": self.gpu_share}
        deployment = serve.deployment(ModelReplica, ray_actor_options=resources, **options)
        return deployment.bind(family, settings, "cuda" if self.gpu else "cpu", job)

    def by_name(self, handles: list[Any]) -> dict[str, Any]:
        return {name: each for family, each in zip(self.families, handles, strict=True) for name in family.adapters}

    @contextmanager
    def running(self) -> Iterator[dict[str, Any]]:
        """Starts the engines on the running Ray, and yields a handle for each served name."""
        applications = self.applications(current_job())
        start_serve()
        with deployed(applications, "The model engine", self.demand) as handles:
            if errors := [error for handle in handles if (error := handle.load_error.remote().result())]:
                raise UserError("\n".join(errors))
            yield self.by_name(handles)


class ModelReplica:
    """The Serve replica that holds one model family on the transformers engine."""

    def __init__(self, family: ModelFamily, settings: EngineSettings, device: str, job: str | None) -> None:
        self._names = list(family.adapters)
        self._load_error: str | None = None
        end_with(job)
        keep_replica_on_loopback()
        _use_the_cores()
        from negotiation.llm.engines.local.chat import LocalModel

        # Serve answers a failed constructor with retries and a traceback, so the cause is kept for the caller.
        try:
            self._model = LocalModel(family, settings, device)
        except UserError as error:
            self._load_error = str(error)

    async def load_error(self) -> str | None:
        return self._load_error

    async def answer(self, body: bytes) -> tuple[int, str]:
        """The status and the JSON that answer a chat completions request."""
        try:
            return 200, json.dumps(await self._model.complete(parse_request(body, self._names)))
        except ApiError as error:
            return error.status, json.dumps(error.body)
        except Exception as error:
            logger.exception("A completion failed")
            failure = ApiError(500, self._load_error or f"The engine failed on this request: {error}")
            return 500, json.dumps(failure.body)


def _use_the_cores() -> None:
    """Lets torch use every core. Ray limits an actor's threads to the CPUs that it reserved, here one."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.update(BRIEF_SPINNING)
    import torch

    from negotiation.llm.engines.hardware import usable_cores

    torch.set_num_threads(usable_cores())
