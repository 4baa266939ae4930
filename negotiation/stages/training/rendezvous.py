"""How training workers find each other."""

import ipaddress
from typing import Any

import ray
from ray.train.torch import TorchConfig

from negotiation.runtime.ray_private import backend_meeting_in_a_file


class LoopbackTorchConfig(TorchConfig):
    """On a Ray that is confined to loopback, workers meet through a file. torch's TCP store listens on every
    interface whatever address it is given, and asks the name server who its peers are."""

    @property
    def backend_cls(self) -> Any:
        confined = ipaddress.ip_address(ray.util.get_node_ip_address()).is_loopback
        return backend_meeting_in_a_file() if confined else super().backend_cls
