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
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from negotiation.runtime.cluster import private_environment

_LOOPBACK = "127.0.0.1"
_SECONDS_TO_START = 180


def free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def start_node(
    options: list[str], cpus: int, environment: dict[str, str], log: Path, nodes: ExitStack
) -> subprocess.Popen[bytes]:
    # Port 0 is any free one: by default, nodes on one machine would all want the same.
    ports = [f"--{name}-port=0" for name in ("dashboard-agent-listen", "min-worker", "max-worker")]
    sizes = [f"--num-cpus={cpus}", f"--object-store-memory={256 * 2**20}"]
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats"]
    command += [f"--node-ip-address={_LOOPBACK}", *ports, *sizes, *options]
    node = subprocess.Popen(
        command, env=environment, stdout=nodes.enter_context(log.open("wb")), stderr=subprocess.STDOUT
    )
    nodes.callback(node.wait)
    nodes.callback(node.terminate)
    deadline = time.monotonic() + _SECONDS_TO_START
    while "Ray runtime started" not in log.read_text():
        if node.poll() is not None or time.monotonic() > deadline:
            sys.exit(f"A node did not start. See {log}.")
        time.sleep(0.2)
    return node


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
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=2)
    parser.add_argument("--cpus", type=int, default=4, help="logical CPUs a node")
    parser.add_argument("--folder", type=Path, default=Path("runs/cluster"), help="for the token, `env` and logs")
    parser.add_argument("--join", action="store_true", help="add a node to the cluster at RAY_ADDRESS")
    arguments = parser.parse_args()
    if arguments.join and not os.environ.get("RAY_ADDRESS", "").startswith(_LOOPBACK):
        parser.error("--join needs a local cluster: source its `env` first")
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    with ExitStack() as nodes:
        home = Path(nodes.enter_context(tempfile.TemporaryDirectory(prefix="negotiation-home-")))
        # A job's `python` is the one on its node's PATH.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = os.environ | private_environment(home) | {"PATH": path, "PYTHONUNBUFFERED": "1"}
        first = None
        if not arguments.join:
            port, dashboard = free_port(), free_port()
            client = client_variables(folder, port, dashboard)
            environment |= client
            head = ["--head", f"--port={port}", f"--dashboard-host={_LOOPBACK}", f"--dashboard-port={dashboard}"]
            first = start_node(
                [*head, f"--ray-client-server-port={free_port()}"],
                arguments.cpus,
                environment,
                folder / "head.log",
                nodes,
            )
            (folder / "env").write_text(
                "".join(f"export {name}={shlex.quote(each)}\n" for name, each in client.items())
            )
        for number in range(1 if arguments.join else arguments.nodes - 1):
            log = folder / f"node-{os.getpid()}-{number}.log"
            node = start_node([f"--address={environment['RAY_ADDRESS']}"], arguments.cpus, environment, log, nodes)
            first = first or node
        print("Joined." if arguments.join else f"Ready. In another terminal: source {folder / 'env'}", flush=True)
        assert first
        first.wait()


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        print("Stopped.")
