"""The command in a process of its own."""

import os
import socket
import subprocess
import sys
import time

import ray

NEGOTIATE = [sys.executable, "-c", "from negotiation.cli import main; main()"]
# A process started in a shell's background ignores Ctrl-C, and so would its children.
INTERRUPTIBLE = ["env", "--default-signal=INT", *NEGOTIATE]


def on_the_tests_ray():
    return os.environ | {"RAY_ADDRESS": ray.get_runtime_context().gcs_address}


def actors_of(driver, kind=""):
    """The process ids of the driver's live actors."""
    jobs = {job["JobID"] for job in ray._private.state.jobs() if job["DriverPid"] == driver.pid}
    alive = (
        each for each in ray._private.state.actors().values() if each["JobID"] in jobs and each["State"] == "ALIVE"
    )
    return [each["Pid"] for each in alive if kind in each["ActorClassName"]]


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def succeeds(command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, timeout=1500, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout + finished.stderr


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
