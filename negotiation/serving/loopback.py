"""Every Serve replica listens for its peers on all interfaces, even on a Ray that is confined to loopback."""

import ipaddress

import ray


def keep_replica_on_loopback() -> None:
    """Called in a replica's constructor, which runs before Serve opens that port. Serve has no setting for it."""
    from ray.serve._private import replica

    node, add_port = ray.util.get_node_ip_address(), replica.add_port_to_grpc_server
    if ipaddress.ip_address(node).is_loopback:
        replica.add_port_to_grpc_server = lambda server, address: add_port(server, address.replace("[::]", node))
