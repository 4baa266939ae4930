"""The supervised warm-up, as it runs on each worker."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import TrainingArguments

from negotiation.methods.warmup.method import SupervisedJob
from negotiation.stages.training.packing import reply_log_probs
from negotiation.stages.training.tokens import FILLER, TokenExample, encode
from negotiation.stages.training.trainer import (
    PlannedTrainer,
    chat_format_of,
    load_policy,
    plan_for,
    prepare_packing,
    trainer_arguments,
)
from negotiation.stages.training.worker import Worker


def train(job: SupervisedJob, worker: Worker) -> dict[str, Any]:
    chat_format = chat_format_of(job.start)
    dialogues = [
        [
            encode(chat_format, prompt, [completion], job.train.max_length, job.thinking)[0]
            for prompt, completion in turns
        ]
        for turns in job.dialogues
    ]
    plan = plan_for([sum(len(turn.reply) for turn in turns) for turns in dialogues], job.warmup, worker, job.seed)
    arguments = TrainingArguments(**trainer_arguments(plan, job.warmup.learning_rate, worker))
    model = load_policy(job.start, job.train, worker.dtype, job.seed)
    one_pass = prepare_packing(model, worker)
    trainer = SupervisedTrainer(
        dialogues, one_pass, model=model, args=arguments, processing_class=chat_format.tokenizer
    )
    return {
        **trainer.fit(plan, job.warmup.epochs, worker),
        "examples": sum(map(len, dialogues)),
        "states": len(dialogues),
        "truncated": sum(turn.truncated for turns in dialogues for turn in turns),
        "one_pass": one_pass,
    }


class SupervisedTrainer(PlannedTrainer):
    label = "Supervised tuning"

    def __init__(self, dialogues: Sequence[Sequence[TokenExample]], one_pass: bool, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._dialogues, self._one_pass = dialogues, one_pass

    def batch_sums(self, model: Any, items: Sequence[int]) -> dict[str, torch.Tensor]:
        dialogues = [self._dialogues[item] for item in items] or [[FILLER]]
        return {"loss": -reply_log_probs(model, dialogues, self._one_pass).sum()}
