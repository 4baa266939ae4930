"""Ray's fake autoscaling cluster, kept to loopback: a head with no CPU, and nodes that are started on demand.

Ray's own helper is not used, since it begins by stopping every Ray on the machine.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from negotiation.runtime.cluster import private_environment
from tests.conftest import ROOT

HEAD_ID = "fffffffffffffffffffffffffffffffffffffffffffffffffff00000"
FAKE_PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
HEAD = """
import signal, sys
from cluster.local import start_node
_, port, config = sys.argv
node = start_node(0, head=True, gcs_server_port=int(port), autoscaling_config=config, include_dashboard=False)
print("ready", flush=True)
signal.pause()
"""


def config(version, address, kinds):
    types = {"ray.head.default": {"resources": {"CPU": 0}, "max_workers": 0}}
    for name, (resources, most) in kinds.items():
        types[name] = {"resources": resources | {"object_store_memory": 2**27}, "min_workers": 0, "max_workers": most}
    provider = {"type": "fake_multinode", "gcs_address": address, "launch_multiple": version == 2}
    if version == 2:
        # It would fill in the defaults of `fake_multinode` from a file that Ray's wheel lacks.
        provider |= {"type": "external", "module": FAKE_PROVIDER}
    switches = ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check")
    commands = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
    return {
        "cluster_name": "fake",
        "max_workers": 8,
        "provider": provider | dict.fromkeys(switches, True),
        "available_node_types": {name: kind | {"node_config": {}} for name, kind in types.items()},
        "head_node_type": "ray.head.default",
        "auth": {},
        "upscaling_speed": 1.0,
        "idle_timeout_minutes": 5,
        "docker": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{name}_commands": [] for name in commands},
    }


@contextmanager
def autoscaling_cluster(version, **kinds):
    """Yields a client's environment. Each kind of node is its resources, and how many there may be."""
    from cluster.local import client_variables, free_port

    with tempfile.TemporaryDirectory(prefix="ray-") as name:
        folder, port = Path(name), free_port()
        (home := folder / "home").mkdir()
        environment = os.environ | private_environment(home) | client_variables(folder, port, free_port())
        Path(environment["RAY_TMPDIR"]).rmdir()
        environment |= {"RAY_TMPDIR": name, "RAY_enable_autoscaler_v2": str(version - 1), "PYTHONPATH": str(ROOT)}
        del environment["RAY_API_SERVER_ADDRESS"]
        (folder / "config.json").write_text(json.dumps(config(version, environment["RAY_ADDRESS"], kinds)))
        fake = {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
        fake |= {"RAY_CLOUD_INSTANCE_ID": HEAD_ID, "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID}
        command = [sys.executable, "-c", HEAD, str(port), folder / "config.json"]
        with subprocess.Popen(command, env=environment | fake, stdout=subprocess.PIPE, text=True) as head:
            try:
                assert head.stdout.readline() == "ready\n"
                yield environment
            finally:
                started = [psutil.Process(head.pid), *psutil.Process(head.pid).children(recursive=True)]
                for process in started:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
