"""The plugin that each of vLLM's processes runs as it starts. `pyproject.toml` registers it."""

import os


def meet_in_a_file() -> None:
    """On Ray, vLLM's workers meet at a TCP store that listens on every interface and asks for no key. A Ray that is
    kept to loopback is on one machine, so they can use a file, as they do under vLLM's other executors."""
    if os.environ.get("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER") == "0":
        from vllm.v1.executor import ray_executor_v2

        from negotiation.llm.engines.vllm_worker import FileStoreWorker

        ray_executor_v2.RayWorkerProc = FileStoreWorker
