"""Run any training loop on Ray Train's workers, show its progress and publish what it saves."""

import math
import pkgutil
import re
import shutil
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import ray

from negotiation.config import TrainSettings
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest
from negotiation.core.spec import stored_repr
from negotiation.runtime.cluster import node_id
from negotiation.runtime.curves import add_to_curves
from negotiation.runtime.progress import Progress
from negotiation.runtime.ray_private import found_no_room, torch_config
from negotiation.runtime.relay import Mailbox, actor_beside_the_driver
from negotiation.runtime.resources import no_room, require_resources, seconds_to_find_room, uses_gpu
from negotiation.runtime.store.formats import LOOP_NAMES
from negotiation.runtime.store.storage import Place, handed_over
from negotiation.stages.training.launch import SEEN_BY_ALL, Launch

# Ray Train gives each attempt to place its workers this long, and by default never stops trying.
_SECONDS_PER_PLACEMENT = 60
_RESTARTS = 2
_SECONDS_BETWEEN_LOOKS = 0.1
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded|file write failed|unexpected pos \d+")


def run_on_workers(loop: str, job: object, out: Place, work: Place, train: TrainSettings) -> dict[str, Any]:
    """Call `loop(job, worker)` on each worker, move what it saved to `out`, and return the first worker's summary.

    `loop` is "module:function", so that only the workers import it. The repr of `job` must hold all that affects the
    result: a checkpoint in `work` is resumed only by an equal job.
    """
    started = time.monotonic()
    if out.exists():
        raise UserError(f"Cannot save the tuned model: {out} already exists.")
    gpu = uses_gpu(train.device)
    require_resources(f"Training with train.workers={train.workers}", training_demand(train))
    storage = work / digest(stored_repr((LOOP_NAMES.get(loop, loop), job, gpu)))
    (storage / SEEN_BY_ALL).write(b"")
    # Ray Train's controller and workers belong to the coordinator, so after an interrupt they end with it.
    with actor_beside_the_driver(_Coordinator, max_concurrency=3) as coordinator:
        run = Launch(storage, out, train, gpu, coordinator)
        shutil.rmtree(run.saved, ignore_errors=True)
        try:
            outcome = _follow(coordinator.fit.remote(loop, job, run), coordinator)
        except ray.exceptions.RayActorError as error:
            raise UserError("The process that led the training died. Run the same command to go on.") from error
    if isinstance(outcome, UserError):
        raise outcome
    if not out.remote:
        Path(out.path).parent.mkdir(parents=True, exist_ok=True)
        # From another file system a move is a copy, which a kill could leave half done.
        with handed_over(out) as folder:
            shutil.move(run.saved, folder)
    return {**outcome, "workers": train.workers, "seconds": round(time.monotonic() - started, 1)}


def training_demand(train: TrainSettings) -> dict[str, float]:
    return {name: amount * train.workers for name, amount in _worker_resources(uses_gpu(train.device)).items()}


def _worker_resources(gpu: bool) -> dict[str, int]:
    return {"CPU": 1, "GPU": 1} if gpu else {"CPU": 1}


def _follow(fitting: Any, coordinator: Any) -> Any:
    """Shows the workers' updates until the training ends, and returns its outcome."""
    label, finished = None, False
    with ExitStack() as showing:
        while not finished:
            # Looked at first, so that the updates sent just before the end are still shown.
            finished = bool(ray.wait([fitting], timeout=_SECONDS_BETWEEN_LOOKS)[0])
            for update in ray.get(coordinator.taken.remote()):
                if update.label != label:
                    showing.close()
                    label = update.label
                    progress = showing.enter_context(Progress(label, update.total, update.unit, update.done))
                else:
                    progress.advance(update.done - progress.done)
                add_to_curves(update.rows)
    return ray.get(fitting)


class _Coordinator(Mailbox):
    """Runs Ray Train for the driver, where it would import torch, log to the terminal and take over Ctrl-C."""

    def fit(self, loop: str, job: object, run: Launch) -> Any:
        """The loop's summary, or a UserError as a value: raised, it would reach the driver inside a traceback."""
        from ray.train import TrainingFailedError

        # Ray Train's own retries would also repeat a user's mistake, and pay for its rollouts again.
        for restarts_left in reversed(range(1 + _RESTARTS)):
            try:
                return _trainer(loop, job, run).fit().return_value
            except TrainingFailedError as error:
                if mistake := _users_mistake(error, run):
                    return mistake
                if not restarts_left:
                    raise


def _trainer(loop: str, job: object, run: Launch) -> Any:
    from ray.train import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig
    from ray.train.torch import TorchTrainer

    placements = math.ceil(seconds_to_find_room() / _SECONDS_PER_PLACEMENT)
    return TorchTrainer(
        lambda: _work(loop, job, run),
        torch_config=torch_config("nccl" if run.gpu else "gloo"),
        scaling_config=ScalingConfig(
            num_workers=run.train.workers, use_gpu=run.gpu, resources_per_worker=_worker_resources(run.gpu)
        ),
        run_config=RunConfig(
            storage_path=str(run.storage / ".."),
            name=run.storage.name,
            checkpoint_config=CheckpointConfig(num_to_keep=1),
            failure_config=FailureConfig(controller_failure_limit=placements - 1),
            worker_runtime_env={"env_vars": _worker_environment(run.gpu)},
        ),
    )


def _worker_environment(gpu: bool) -> dict[str, str]:
    private = {"HF_HUB_DISABLE_TELEMETRY": "1"}
    return private if gpu else {**private, "DS_ACCELERATOR": "cpu", "CUDA_VISIBLE_DEVICES": ""}


def _users_mistake(error: Exception, run: Launch) -> UserError | None:
    from ray.train import WorkerGroupError

    if _DISK_FULL.search(str(error)):
        return UserError(f"The disk that holds {run.folder} is full. Make room, and run the same command to go on.")
    if isinstance(error, WorkerGroupError):
        return next((cause for cause in error.worker_failures.values() if isinstance(cause, UserError)), None)
    if found_no_room(error):
        return no_room(f"Training with train.workers={run.train.workers}", training_demand(run.train))
    return None


def _work(loop: str, job: object, run: Launch) -> Any:
    from negotiation.stages.training.worker import Worker

    worker = Worker(run)
    summary = pkgutil.resolve_name(loop)(job, worker)
    worker.leave()
    return {**summary, "dtype": worker.dtype_name, "nodes": sorted(set(worker.gather(node_id() or "")))}
