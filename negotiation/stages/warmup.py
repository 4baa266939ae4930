"""The supervised warm-up. The warmed-up model is then the actor of mining, DPO's reference and the control."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from negotiation.agents.actor import policy_prompt
from negotiation.dialogue import Dialogue
from negotiation.errors import UserError
from negotiation.search.roots import agent_turns, as_dialogue
from negotiation.seeds import digest
from negotiation.stages.context import Run
from negotiation.stages.scripted import scripted_episodes, scripted_fingerprint
from negotiation.stages.tuning import tune_once, tuning_fingerprint
from negotiation.tasks import Task
from negotiation.utterances import tagged

Examples = list[dict[str, Any]]


def warm_up(run: Run) -> None:
    settings = run.settings
    if settings.warmup.source == "none":
        run.folder.require_match("warmup", run.setting_values("warmup.source"), ["warmup"])
        return
    fingerprint = tuning_fingerprint(run, "warmup") | {
        "task": run.task.spec.name,
        "side": run.task.agent,
        "data.train": run.training_data.content,
    }
    fingerprint |= run.task.wording(["policy"])
    fingerprint |= scripted_fingerprint(run) if settings.warmup.source == "scripted" else {}
    # Results of the model without its warm-up must not be mixed with those after it.
    for stage, output in (("mine", "searches"), ("train", "policy"), ("ppo", "planner")):
        run.folder.require_match(stage, run.setting_values("warmup.source"), [output])
    dialogues = [] if run.folder.has("warmup") else warmup_dialogues(run)

    def tune(out: Path, work: Path) -> dict[str, Any]:
        from negotiation.training.launch import train_supervised

        start = settings.models.of("actor").name
        return train_supervised(dialogues, start, out, work, settings.warmup, settings.train, settings.seed)

    tune_once(run, "warmup", "warmup", fingerprint, tune)


def warmup_dialogues(run: Run) -> list[Examples]:
    if run.settings.warmup.source == "corpus":
        return _from_corpus(run)
    return [
        _examples(run.task, ((turn.before, turn.move.strategy, turn.move.text) for turn in episode.turns))
        for episode in scripted_episodes(run, run.settings.warmup.dialogues)
    ]


def _from_corpus(run: Run) -> list[Examples]:
    task, data = run.task, run.training_data
    dialogues: list[Examples] = []
    for record in sorted(data.records, key=lambda record: digest(run.settings.seed, record.id)):
        turns = agent_turns(task, as_dialogue(task, record))
        if examples := _examples(task, ((before, said.strategy, said.text) for before, said in turns if said)):
            dialogues.append(examples)
    if not dialogues:
        raise UserError(
            f"warmup.source=corpus needs {task.agent} messages with strategy labels; {data.source} has none."
        )
    return dialogues[: run.settings.warmup.dialogues]


def _examples(task: Task, turns: Iterable[tuple[Dialogue, str | None, str]]) -> Examples:
    return [
        {
            "prompt": policy_prompt(task, task.view(before, task.agent)),
            "completion": [{"role": "assistant", "content": tagged(strategy, " ".join(text.split()))}],
        }
        for before, strategy, text in turns
        if strategy and strategy in task.strategies
    ]
