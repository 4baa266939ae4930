"""What the cluster has. Ray waits for ever for what no node can give; these checks fail instead."""

import math
import time
import uuid
from collections.abc import Mapping
from pathlib import Path

from negotiation.errors import UserError
from negotiation.runtime.storage import Place

SECONDS_FOR_NODES_TO_JOIN = 30.0
SECONDS_FOR_ROOM = 180.0
_SECONDS_FOR_AN_AUTOSCALER = 1200.0


def _autoscaler_limits() -> dict[str, float] | None:
    from ray._private.state import state

    limits: dict[str, float] | None = state.get_max_resources_from_cluster_config()
    return limits


def supply() -> dict[str, float]:
    """What the cluster has, or may grow to."""
    import ray

    present, possible = ray.cluster_resources(), _autoscaler_limits() or {}
    return {name: max(present.get(name, 0), possible.get(name, 0)) for name in {*present, *possible}}


def seconds_to_find_room() -> float:
    return _SECONDS_FOR_AN_AUTOSCALER if _autoscaler_limits() else SECONDS_FOR_ROOM


def uses_gpu(device: str) -> bool:
    """Whether work with this `device` setting goes to GPUs on the current cluster."""
    return device == "gpu" or (device == "auto" and supply().get("GPU", 0) > 0)


def require_resources(purpose: str, demand: Mapping[str, float]) -> None:
    deadline = time.monotonic() + SECONDS_FOR_NODES_TO_JOIN
    while short := [name for name, amount in demand.items() if supply().get(name, 0) < amount]:
        if time.monotonic() >= deadline:
            gaps = [f"needs {demand[name]:g} {name}, the cluster has {supply().get(name, 0):g}" for name in short]
            raise UserError(f"{purpose} {'; '.join(gaps)}.")
        time.sleep(1)


def times_that_fit(demand: Mapping[str, float]) -> int:
    has = supply()
    return min(math.floor(has.get(name, 0) / amount) for name, amount in demand.items() if amount)


def no_room(purpose: str, demand: Mapping[str, float]) -> UserError:
    """For work that the cluster could hold, and that other work has kept out."""
    import ray

    free, total = ray.available_resources(), ray.cluster_resources()
    gaps = [
        f"needs {amount:g} {name}, {free.get(name, 0):g} of {total.get(name, 0):g} are free"
        for name, amount in demand.items()
        if amount
    ]
    return UserError(f"{purpose} found no room: {'; '.join(gaps)}.")


def require_visible(folder: Place) -> None:
    """Training, the engine and the planners read and write the run folder on whichever node they land."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    nodes = [node for node in ray.nodes() if node["Alive"]]
    if len(nodes) == 1:
        return
    marker = folder / f".seen-{uuid.uuid4().hex[:8]}"
    marker.write(b"")
    look = ray.remote(num_cpus=0)(_sees)
    try:
        strategies = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes]
        seen = ray.get([look.options(scheduling_strategy=each).remote(marker) for each in strategies])
    finally:
        marker.delete()
    if blind := [node["NodeManagerAddress"] for node, sees in zip(nodes, seen, strict=True) if not sees]:
        raise UserError(
            f"out={folder} cannot be seen from the node {blind[0]}. Use a path that every node mounts, or object "
            "storage that every node has keys for."
        )


def _sees(marker: Place) -> bool:
    try:
        return marker.exists()
    except UserError:
        return False


def require_lasting(folder: Place) -> None:
    """`ray job submit --working-dir` runs a job in a copy of that folder, on one node, and deletes it afterwards."""
    if not folder.remote and "working_dir_files" in Path(folder.path).parts:
        raise UserError(
            "A relative `out` would be deleted with the job's working directory. Give an absolute path that every "
            "node mounts, or an s3:// address."
        )
