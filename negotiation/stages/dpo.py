"""DPO on the run's pairs, or on those that `data.pairs` names."""

from pathlib import Path
from typing import Any

from negotiation.corpora.pairs import read_pairs
from negotiation.errors import UserError
from negotiation.runtime.progress import say
from negotiation.seeds import digest
from negotiation.stages.context import Run
from negotiation.stages.models import model_of, weights_of
from negotiation.stages.tuning import tune_once, tuning_fingerprint


def pairs_for(run: Run) -> list[dict[str, Any]]:
    if run.settings.data.pairs:
        return read_pairs(run.settings.data.pairs)
    if pairs := list(run.folder.shards("pairs").rows(["prompt", "chosen", "rejected"])):
        return pairs
    raise UserError(f"{run.folder.name} has no pairs. Run `negotiate mine` first, or set data.pairs.")


def dpo_fingerprint(run: Run) -> dict[str, Any]:
    fingerprint = tuning_fingerprint(run, "dpo") | run.setting_values("warmup.source")
    # Both forms compute the same loss.
    del fingerprint["dpo.one_pass"]
    if run.settings.data.pairs:
        return fingerprint | {"data.pairs": "a file"}
    return fingerprint | {"data.pairs": "the run's own", "task": run.task.spec.name, "side": run.task.agent}


def train_policy(run: Run, pairs: list[dict[str, Any]]) -> None:
    settings, start = run.settings, model_of(run, "reference")

    def tune(out: Path, work: Path) -> dict[str, Any]:
        from negotiation.training.launch import train_dpo

        return train_dpo(pairs, start.name, out, work, settings.dpo, settings.train, settings.seed)

    inputs = digest(sorted(map(digest, pairs)), weights_of(start))
    trained = tune_once(run, "train", "policy", dpo_fingerprint(run), tune, inputs, after=["warmup", "mine"])
    say(f"{'Trained' if trained else 'Already trained'} on {len(pairs)} pairs: {run.folder.name}/policy")
