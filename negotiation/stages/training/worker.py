"""One Ray Train worker as a training loop sees it: device, precision, DeepSpeed, checkpoints and progress."""

import resource
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import deepspeed
import ray
import ray.train
import torch

from negotiation.core.errors import UserError
from negotiation.llm.engines.hardware import expect_varied_lengths, has_fast_bfloat16, usable_cores
from negotiation.runtime.curves import Row
from negotiation.stages.training.launch import SEEN_BY_ALL, Launch, Update
from negotiation.stages.training.tunable import MAX_GRAD_NORM

T = TypeVar("T")

# In elements. DeepSpeed's default is ten times this: gigabytes of buffers, even for an adapter of a few megabytes.
_BUCKET = 50_000_000


class Worker:
    def __init__(self, run: Launch) -> None:
        """Prepares this process for training."""
        if not (run.storage / SEEN_BY_ALL).exists():
            raise UserError(f"The node {ray.util.get_node_ip_address()} cannot see {run.storage}; training needs it.")
        run.folder.mkdir(exist_ok=True)
        expect_varied_lengths()
        if not run.gpu:
            # Ray allows one thread for each logical CPU that a worker holds, and those only schedule.
            torch.set_num_threads(max(1, usable_cores() // ray.train.get_context().get_local_world_size()))
            # Otherwise DeepSpeed spends minutes compiling a shared-memory all-reduce.
            deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        deepspeed.init_distributed(auto_mpi_discovery=False)
        self.run = run
        self.rank: int = torch.distributed.get_rank()
        self.count: int = torch.distributed.get_world_size()
        self.dtype_name: str = run.train.dtype
        if run.train.dtype == "auto":
            self.dtype_name = "bfloat16" if all(self.gather(has_fast_bfloat16(run.gpu))) else "float32"
        self.dtype = getattr(torch, self.dtype_name)
        self._last_checkpoint, self._rows_sent = time.monotonic(), 0

    def gather(self, own: T) -> list[T]:
        """Each worker's value, by rank. Every worker must call this."""
        values = [own] * self.count
        torch.distributed.all_gather_object(values, own)
        return values

    def deepspeed_config(self, batch_size: int, accumulation: int) -> dict[str, Any]:
        return {
            "train_micro_batch_size_per_gpu": batch_size,
            "gradient_accumulation_steps": accumulation,
            "gradient_clipping": MAX_GRAD_NORM,
            "bf16": {"enabled": self.dtype == torch.bfloat16},
            "zero_optimization": {
                "stage": self.run.train.zero_stage,
                "reduce_bucket_size": _BUCKET,
                "allgather_bucket_size": _BUCKET,
                "overlap_comm": self.run.gpu,
            },
        }

    def peak_gib(self) -> float:
        """The most memory that this worker has held: on its GPU, if it has one."""
        if self.run.gpu:
            return round(float(torch.cuda.max_memory_allocated()) / 2**30, 2)
        return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 2)

    def show(self, label: str, unit: str, done: int, total: int, history: Sequence[Row] = ()) -> None:
        """Move the driver's progress bar, and its curves. A new label starts a new bar."""
        rows, self._rows_sent = history[self._rows_sent :], max(self._rows_sent, len(history))
        if self.rank == 0:
            ray.get(self.run.coordinator.add.remote(Update(label, unit, done, total, rows)))

    def checkpoint_is_due(self) -> bool:
        """Whether it is time for a checkpoint, by the first worker's clock. Every worker must call this."""
        return self.gather(time.monotonic() - self._last_checkpoint >= self.run.train.checkpoint_seconds)[0]

    def keep_checkpoint(self, folder: Path) -> None:
        """Makes `folder` the checkpoint, in place of the previous one. Every worker must call this."""
        if self.run.storage.remote:
            # Each node uploads what its workers wrote, once they all have.
            self.gather(None)
            own = ray.train.Checkpoint.from_directory(folder) if self._leads_its_node else None
            ray.train.report({}, checkpoint=own, delete_local_checkpoint_after_upload=True)
        else:
            own = ray.train.Checkpoint.from_directory(folder) if self.rank == 0 else None
            ray.train.report({}, checkpoint=own, checkpoint_upload_mode=ray.train.CheckpointUploadMode.NO_UPLOAD)
        self._last_checkpoint = time.monotonic()

    def latest_checkpoint(self) -> str | None:
        """The local folder of the latest checkpoint, if there is one. Every worker must call this."""
        checkpoint = ray.train.get_checkpoint()
        if checkpoint is None or not self.run.storage.remote:
            return checkpoint.path if checkpoint else None
        copy = self.run.folder / "resumed"
        if self._leads_its_node:
            shutil.rmtree(copy, ignore_errors=True)
            checkpoint.to_directory(copy)
        self.gather(None)
        return str(copy)

    def leave(self) -> None:
        """Uploads the saved result, if the run is on object storage. Every worker must call this."""
        if self.run.storage.remote:
            if self.rank == 0:
                self.run.out.upload(self.run.saved)
            self.gather(None)
            shutil.rmtree(self.run.folder, ignore_errors=True)

    @property
    def _leads_its_node(self) -> bool:
        return bool(ray.train.get_context().get_local_rank() == 0)
