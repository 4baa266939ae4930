"""Supervised tuning of the planner, on a corpus or on scripted dialogues."""

import math
from collections.abc import Sequence
from typing import Any

from negotiation.agents.plans import PlanExample, plan_examples
from negotiation.config.planner import EncoderSettings
from negotiation.dialogue import Message
from negotiation.errors import UserError
from negotiation.runtime.progress import say
from negotiation.runtime.storage import Place
from negotiation.runtime.weights import identity_of
from negotiation.seeds import digest
from negotiation.stages.context import Run
from negotiation.stages.data import load_split
from negotiation.stages.prodsp.methods import Supervised
from negotiation.stages.scripted import scripted_episodes, scripted_fingerprint
from negotiation.stages.tuning import tune_once


def _is_scripted(run: Run) -> bool:
    source = run.settings.planner.source
    return source == "scripted" or (source == "auto" and not run.training_data.has_dialogues)


def planner_examples(run: Run, kind: Supervised) -> list[PlanExample]:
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
    labelled = [examples for messages in dialogues if (examples := _examples(run, kind, messages))]
    if not labelled:
        raise UserError(
            f"The planner needs {run.task.agent} messages with strategy labels, and {data.source} has none."
        )
    return [example for each in labelled[: math.ceil(settings.planner.fraction * len(labelled))] for example in each]


def _examples(run: Run, kind: Supervised, messages: Sequence[Message]) -> list[PlanExample]:
    return plan_examples(messages, run.task.agent, run.task.strategies, kind.settings(run.settings).lookahead)


def _fingerprint(run: Run, kind: Supervised) -> dict[str, Any]:
    task, own = run.task, kind.settings(run.settings)
    fingerprint = {"task": task.spec.name, "side": task.agent} | run.setting_values("seed")
    for name, value in (own.model_dump() | {"name": identity_of(own.name)}).items():
        fingerprint[f"{kind.stage if name in EncoderSettings.model_fields else 'planner'}.{name}"] = value
    fingerprint |= {"data.train": run.training_data.content} | task.wording([])
    return fingerprint | (scripted_fingerprint(run) if _is_scripted(run) else {})


def planner_identity(run: Run, kind: Supervised) -> object:
    return _fingerprint(run, kind), len(planner_examples(run, kind))


def tune_planner(run: Run, kind: Supervised) -> None:
    settings, task = run.settings, run.task

    def tune(out: Place, work: Place) -> dict[str, Any]:
        from negotiation.training.planner.launch import train_planner

        held_out = load_split(task, settings.data, "valid").records if settings.data.valid else ()
        valid = [example for record in held_out for example in _examples(run, kind, record.messages)]
        examples, own = planner_examples(run, kind), kind.settings(settings)
        return train_planner(examples, valid, task.strategies, out, work, own, settings.train, settings.seed)

    tuned = tune_once(run, kind.stage, kind.output, _fingerprint(run, kind), tune)
    say(f"{'Tuned' if tuned else 'Already tuned'}: {run.folder.name}/{kind.output}")
