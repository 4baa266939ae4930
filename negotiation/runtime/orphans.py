"""Serve's applications outlive the job that started them. One whose job was killed would keep its GPUs for ever."""

import threading
import time

import ray
from ray import serve

from negotiation.runtime.ray_private import delete_in_haste, has_ended

_SECONDS_BETWEEN_LOOKS = 5


def current_job() -> str:
    return str(ray.get_runtime_context().get_job_id())


def end_with(job: str | None) -> None:
    """Called in a replica: delete its application once that job has ended."""
    application = serve.get_replica_context().app_name

    def watch(job: str) -> None:
        while not has_ended(job):
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        delete_in_haste([application])

    if job:
        threading.Thread(target=watch, args=[job], daemon=True).start()
