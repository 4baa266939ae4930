"""What the cluster has, and asking it for more. Ray waits for ever for what no node can give; these checks fail."""

import math
import time
import uuid
from collections.abc import Mapping

from negotiation.core.errors import UserError
from negotiation.runtime.progress import say
from negotiation.runtime.ray_private import autoscaling
from negotiation.runtime.store.storage import Place

SECONDS_FOR_NODES_TO_JOIN = 30.0
SECONDS_FOR_ROOM = 180.0
SECONDS_FOR_AN_AUTOSCALER = 1200.0

_limits: dict[tuple[str, str], float] = {}
"""Where growth has stopped, by cluster and resource. Each stage would otherwise wait to find that out again."""


def supply() -> dict[str, float]:
    """What the cluster has now, whether it is free or not."""
    import ray

    return dict(ray.cluster_resources())


def seconds_to_find_room() -> float:
    return SECONDS_FOR_AN_AUTOSCALER if autoscaling().exists else SECONDS_FOR_ROOM


def gpus_for(device: str, wanted: float) -> float:
    """The GPUs that work with this `device` setting can count on, once the cluster has been asked for `wanted`."""
    if device == "cpu":
        return 0
    grow_towards({"GPU": wanted})
    return supply().get("GPU", 0)


def uses_gpu(device: str) -> bool:
    """Whether work with this `device` setting goes to GPUs on the current cluster."""
    return device == "gpu" or gpus_for(device, 1) > 0


def grow_towards(demand: Mapping[str, float]) -> None:
    """Wait for as much of the demand as the cluster will add. One of fixed size is left as it is."""
    import ray

    # Without any CPU, nodes are still to come, whoever sends them.
    if supply().get("CPU") and not autoscaling().exists:
        return
    cluster = ray.get_runtime_context().gcs_address
    for name, amount in _gpus_first(demand):
        if not _ask_for(name, min(amount, _limits.get((cluster, name), amount))):
            _limits[cluster, name] = has = supply().get(name, 0)
            say(f"The cluster does not grow beyond {has:g} {name}.")


def require_resources(purpose: str, demand: Mapping[str, float]) -> None:
    """Wait until the cluster holds the demand, and fail if it will not."""
    for name, amount in _gpus_first(demand):
        if not _ask_for(name, amount):
            raise UserError(f"{purpose} needs {amount:g} {name}, the cluster has {supply().get(name, 0):g}.")


def _gpus_first(demand: Mapping[str, float]) -> list[tuple[str, float]]:
    """The demand with GPUs first, since their nodes bring CPUs too."""
    return sorted(demand.items(), key=lambda entry: entry[0] != "GPU")


def _ask_for(name: str, amount: float) -> bool:
    """Whether the cluster has that much in all, or grows to it.

    The request is placement groups, since they end with a job that is killed and add up between jobs. Ray's
    `request_resources` does neither. With one for each unit, an autoscaler that cannot give all gives what it can.
    """
    import ray

    if (short := amount - supply().get(name, 0)) <= 0:
        return True
    if autoscaling().exists:
        say(f"Asking the autoscaler for {math.ceil(short)} more {name}.")
    # Only what finds nothing free is a reason to add a node.
    units = math.ceil(short) + math.floor(ray.available_resources().get(name, 0))
    groups = [ray.util.placement_group([{name: 1}]) for _ in range(units)]
    try:
        return _grows_to(name, amount, {group.id.hex() for group in groups})
    finally:
        for group in groups:
            ray.util.remove_placement_group(group)


def _grows_to(name: str, amount: float, groups: set[str]) -> bool:
    """Waits for the cluster to hold `amount`. Returns False once no node has been on its way for a while.

    Nodes that never arrive are an error, so that work meant for GPUs does not slip onto CPUs.
    """
    began = last_sign = time.monotonic()
    earlier = autoscaling().failures
    while (has := supply().get(name, 0)) < amount:
        now, state = time.monotonic(), autoscaling()
        failures = sorted(set(state.failures) - set(earlier))
        # Nodes may be on their way for other jobs.
        if (state.starting or failures) and len(groups & state.refused) < amount - has:
            last_sign = now
        elif now - last_sign >= SECONDS_FOR_NODES_TO_JOIN:
            return False
        if now - began > SECONDS_FOR_AN_AUTOSCALER:
            cause = (
                f"The last launch failed: {failures[-1][1]}" if failures else "`ray status` shows what it waits for."
            )
            raise UserError(
                f"The run needs {amount:g} {name}, and after {SECONDS_FOR_AN_AUTOSCALER:g} s of asking the autoscaler "
                f"the cluster has {has:g}. {cause}"
            )
        time.sleep(0.5)
    return True


def times_that_fit(demand: Mapping[str, float]) -> int:
    has = supply()
    return min(math.floor(has.get(name, 0) / amount) for name, amount in demand.items() if amount)


def no_room(purpose: str, demand: Mapping[str, float]) -> UserError:
    """The error for work that the cluster could hold, and that other work has kept out."""
    import ray

    free, total = ray.available_resources(), ray.cluster_resources()
    gaps = [
        f"needs {amount:g} {name}, {free.get(name, 0):g} of {total.get(name, 0):g} are free"
        for name, amount in demand.items()
        if amount
    ]
    return UserError(f"{purpose} found no room: {'; '.join(gaps)}.")


def require_visible(folder: Place) -> None:
    """Fails unless every node sees the run folder, which training, engines and planners use wherever they land."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    if not supply().get("CPU"):
        # The head alone proves nothing, and the work will need a node in any case.
        require_resources("The run", {"CPU": 1})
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
