"""How training workers find each other."""

import ipaddress
import tempfile
from pathlib import Path
from typing import Any

import ray
from ray.train.torch.config import (
    TorchConfig,
    _set_torch_distributed_env_vars,
    _setup_torch_process_group,
    _TorchBackend,
)


class LoopbackTorchConfig(TorchConfig):
    """On a Ray that is confined to loopback, workers meet through a file. torch's TCP store listens on every
    interface whatever address it is given, and asks the name server who its peers are."""

    @property
    def backend_cls(self) -> Any:
        return _FileBackend if ipaddress.ip_address(ray.util.get_node_ip_address()).is_loopback else _TorchBackend


class _FileBackend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="negotiation-rendezvous-")
        address = (Path(self._folder.name) / "store").as_uri()
        workers = len(worker_group)
        worker_group.execute(_set_torch_distributed_env_vars)
        joining = [
            worker_group.execute_single_async(
                rank, _setup_torch_process_group, backend_config.backend, rank, workers, address
            )
            for rank in range(workers)
        ]
        ray.get(joining)

    def on_shutdown(self, worker_group: Any, backend_config: TorchConfig) -> None:
        super().on_shutdown(worker_group, backend_config)
        self._folder.cleanup()
