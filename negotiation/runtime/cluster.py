"""The one place that starts or joins Ray."""

import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from negotiation.core.errors import UserError
from negotiation.runtime.ray_private import connect, keep_driver_on_loopback, without_idle_services
from negotiation.runtime.signals import interrupted_by_sigterm

# Logical CPUs only schedule: model replicas, training workers and rollout actors mostly take turns on a laptop.
_LOGICAL_CPUS = 32
_BOOTSTRAP = "ray_bootstrap_config.yaml"

BRIEF_SPINNING = {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "5000"}
"""Makes OpenMP's threads spin briefly, if set before torch is imported. Long spinning makes torch many times slower on
cores that it shares with Ray's other processes, and threads that sleep at once must be woken for each operation."""

_LOCAL_ONLY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray posts one report even when reports are off.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    # Otherwise Ray replaces 127.0.0.1 with the host's address, which it finds by opening a socket to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "RAY_worker_niceness": "0",
    # Each checkpoint and the end of a training wait for the next check, and no local node is ever preempted.
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    **BRIEF_SPINNING,
}
# What a private Ray would collect for the dashboard that it does not have.
_NO_METRICS = {"RAY_enable_metrics_collection": "0", "REPORTER_UPDATE_INTERVAL_MS": "3600000"}


@contextmanager
def ray_session() -> Iterator[None]:
    """Use the Ray that is running in this process, else the cluster at RAY_ADDRESS, else start a private local one."""
    import ray

    if ray.is_initialized():
        yield
        return
    address = os.environ.get("RAY_ADDRESS", "local")
    with interrupted_by_sigterm(), tempfile.TemporaryDirectory(prefix="negotiation-home-") as home:
        try:
            if address == "local":
                _start_local(Path(home))
            else:
                _join(address)
            yield
        finally:
            ray.shutdown()


def _join(address: str) -> None:
    if address.startswith(("127.", "localhost:")):
        _stay_local()
    with starting(f"Cannot join the Ray cluster at RAY_ADDRESS={address}"):
        connect(address=address)


def _start_local(home: Path) -> None:
    _stay_local()
    _provide_token()
    with starting(), _environment(private_environment(home) | _NO_METRICS), without_idle_services():
        connect(
            address="local",
            num_cpus=max(_LOGICAL_CPUS, os.cpu_count() or 1),
            object_store_memory=256 * 2**20,
            include_dashboard=False,
        )


@contextmanager
def starting(failure: str = "Ray did not start") -> Iterator[None]:
    """Turns a failed start of Ray into one message. Ray raises many types for it, plain `Exception` among them."""
    try:
        yield
    except Exception as error:
        raise UserError(f"{failure}: {' '.join(str(error).split()) or type(error).__name__:.1000}") from error


def _stay_local() -> None:
    os.environ.update(_LOCAL_ONLY)
    keep_driver_on_loopback()


def private_environment(home: Path) -> dict[str, str]:
    """The variables under which Ray's own processes keep to loopback. `home` is an empty folder for them."""
    # Without this file in its home, Ray's dashboard asks the cloud metadata addresses which cloud it is on. The
    # user's home is left alone: Ray's processes get another, with a link to all that libraries may look for.
    (home / _BOOTSTRAP).write_text("{}\n")
    for entry in Path.home().glob("*"):
        if entry.name != _BOOTSTRAP:
            (home / entry.name).symlink_to(entry)
    # Caches must outlive this home, and compiled kernels are built again when their path changes.
    caches = {"XDG_CACHE_HOME": Path.home() / ".cache", "FLASHINFER_WORKSPACE_BASE": Path.home()}
    pointers = {name: os.environ.get(name, str(path)) for name, path in caches.items()}
    return _LOCAL_ONLY | pointers | {"HOME": str(home), "PYTHONUSERBASE": site.getuserbase()}


def _provide_token() -> None:
    if "RAY_AUTH_TOKEN" in os.environ or "RAY_AUTH_TOKEN_PATH" in os.environ:
        return
    stored = Path.home() / ".ray" / "auth_token"
    if stored.exists():
        os.environ["RAY_AUTH_TOKEN_PATH"] = str(stored)
    else:
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)


@contextmanager
def _environment(changes: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def send_by_value(code: object) -> None:
    """Have Ray send a user's own module to its workers, which cannot import it unless it is installed."""
    import ray.cloudpickle

    package = sys.modules[code.__module__.partition(".")[0]]
    if "site-packages" not in Path(package.__file__ or "").parts:
        ray.cloudpickle.register_pickle_by_value(package)


def node_id() -> str | None:
    """The Ray node that this process runs on."""
    # Work that needs no actor should not wait for the import.
    ray = sys.modules.get("ray")
    return ray.get_runtime_context().get_node_id()[:12] if ray and ray.is_initialized() else None
