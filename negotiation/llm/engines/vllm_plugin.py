"""The plugin that each of vLLM's processes runs as it starts. `pyproject.toml` registers it."""

import os


def meet_in_a_file() -> None:
    """Makes vLLM's workers find each other through a file, on a Ray that is kept to loopback and so to one machine.

    On Ray they would meet at a TCP store that listens on every interface and asks for no key.
    """
    if os.environ.get("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER") == "0":
        from vllm.v1.executor import ray_executor_v2

        from negotiation.llm.engines.vllm_worker import FileStoreWorker

        ray_executor_v2.RayWorkerProc = FileStoreWorker
