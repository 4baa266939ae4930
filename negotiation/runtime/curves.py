"""Training curves, sent to TensorBoard, W&B or MLflow by the driver, so that no worker needs their keys or folder."""

import math
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from negotiation.core.errors import UserError
from negotiation.runtime.progress import say
from negotiation.runtime.store.storage import Place

Row = Mapping[str, Any]


class _Curves:
    def __init__(self, trackers: Sequence[Any]) -> None:
        self._trackers, self._sent = list(trackers), set[tuple[int, str]]()

    def add(self, row: Row) -> None:
        step = int(row["step"])
        numbers = {name: each for name, each in row.items() if isinstance(each, int | float) and math.isfinite(each)}
        new = {name: each for name, each in numbers.items() if name != "step" and (step, name) not in self._sent}
        self._sent |= {(step, name) for name in new}
        for tracker in list(self._trackers) if new else ():
            try:
                tracker.log(new, step=step)
            except Exception as error:
                # Hours of training must not end with a dashboard.
                say(f"Warning: no more curves go to {tracker.name}: {error}")
                self._trackers.remove(tracker)


_CURRENT: ContextVar[_Curves | None] = ContextVar("curves", default=None)


def add_to_curves(rows: Iterable[Row]) -> None:
    """Sends rows of a history to the stage's trackers. A figure that was sent for its step is not sent again."""
    if curves := _CURRENT.get():
        for row in rows:
            curves.add(row)


def require_trackers(names: Sequence[str]) -> None:
    if lacking := [name for name in names if name != "tensorboard" and not find_spec(name)]:
        raise UserError(f"curves={lacking[0]} needs that package: pip install {lacking[0]}")


@contextmanager
def recording(names: Sequence[str], run: str, stage: str, place: Place) -> Iterator[None]:
    """Opens a stage's trackers. Their folder starts empty, since a stage that resumes sends its whole history."""
    place.delete()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()) if place.remote else place.path)
        if place.remote and names:
            stack.callback(place.upload, folder)
        trackers = [_started(name, run, stage, folder, stack) for name in names]
        stack.callback(_CURRENT.reset, _CURRENT.set(_Curves(trackers)))
        yield


def _started(name: str, run: str, stage: str, folder: Path, stack: ExitStack) -> Any:
    # Neither library may report to its makers.
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    from accelerate import tracking

    folder.mkdir(parents=True, exist_ok=True)
    try:
        if name == "tensorboard":
            tracker = tracking.TensorBoardTracker("", folder, flush_secs=10)
        elif name == "wandb":
            project = os.environ.get("WANDB_PROJECT", "negotiation")
            tracker = tracking.WandBTracker(project, name=f"{run}/{stage}", group=run, dir=folder)
        else:
            tracker = tracking.MLflowTracker("negotiation", run_name=f"{run}/{stage}")
        tracker.start()
    except Exception as error:
        raise UserError(f"curves={name} did not start: {error}") from error
    stack.callback(tracker.finish)
    return tracker
