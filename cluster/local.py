"""A Ray cluster of several nodes on this machine, bound to loopback, for trying `ray job submit`.

python cluster/local.py --nodes 2     # runs until Ctrl-C
source runs/cluster/env               # in another terminal
python cluster/local.py --join        # one more node, for as long as this runs
"""

import argparse
import os
import secrets
import shlex
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from negotiation import UserError
from negotiation.runtime.cluster import private_environment, starting
from negotiation.runtime.ray_private import launch_node

_LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def start_node(cpus: int, head: bool, **options: Any) -> Any:
    # Port 0 is any free one: by default, nodes on one machine would all want the same.
    ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": free_port()}
    sizes = {"num_cpus": cpus, "object_store_memory": 256 * 2**20}
    if not head:
        # Nodes of one machine share their folder. One that unpacks a job's files there removes the driver's own.
        options["runtime_env_dir_name"] = f"runtime_resources_{secrets.token_hex(4)}"
    with starting():
        return launch_node(head, node_ip_address=_LOOPBACK, **ports, **sizes, **options)


def client_variables(folder: Path, port: int, dashboard: int) -> dict[str, str]:
    token = folder / "token"
    token.touch(mode=0o600)
    token.write_text(secrets.token_hex(32))
    return {
        "RAY_ADDRESS": f"{_LOOPBACK}:{port}",
        "RAY_API_SERVER_ADDRESS": f"http://{_LOOPBACK}:{dashboard}",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN_PATH": str(token),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # For its logs and sockets, whose paths must be short.
        "RAY_TMPDIR": tempfile.mkdtemp(prefix="ray-"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=2)
    parser.add_argument("--cpus", type=int, default=4, help="logical CPUs a node")
    parser.add_argument("--folder", type=Path, default=Path("runs/cluster"), help="for the token and `env`")
    parser.add_argument("--join", action="store_true", help="add a node to the cluster at RAY_ADDRESS")
    arguments = parser.parse_args()
    if arguments.join and not os.environ.get("RAY_ADDRESS", "").startswith(_LOOPBACK):
        parser.error("--join needs a local cluster: source its `env` first")
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(prefix="negotiation-home-") as home:
        # A job's `python` is the one on its node's PATH.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        os.environ.update(private_environment(Path(home)) | {"PATH": path})
        nodes = []
        if not arguments.join:
            port, dashboard = free_port(), free_port()
            os.environ.update(client := client_variables(folder, port, dashboard))
            web = {"include_dashboard": True, "dashboard_host": _LOOPBACK, "dashboard_port": dashboard}
            nodes.append(start_node(arguments.cpus, head=True, gcs_server_port=port, **web))
            (folder / "env").write_text(
                "".join(f"export {name}={shlex.quote(each)}\n" for name, each in client.items())
            )
        for _ in range(1 if arguments.join else arguments.nodes - 1):
            nodes.append(
                start_node(arguments.cpus, head=False, gcs_address=os.environ["RAY_ADDRESS"], include_log_monitor=False)
            )
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print("Joined." if arguments.join else f"Ready. In another terminal: source {folder / 'env'}", flush=True)
        with suppress(KeyboardInterrupt):
            signal.pause()
        for node in reversed(nodes):
            node.kill_all_processes(check_alive=False, allow_graceful=True)


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(str(error))
