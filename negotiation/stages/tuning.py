"""What all the training stages share: a folder of weights that is made once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from negotiation.runtime.storage import Place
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
    tune: Callable[[Place, Place], dict[str, Any]],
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
    scratch = folder.place(f"checkpoints/{stage}")
    summary = tune(folder.place(output), scratch / digest(fingerprint, inputs, repr(run.settings.train)))
    folder.record(stage, summary=summary)
    scratch.delete()
    if not folder.has("checkpoints"):
        folder.place("checkpoints").delete()
    return True
