"""Supervised tuning of the planner, on a corpus or on scripted dialogues."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from negotiation.agents.plans import PlanExample, plan_examples
from negotiation.config import ModelSettings
from negotiation.dialogue import Message
from negotiation.errors import UserError
from negotiation.runtime.progress import say
from negotiation.seeds import digest
from negotiation.stages.context import Run
from negotiation.stages.data import load_split
from negotiation.stages.models import weights_of
from negotiation.stages.scripted import scripted_episodes, scripted_fingerprint
from negotiation.stages.tuning import tune_once


def _is_scripted(run: Run) -> bool:
    source = run.settings.planner.source
    return source == "scripted" or (source == "auto" and not run.training_data.has_dialogues)


def planner_examples(run: Run) -> list[PlanExample]:
    """From `planner.fraction` of the dialogues. Corpus messages are not merged, as in the corpus metrics."""
    settings, data = run.settings, run.training_data
    if not _is_scripted(run):
        records = sorted(data.records, key=lambda record: digest(settings.seed, record.id))
        dialogues = [record.messages for record in records]
    elif run.task.spec.script:
        episodes = scripted_episodes(run, settings.planner.scripted_dialogues)
        dialogues = [episode.turns[-1].after.messages for episode in episodes]
    else:
        raise UserError(
            f"The planner needs labelled dialogues, and task={run.task.spec.name} has no script. Set data.train."
        )
    labelled = [examples for messages in dialogues if (examples := _examples(run, messages))]
    if not labelled:
        raise UserError(
            f"The planner needs {run.task.agent} messages with strategy labels, and {data.source} has none."
        )
    return [example for each in labelled[: math.ceil(settings.planner.fraction * len(labelled))] for example in each]


def _examples(run: Run, messages: Sequence[Message]) -> list[PlanExample]:
    return plan_examples(messages, run.task.agent, run.task.strategies, run.settings.planner.lookahead)


def tune_planner(run: Run) -> None:
    settings, task = run.settings, run.task
    fingerprint = {"task": task.spec.name, "side": task.agent} | run.setting_values("seed", "planner")
    fingerprint |= {"planner.name": weights_of(ModelSettings(name=settings.planner.name))}
    fingerprint |= {"data.train": run.training_data.content} | task.wording([])
    fingerprint |= scripted_fingerprint(run) if _is_scripted(run) else {}

    def tune(out: Path, work: Path) -> dict[str, Any]:
        from negotiation.training.planner.launch import train_planner

        held_out = load_split(task, settings.data, "valid").records if settings.data.valid else ()
        valid = [example for record in held_out for example in _examples(run, record.messages)]
        return train_planner(
            planner_examples(run), valid, task.strategies, out, work, settings.planner, settings.train, settings.seed
        )

    tuned = tune_once(run, "planner", "planner-supervised", fingerprint, tune)
    say(f"{'Tuned' if tuned else 'Already tuned'}: {run.folder.name}/planner-supervised")
