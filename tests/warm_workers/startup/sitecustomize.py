"""Python runs this first in each process of the tests' shared Ray. One that is to be a worker has the fork server make
that worker, and stands in for it as the raylet's child: each of the two ends when the other does."""

import json
import os
import socket
import sys
from pathlib import Path

CONTEXT = "--serialized-runtime-env-context="


def hand_over(arguments):
    context = next((json.loads(each.removeprefix(CONTEXT)) for each in arguments if each.startswith(CONTEXT)), {})
    variables = context.get("env_vars", {})
    if context.get("command_prefix") or "PYTHONPATH" in variables:
        # It has a working directory or packages of its own.
        return
    arguments = [each for each in arguments if not each.startswith((CONTEXT, "--language="))]
    with socket.socket(socket.AF_UNIX) as worker:
        if worker.connect_ex(os.environ["WARM_WORKERS"]):
            return
        socket.send_fds(worker, [b"."], [0, 1, 2])
        worker.sendall(json.dumps([str(Path.cwd()), os.environ | variables, arguments]).encode() + b"\n")
        worker.recv(1)
    os._exit(0)


for position, argument in enumerate(sys.orig_argv[:3]):
    if argument.endswith("default_worker.py"):
        hand_over(sys.orig_argv[position:])
