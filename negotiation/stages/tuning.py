"""What the warm-up and DPO share as stages: a folder of weights that is made once."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from negotiation.seeds import digest
from negotiation.stages.context import Run
from negotiation.stages.models import weights_of


def tuning_fingerprint(run: Run, section: str) -> dict[str, Any]:
    shared = ("seed", "train.tuning", "train.lora_rank", "train.lora_alpha", "train.max_length")
    return run.setting_values(section, *shared) | {"models.actor.name": weights_of(run.settings.models.of("actor"))}


def tune_once(
    run: Run,
    stage: str,
    output: str,
    fingerprint: Mapping[str, Any],
    tune: Callable[[Path, Path], dict[str, Any]],
    inputs: str | None = None,
    after: Sequence[str] = (),
) -> bool:
    """Call `tune(out, work)` unless the weights are there. Returns whether it did."""
    folder = run.folder
    folder.begin(stage, fingerprint, [output], inputs, after)
    if folder.has(output):
        return False
    folder.outdate_after(stage)
    folder.record_settings(run.settings.resolved())
    run.start_ray()
    # Checkpoints are resumed only by the very job that wrote them.
    scratch = folder.path / "checkpoints" / stage
    summary = tune(folder.path / output, scratch / digest(fingerprint, inputs, run.settings.train.model_dump()))
    folder.record(stage, summary=summary)
    shutil.rmtree(scratch, ignore_errors=True)
    if scratch.parent.is_dir() and not any(scratch.parent.iterdir()):
        scratch.parent.rmdir()
    return True
