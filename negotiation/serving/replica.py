"""The Serve replica that holds one model family and answers the OpenAI routes."""

import logging
import os
from collections.abc import Mapping
from typing import Any

import ray
from ray.serve.handle import DeploymentHandle
from starlette.requests import Request
from starlette.responses import JSONResponse

from negotiation.config import EngineSettings
from negotiation.errors import UserError
from negotiation.serving.schema import ApiError, ChatRequest, parse_request
from negotiation.serving.weights import ModelFamily

logger = logging.getLogger(__name__)

Answer = tuple[int, dict[str, Any]]


class ModelReplica:
    """One family's replica is also the ingress, and passes on requests for `others`: no process only routes."""

    def __init__(
        self, family: ModelFamily, settings: EngineSettings, device: str, others: Mapping[str, DeploymentHandle]
    ) -> None:
        self._names = [*family.adapters, *others]
        self._others = others
        self._load_error: str | None = None
        _use_the_cores()
        from negotiation.serving.engine.chat import ChatModel

        # Serve answers a failed constructor with retries and a traceback, so the cause is kept for /v1/models.
        try:
            self._model = ChatModel(family, settings, device)
        except UserError as error:
            self._load_error = str(error)

    async def __call__(self, http: Request) -> JSONResponse:
        route = (http.method, http.url.path.removeprefix(http.scope["root_path"]))
        try:
            if route == ("GET", "/v1/models"):
                return JSONResponse(await self._list_models())
            if route != ("POST", "/v1/chat/completions"):
                raise ApiError(404, f"There is no route {' '.join(route)}.", "unknown_url")
            status, body = await self._dispatch(parse_request(await http.body()))
        except ApiError as error:
            status, body = error.status, error.body
        return JSONResponse(body, status)

    async def load_error(self) -> str | None:
        return self._load_error

    async def complete(self, request: ChatRequest) -> Answer:
        try:
            return 200, await self._model.complete(request)
        except ApiError as error:
            return error.status, error.body
        except Exception as error:
            logger.exception("A completion failed")
            return 500, ApiError(500, self._load_error or f"The engine failed on this request: {error}").body

    async def _dispatch(self, request: ChatRequest) -> Answer:
        if request.model not in self._names:
            message = f"The model `{request.model}` does not exist. This server has: {', '.join(self._names)}."
            raise ApiError(404, message, "model_not_found", "model")
        if request.model not in self._others:
            return await self.complete(request)
        answer: Answer = await self._others[request.model].complete.remote(request)
        return answer

    async def _list_models(self) -> dict[str, Any]:
        errors = [self._load_error, *[await other.load_error.remote() for other in self._others.values()]]
        if any(errors):
            raise ApiError(503, "\n".join(dict.fromkeys(filter(None, errors))), "model_not_loaded")
        models = [{"id": name, "object": "model", "created": 0, "owned_by": "negotiation"} for name in self._names]
        return {"object": "list", "data": models}


def _use_the_cores() -> None:
    """Ray limits an actor's threads to the CPUs that it reserved, which for a replica is one."""
    # The proxy and the rollout actors share these cores. Threads that spin while they wait take the core from the one
    # they wait for, which makes a pass many times slower. OpenMP reads this when torch is imported.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import torch

    here = ray.get_runtime_context().get_node_id()
    # In a container, Ray's count for the node is the CPU quota.
    granted = next(node["Resources"].get("CPU", 1) for node in ray.nodes() if node["NodeID"] == here)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    physical = torch.cpu.get_capabilities().get("num_physical_cores") or allowed
    torch.set_num_threads(max(1, int(min(granted, allowed, physical))))
