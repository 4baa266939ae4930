"""Serve's applications outlive the job that started them. One whose job was killed would keep its GPUs for ever."""

import threading
import time

import ray
from ray import serve

_SECONDS_BETWEEN_LOOKS = 5


def current_job() -> str:
    return str(ray.get_runtime_context().get_job_id())


def end_with(job: str | None) -> None:
    """Called in a replica: delete its application once that job has ended."""
    application = serve.get_replica_context().app_name

    def watch() -> None:
        while not any(each["JobID"] == job and each["IsDead"] for each in ray._private.state.jobs()):
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        serve.delete(application, _blocking=False)

    if job:
        threading.Thread(target=watch, daemon=True).start()
