"""Applications on Ray Serve: starting them with a deadline, saying why one failed, and ending them with their job."""

import logging
import re
import socket
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import ray
from ray import serve

from negotiation.core.errors import UserError
from negotiation.runtime.ray_private import delete_in_haste, has_ended, serve_client, worker_output
from negotiation.runtime.resources import no_room, seconds_to_find_room

_QUIET = {"log_level": "WARNING", "enable_access_log": False}
LIFECYCLE = {
    "logging_config": _QUIET,
    "max_constructor_retry_count": 1,
    "graceful_shutdown_wait_loop_s": 0.05,
    "graceful_shutdown_timeout_s": 2,
    # A machine that is busy with the model itself can be slow to answer.
    "health_check_timeout_s": 300,
}
_SECONDS_BETWEEN_LOOKS = 5
_LONGEST = 1000
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_EXCEPTION = r"[\w.]*(?:Error|Exception): "
# vLLM logs every line of a traceback as "(EngineCore pid=7) ERROR 01-01 12:00:00 [core.py:9] LINE".
_LOGGED = re.compile(rf"\bERROR [^\]\n]*\] ({_EXCEPTION}.*)")


def start_serve(address: tuple[str, int] | None = None) -> None:
    """Starts Ray Serve at this address, or with no open port. A cluster has one Serve, and so one address."""
    with _quiet_serve():
        running = serve_client()
        if running and address and (running.http_config.host, running.http_config.port) != address:
            if serve.status().applications:
                raise UserError(
                    f"Ray Serve has other applications on this cluster, and does not listen at {address[0]}:"
                    f"{address[1]}. Wait for them, or set serve.host and serve.port to its address."
                )
            serve.shutdown()
            running = None
        if not running:
            if address:
                _require_free(*address)
            host, port = address or ("127.0.0.1", 0)
            location = "HeadOnly" if address else "Disabled"
            serve.start(proxy_location=location, http_options={"host": host, "port": port}, logging_config=_QUIET)


def _require_free(host: str, port: int) -> None:
    """Fails if the address is taken. Serve would keep trying for a minute, and then fail without the cause."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise UserError(f"Cannot listen at {host}:{port}: {error.strerror}. Set serve.host and serve.port.") from error


@contextmanager
def deployed(
    applications: list[Any], purpose: str, demand: Mapping[str, float], route: str | None = None
) -> Iterator[list[Any]]:
    """Runs the applications, and yields a handle for each once all of them run."""
    # Unique, because other jobs on the cluster have applications of their own.
    names = [f"negotiation-{uuid.uuid4().hex[:8]}" for _ in applications]
    targets = [serve.RunTarget(*each, route_prefix=route) for each in zip(applications, names, strict=True)]
    with _quiet_serve():
        try:
            handles = serve.run_many(targets, wait_for_applications_running=False)
            _await_running(names, purpose, demand)
            yield handles
        except KeyboardInterrupt:
            delete_in_haste(names)
            names.clear()
            raise
        finally:
            for name in names:
                serve.delete(name)


def _await_running(names: list[str], purpose: str, demand: Mapping[str, float]) -> None:
    """Waits until the applications run. Only the wait for a node has a deadline; loading has none."""
    deadline = time.monotonic() + seconds_to_find_room()
    while True:
        details = serve_client(required=True).get_serve_details()["applications"]
        applications = [details[name] for name in names]
        if all(each["status"] == "RUNNING" for each in applications):
            return
        deployments = [each for application in applications for each in application["deployments"].values()]
        if any(each["status"] == "DEPLOY_FAILED" for each in applications):
            failed = [each for each in (*deployments, *applications) if each["status"] == "DEPLOY_FAILED"]
            raise UserError(f"{purpose} did not start: {_last_exception(failed[0]['message'])}")
        placed = all(any(replica.get("node_id") for replica in each["replicas"]) for each in deployments)
        if not placed and time.monotonic() > deadline:
            raise no_room(purpose, demand)
        time.sleep(0.2)


@contextmanager
def _quiet_serve() -> Iterator[None]:
    logger = logging.getLogger("ray.serve")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def current_job() -> str:
    return str(ray.get_runtime_context().get_job_id())


def end_with(job: str | None) -> None:
    """Called in a replica: deletes its application once that Ray job has ended.

    Serve's applications outlive the job that started them, so one whose job was killed would keep its GPUs for ever.
    """
    application = serve.get_replica_context().app_name

    def watch(job: str) -> None:
        while not has_ended(job):
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        delete_in_haste([application])

    if job:
        threading.Thread(target=watch, args=[job], daemon=True).start()


def _last_exception(traceback: str) -> str:
    """The exception that ends a traceback, with all the lines of its message."""
    text = _COLOURS.sub("", traceback)
    start = max((found.start() for found in re.finditer(rf"^{_EXCEPTION}", text, re.M)), default=0)
    return " ".join(text[start:].split()).removeprefix(f"{UserError.__module__}.UserError: ")[:_LONGEST]


@contextmanager
def with_logged_cause() -> Iterator[None]:
    """In a Ray actor: replaces vLLM's "See root cause above" with the errors that its subprocesses logged."""
    try:
        yield
    except RuntimeError as error:
        if "root cause" not in str(error):
            raise
        log = worker_output()
        logged = _LOGGED.findall(_COLOURS.sub("", log.read_text(errors="replace")))
        causes = list(dict.fromkeys(each.strip() for each in logged if "root cause" not in each))
        raise UserError(f"{' '.join(causes[-2:]) or str(error):.700} The whole log is {log}.") from error
