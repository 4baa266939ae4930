"""Start and stop the embedded model endpoint on Ray Serve."""

import http.client
import json
import logging
import math
import socket
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import ray
from ray import serve
from ray.serve.context import _get_global_client

from negotiation.config import EngineSettings
from negotiation.errors import UserError
from negotiation.runtime.cluster import require_resources, uses_gpu
from negotiation.serving.replica import ModelReplica
from negotiation.serving.weights import ModelFamily, group_by_base

_LOOPBACK = "127.0.0.1"
_QUIET = {"log_level": "WARNING", "enable_access_log": False}
# The engine keeps its own queue, and shares prefixes only among the requests that it can see.
_MAX_ONGOING_REQUESTS = 1024
_LIFECYCLE = {
    "logging_config": _QUIET,
    "max_constructor_retry_count": 1,
    "graceful_shutdown_wait_loop_s": 0.05,
    "graceful_shutdown_timeout_s": 2,
    # A machine that is busy with the model itself can be slow to answer.
    "health_check_timeout_s": 300,
}


@contextmanager
def local_endpoint(weights: Mapping[str, str], settings: EngineSettings) -> Iterator[str]:
    """Serve each name's hub model, model folder or LoRA folder on the running Ray, and yield the base URL."""
    if not weights:
        raise ValueError("An endpoint needs at least one model.")
    application = _application(group_by_base(weights), settings)
    # Unique, because other jobs on the cluster have endpoints of their own.
    name = f"engine-{uuid.uuid4().hex[:8]}"
    with _quiet_serve(), ExitStack() as cleanup:
        host, port = _proxy_address()
        targets = [serve.RunTarget(application, name=name, route_prefix=f"/{name}")]
        nodes = [node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]]
        # Nodes on one machine share its loopback, and so its proxy.
        if len(set(nodes)) > 1:
            targets.append(serve.RunTarget(_proxy_anchors(len(nodes)), name=f"{name}-proxies", route_prefix=None))
        for target in targets:
            cleanup.callback(serve.delete, target.name)
        try:
            serve.run_many(targets)
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            raise UserError(f"The endpoint for {', '.join(weights.values())} did not start: {cause}") from error
        _require_loaded(host, port, f"/{name}/v1/models")
        yield f"http://{host}:{port}/{name}/v1"


def _application(families: list[ModelFamily], settings: EngineSettings) -> Any:
    on_gpu = uses_gpu(settings.device)
    require_resources("The model endpoint", {"CPU": len(families), "GPU": 1 if on_gpu else 0})
    resources: dict[str, float] = {"num_cpus": 1}
    if on_gpu:
        replicas_per_gpu = math.ceil(len(families) / ray.cluster_resources()["GPU"])
        resources["num_gpus"] = math.floor(100 / replicas_per_gpu) / 100

    def bind(index: int, others: Mapping[str, Any]) -> Any:
        deployment = serve.deployment(
            ModelReplica,
            name=f"model-{index}",
            ray_actor_options=resources,
            max_ongoing_requests=_MAX_ONGOING_REQUESTS,
            **_LIFECYCLE,
        )
        return deployment.bind(families[index], settings, "cuda" if on_gpu else "cpu", others)

    others: dict[str, Any] = {}
    for index in range(1, len(families)):
        others |= dict.fromkeys(families[index].adapters, bind(index, {}))
    return bind(0, others)


class _ProxyAnchor:
    """Does nothing. Serve runs a proxy only on the head and on nodes that hold a replica."""


def _proxy_anchors(nodes: int) -> Any:
    options = {"num_replicas": nodes, "max_replicas_per_node": 1, "ray_actor_options": {"num_cpus": 0}}
    return serve.deployment(_ProxyAnchor, **options, **_LIFECYCLE).bind()


def _proxy_address() -> tuple[str, int]:
    """A cluster has one Serve, whose address is fixed by whoever starts it. It stays up for the next endpoint."""
    if _get_global_client(raise_if_no_controller_running=False) is None:
        http_options = {"host": _LOOPBACK, "port": _free_port()}
        serve.start(proxy_location="EveryNode", http_options=http_options, logging_config=_QUIET)
    options = _get_global_client().http_config
    if options.ssl_certfile or not serve.status().proxies:
        raise UserError("Ray Serve runs on this cluster without a plain HTTP proxy. Give each model a base_url.")
    host = _LOOPBACK if options.host in ("0.0.0.0", "::") else options.host
    return f"[{host}]" if ":" in host else host, options.port


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((_LOOPBACK, 0))
        return int(probe.getsockname()[1])


def _require_loaded(host: str, port: int, path: str) -> None:
    with closing(http.client.HTTPConnection(f"{host}:{port}", timeout=120)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        body = response.read().decode()
    if response.status != 200:
        is_ours = response.getheader("content-type") == "application/json"
        raise UserError(json.loads(body)["error"]["message"] if is_ours else f"The model endpoint answers: {body}")


@contextmanager
def _quiet_serve() -> Iterator[None]:
    logger = logging.getLogger("ray.serve")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
