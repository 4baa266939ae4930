"""Run any training loop on Ray Train's workers, show its progress and publish what it saves."""

import hashlib
import pkgutil
import queue
import shutil
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import ray

from negotiation.config import TrainSettings
from negotiation.errors import UserError
from negotiation.runtime.cluster import require_resources, uses_gpu
from negotiation.runtime.progress import Progress

SECONDS_BETWEEN_CHECKPOINTS = 300.0

# Ray Train gives each attempt to place its workers a minute, and by default never stops trying.
_PLACEMENT_RETRIES = 2


class Update(NamedTuple):
    """How far a phase of the loop has come."""

    label: str
    unit: str
    done: int
    total: int


@dataclass(frozen=True)
class Run:
    """What every worker is told besides its job. All nodes see `folder`; the loop saves its result in `saved`."""

    folder: Path
    train: TrainSettings
    gpu: bool
    seconds_between_checkpoints: float
    coordinator: Any

    @property
    def saved(self) -> Path:
        return self.folder / "saved"


def run_on_workers(loop: str, job: object, out: Path, work: Path, train: TrainSettings) -> dict[str, Any]:
    """Call `loop(job, worker)` on each worker, move what it saved to `out`, and return the first worker's summary.

    `loop` is "module:function", so that only the workers import it. The repr of `job` must hold all that affects the
    result: a checkpoint in `work` is resumed only by an equal job.
    """
    started = time.monotonic()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"Cannot save the tuned model: {out} already exists.")
    gpu = uses_gpu(train.device)
    demand = {name: amount * train.workers for name, amount in _worker_resources(gpu).items()}
    require_resources(f"Training with train.workers={train.workers}", demand)
    folder = work.resolve() / hashlib.sha256(repr((loop, job, gpu)).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    coordinator = ray.remote(num_cpus=0, max_concurrency=3)(_Coordinator).remote()
    run = Run(folder, train, gpu, SECONDS_BETWEEN_CHECKPOINTS, coordinator)
    shutil.rmtree(run.saved, ignore_errors=True)
    try:
        outcome = _follow(coordinator.fit.remote(loop, job, run), coordinator)
    finally:
        # Ray Train's controller and workers belong to the coordinator, so after an interrupt they end with it.
        ray.kill(coordinator)
    if isinstance(outcome, UserError):
        raise outcome
    _publish(run.saved, out)
    return {**outcome, "workers": train.workers, "seconds": round(time.monotonic() - started, 1)}


def _worker_resources(gpu: bool) -> dict[str, int]:
    return {"CPU": 1, "GPU": 1} if gpu else {"CPU": 1}


def _follow(fitting: Any, coordinator: Any) -> Any:
    last: Update | None = None
    with ExitStack() as showing:
        while True:
            # Looked at first, so that the updates sent just before the end are still shown.
            finished = bool(ray.wait([fitting], timeout=0)[0])
            update = ray.get(coordinator.next_update.remote(patience=0 if finished else 0.5))
            if update is None:
                if finished:
                    return ray.get(fitting)
                continue
            if last is None or update.label != last.label:
                showing.close()
                progress = showing.enter_context(Progress(update.label, update.total, update.unit, update.done))
            else:
                progress.advance(update.done - last.done)
            last = update


def _publish(saved: Path, out: Path) -> None:
    """`saved` may be on another file system, where a move is a copy that a kill could leave half done."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent) as beside:
        Path(shutil.move(saved, beside)).rename(out)


class _Coordinator:
    """Stands in for the driver towards Ray Train, which would import torch there, log to its terminal and take over
    its Ctrl-C."""

    def __init__(self) -> None:
        self._updates: queue.SimpleQueue[Update] = queue.SimpleQueue()

    def add_update(self, update: Update) -> None:
        self._updates.put(update)

    def next_update(self, patience: float) -> Update | None:
        try:
            return self._updates.get(timeout=patience)
        except queue.Empty:
            return None

    def fit(self, loop: str, job: object, run: Run) -> Any:
        """The loop's summary, or a UserError as a value: raised, it would reach the driver inside a traceback."""
        from ray.train import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
        from ray.train.torch import TorchTrainer

        from negotiation.training.rendezvous import LoopbackTorchConfig

        trainer = TorchTrainer(
            lambda: _work(loop, job, run),
            torch_config=LoopbackTorchConfig(backend="nccl" if run.gpu else "gloo"),
            scaling_config=ScalingConfig(
                num_workers=run.train.workers, use_gpu=run.gpu, resources_per_worker=_worker_resources(run.gpu)
            ),
            run_config=RunConfig(
                storage_path=str(run.folder.parent),
                name=run.folder.name,
                checkpoint_config=CheckpointConfig(num_to_keep=1),
                failure_config=FailureConfig(controller_failure_limit=_PLACEMENT_RETRIES),
                worker_runtime_env={"env_vars": _worker_environment(run.gpu)},
            ),
        )
        try:
            return trainer.fit().return_value
        except TrainingFailedError as error:
            if mistake := _users_mistake(error, run):
                return mistake
            raise


def _worker_environment(gpu: bool) -> dict[str, str]:
    private = {"HF_HUB_DISABLE_TELEMETRY": "1"}
    return private if gpu else {**private, "DS_ACCELERATOR": "cpu", "CUDA_VISIBLE_DEVICES": ""}


def _users_mistake(error: Exception, run: Run) -> UserError | None:
    from ray.train import ControllerError, WorkerGroupError
    from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError

    if isinstance(error, WorkerGroupError):
        return next((cause for cause in error.worker_failures.values() if isinstance(cause, UserError)), None)
    if isinstance(error, ControllerError) and isinstance(error.controller_failure, WorkerGroupStartupTimeoutError):
        free = ray.available_resources()
        gaps = [
            f"needs {amount * run.train.workers} {name}, {free.get(name, 0):g} free"
            for name, amount in _worker_resources(run.gpu).items()
        ]
        return UserError(f"Training with train.workers={run.train.workers} found no room: {'; '.join(gaps)}.")
    return None


def _work(loop: str, job: object, run: Run) -> Any:
    from negotiation.training.worker import join

    worker = join(run)
    return {**pkgutil.resolve_name(loop)(job, worker), "dtype": worker.dtype_name}
