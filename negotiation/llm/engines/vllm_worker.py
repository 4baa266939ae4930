"""vLLM's Ray worker, without a TCP store. Importing it needs the `vllm` extra.

Ray must find the class here by name. One that it had to send whole would take a broken copy of vLLM's class with it.
"""

from vllm.utils.network_utils import aiter_requires_tcp_store, get_file_store_init_method
from vllm.v1.executor.ray_executor_v2 import RayWorkerProc


class FileStoreWorker(RayWorkerProc):
    def create_dist_init_method(self) -> str:
        # AMD's all-reduce library takes no other store.
        return str(super().create_dist_init_method() if aiter_requires_tcp_store() else get_file_store_init_method())
