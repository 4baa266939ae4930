"""Every use of a name that Ray may drop in any release. Check each before raising Ray's upper bound."""

import ipaddress
import json
import logging
import tempfile
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch


def connect(**options: Any) -> None:
    """Calls `ray.init` without Ray's handlers of SIGTERM, which it has no option for.

    They would print a native stack dump and call `sys.exit`, which aborts a process that is waiting inside Ray.
    """
    import ray

    with (
        patch("ray._private.utils.set_sigterm_handler"),
        patch("ray._private.ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
    ):
        ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)


def without_idle_services() -> AbstractContextManager[Any]:
    """Leaves the autoscaler and log monitor out of a private Ray, and frees its agent from a fixed port.

    A second Ray on the machine would spend seconds waiting for that port.
    """
    from ray._private.parameter import RayParams

    lean = partial(RayParams, no_monitor=True, include_log_monitor=False, dashboard_agent_listen_port=0)
    return patch("ray._private.parameter.RayParams", lean)


def keep_driver_on_loopback() -> None:
    """Keeps this process's Ray to loopback. Ray read its switch from the environment when it was imported."""
    from ray._private import ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False


def launch_node(head: bool, **options: Any) -> Any:
    """Starts a node as `ray start` does. That command itself refuses to join a cluster that is kept to loopback."""
    from ray._private import node, parameter, utils

    started = node.Node(parameter.RayParams(**options), head=head)
    # A job finds its cluster by this note, or else takes any Ray on the machine for it.
    utils.write_ray_address(started.gcs_address)
    return started


def cpus_in_quota() -> float:
    from ray._private.utils import get_num_cpus

    return float(get_num_cpus())


def free_memory() -> int:
    """The free memory in bytes, within a container's limit."""
    from ray._common.utils import get_system_memory
    from ray._private.utils import get_used_memory

    return int(get_system_memory() - get_used_memory())


def worker_output() -> Path:
    """The file that takes the standard output of this worker and of its subprocesses."""
    from ray._private.worker import global_worker

    return Path(global_worker.get_out_file_path())


def has_ended(job: str) -> bool:
    from ray._private.state import jobs

    return any(each["JobID"] == job and each["IsDead"] for each in jobs())


def serve_client(required: bool = False) -> Any:
    """Serve's client, or None if Serve is not running. Only it tells Serve's address, and each replica's node."""
    from ray.serve.context import _get_global_client

    return _get_global_client(raise_if_no_controller_running=required)


def delete_in_haste(applications: list[str]) -> None:
    """Deletes applications, waiting 5 s at most. If a signal has ended Ray too, `serve.delete` would hang."""
    import ray

    with suppress(ray.exceptions.RayError):
        if client := serve_client():
            ray.wait([client._controller.delete_apps.remote(applications)], timeout=5)


def keep_replica_on_loopback() -> None:
    """Binds a replica's port for its peers to loopback, if Ray is confined to it. Call it in the constructor.

    Serve opens that port after the constructor, on all interfaces, and has no setting for it.
    """
    import ray
    from ray.serve._private import replica

    node, add_port = ray.util.get_node_ip_address(), replica.add_port_to_grpc_server
    if ipaddress.ip_address(node).is_loopback:
        replica.add_port_to_grpc_server = lambda server, address: add_port(server, address.replace("[::]", node))


def found_no_room(training_error: Exception) -> bool:
    from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError

    return isinstance(getattr(training_error, "controller_failure", None), WorkerGroupStartupTimeoutError)


def torch_config(backend: str) -> Any:
    """How Ray Train's workers find each other: through a file, on a Ray that is confined to loopback.

    torch's TCP store listens on every interface whatever its address, and asks the name server who its peers are.
    """
    import ray
    from ray.train.torch import TorchConfig
    from ray.train.torch.config import _set_torch_distributed_env_vars, _setup_torch_process_group, _TorchBackend

    class FileBackend(_TorchBackend):
        def on_start(self, worker_group: Any, backend_config: Any) -> None:
            self._folder = tempfile.TemporaryDirectory(prefix="negotiation-rendezvous-")
            address, workers = Path(self._folder.name, "store").as_uri(), len(worker_group)
            worker_group.execute(_set_torch_distributed_env_vars)
            on, join, backend = worker_group.execute_single_async, _setup_torch_process_group, backend_config.backend
            ray.get([on(rank, join, backend, rank, workers, address) for rank in range(workers)])

        def on_shutdown(self, worker_group: Any, backend_config: Any) -> None:
            super().on_shutdown(worker_group, backend_config)
            self._folder.cleanup()

    class FileConfig(TorchConfig):
        backend_cls = FileBackend

    confined = ipaddress.ip_address(ray.util.get_node_ip_address()).is_loopback
    return (FileConfig if confined else TorchConfig)(backend=backend)


@dataclass(frozen=True)
class Autoscaling:
    exists: bool
    starting: bool = False
    """Whether any node is on its way."""
    failures: tuple[tuple[float, str], ...] = ()
    """When and why nodes could not be started."""
    refused: frozenset[str] = frozenset()
    """The ids of the placement groups that no node which it may add would hold. Version 1 does not say."""


def autoscaling() -> Autoscaling:
    """The autoscaler's state, read where `ray status` reads it. Ray does not tell a job how far it may grow."""
    from ray.autoscaler.v2.utils import is_autoscaler_v2

    return _autoscaler_v2() if is_autoscaler_v2(fetch_from_server=True) else _autoscaler_v1()


def _autoscaler_v2() -> Autoscaling:
    from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    status = GetClusterStatusReply.FromString(internal_kv_get_gcs_client().get_cluster_status())
    state = status.autoscaling_state
    return Autoscaling(
        exists=any(node.instance_id for node in status.cluster_resource_state.node_states),
        starting=bool(state.pending_instance_requests or state.pending_instances),
        failures=tuple((each.failed_ts, each.reason) for each in state.failed_instance_requests),
        refused=frozenset(each.details.partition(":")[0] for each in state.infeasible_gang_resource_requests),
    )


def _autoscaler_v1() -> Autoscaling:
    from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
    from ray.experimental.internal_kv import _internal_kv_get

    report = json.loads(_internal_kv_get(DEBUG_AUTOSCALING_STATUS) or "{}").get("autoscaler_report")
    if not report:
        return Autoscaling(exists=False)
    kinds = report["node_availability_summary"]["node_availabilities"].values()
    return Autoscaling(
        # A cluster of fixed size has this report too, with a made-up type for each node.
        exists=not all(kind.startswith("node_") for kind in report["active_nodes"]),
        starting=bool(report["pending_launches"] or report["pending_nodes"]),
        failures=tuple(
            (each["last_checked_timestamp"], each["unavailable_node_information"]["description"])
            for each in kinds
            if not each["is_available"]
        ),
    )
