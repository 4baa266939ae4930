"""DPO on TRL's trainer, as it runs on each worker: one pass a state, or TRL's own two sequences a pair."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import torch
from datasets import Dataset
from peft import PeftModel
from trl import DPOConfig, DPOTrainer

from negotiation.methods.dmna.dpo import DpoJob
from negotiation.stages.training.packing import reply_log_probs
from negotiation.stages.training.schedule import Steps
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

_REFERENCE = "reference.json"


def dpo_sums(
    log_probs: torch.Tensor,
    reference: torch.Tensor,
    pairs: torch.Tensor,
    beta: float,
    weights: torch.Tensor | float = 1.0,
) -> dict[str, torch.Tensor]:
    """Sigmoid loss, accuracy and reward margin, each summed over `pairs`: rows of (chosen, rejected) indices into the
    replies' log-probabilities. The caller divides, since only it knows how many pairs the whole step has."""
    rewards = beta * (log_probs - reference)
    margins = rewards[pairs[:, 0]] - rewards[pairs[:, 1]]
    return {
        "loss": -(weights * torch.nn.functional.logsigmoid(margins)).sum(),
        "accuracy": (weights * (margins > 0)).sum(),
        "margin": (weights * margins).sum(),
    }


@dataclass(frozen=True)
class EncodedState:
    """A state in tokens. `pairs` index into `replies`, and `reference` holds the starting policy's log-probability of
    each reply. Each pair weighs 1 unless there are `weights`."""

    replies: Sequence[TokenExample]
    pairs: Sequence[tuple[int, int]]
    reference: Sequence[float] = ()
    weights: Sequence[float] = ()


_FILLER_STATE = EncodedState([FILLER], [(0, 0)], [0.0])


def train(job: DpoJob, worker: Worker) -> dict[str, Any]:
    chat_format = chat_format_of(job.start)
    states = [
        EncodedState(encode(chat_format, state.prompt, state.replies, job.train.max_length, job.thinking), state.pairs)
        for state in job.states
    ]
    plan = plan_for([len(state.pairs) for state in states], job.dpo, worker, job.seed)
    arguments = dpo_arguments(job, plan, worker)
    model = load_policy(job.start, job.train, worker.dtype, job.seed)
    one_pass = job.dpo.one_pass and prepare_packing(model, worker)
    trainer = (OnePassTrainer if one_pass else StockTrainer)(states, model, arguments, chat_format.tokenizer)
    return {
        **trainer.fit(plan, job.dpo.epochs, worker),
        "examples": sum(plan.weights),
        "states": len(states),
        "truncated": sum(len(state.pairs) for state in states if state.replies[0].truncated),
        "one_pass": one_pass,
    }


def dpo_arguments(job: DpoJob, plan: Steps, worker: Worker) -> DPOConfig:
    return DPOConfig(
        **trainer_arguments(plan, job.dpo.learning_rate, worker),
        beta=job.dpo.beta,
        max_length=None,
        precompute_ref_log_probs=True,
        router_aux_loss_coef=0.0,
    )


class OnePassTrainer(PlannedTrainer, DPOTrainer):
    """DPO that reads a state's prompt and all its replies in one pass.

    The reference is the policy itself, scored before its first step, so no second model or adapter is kept.
    """

    label = "DPO"

    def __init__(self, states: Sequence[EncodedState], model: Any, arguments: DPOConfig, tokenizer: Any) -> None:
        self._states = list(states)
        indices = Dataset.from_dict({"state": range(len(states))})
        super().__init__(model=model, args=arguments, train_dataset=indices, processing_class=tokenizer)
        if isinstance(model, PeftModel):
            model.delete_adapter("ref")

    def log_probs(self, model: Any, states: Sequence[EncodedState]) -> torch.Tensor:
        """The log-probability of every reply of every state, in order."""
        return reply_log_probs(model, [state.replies for state in states])

    def sums(self, model: Any, states: Sequence[EncodedState]) -> dict[str, torch.Tensor]:
        log_probs = self.log_probs(model, states)
        pairs: list[tuple[int, int]] = []
        reference: list[float] = []
        for state in states:
            pairs += [(len(reference) + chosen, len(reference) + rejected) for chosen, rejected in state.pairs]
            reference += state.reference
        weights = [weight for state in states for weight in state.weights or [1.0] * len(state.pairs)]
        indices = torch.tensor(pairs, device=log_probs.device)
        return dpo_sums(log_probs, log_probs.new_tensor(reference), indices, self.beta, log_probs.new_tensor(weights))

    def batch_sums(self, model: Any, items: Sequence[int]) -> dict[str, torch.Tensor]:
        return self.sums(model, self._states_of(items))

    def checkpoint_to_resume(self) -> str | None:
        """The latest checkpoint, if the reference's scores were stored: a resumed policy cannot give them again."""
        run = self.worker.run
        # Checkpoints that release 1 put in object storage have them only in the first worker's scratch folder.
        if run.storage.remote and (left := run.folder / _REFERENCE).exists():
            (run.storage / _REFERENCE).write(left.read_bytes())
        scored = any(self.worker.gather((run.storage / _REFERENCE).exists()))
        return super().checkpoint_to_resume() if scored else None

    def before_first_step(self) -> None:
        # In the storage, which every node sees. The file is complete before any checkpoint exists.
        stored = self.worker.run.storage / _REFERENCE
        if self.state.global_step:
            reference = json.loads(stored.read())
        else:
            reference = self._score_reference()
            if self.worker.rank == 0:
                stored.write(json.dumps(reference).encode())
        self._states = [replace(state, reference=own) for state, own in zip(self._states, reference, strict=True)]

    def _score_reference(self) -> list[list[float]]:
        batches = self.plan.batches(self.worker.rank, epochs=1)
        own: dict[int, list[float]] = {}
        self.deepspeed.eval()
        for done, batch in enumerate(batches):
            self.worker.show("DPO reference", "passes", done, len(batches))
            with torch.no_grad():
                scores = iter(self.log_probs(self.deepspeed, self._states_of(batch.items)).tolist())
            own |= {item: [next(scores) for _ in self._states[item].replies] for item in batch.items}
        self.worker.show("DPO reference", "passes", len(batches), len(batches))
        by_state = {item: scores for part in self.worker.gather(own) for item, scores in part.items()}
        return [by_state[item] for item in range(len(self._states))]

    def _states_of(self, items: Sequence[int]) -> list[EncodedState]:
        return [self._states[item] for item in items] or [_FILLER_STATE]

    def _prepare_dataset(self, dataset: Dataset, *_: Any) -> Dataset:
        """The states are encoded already. TRL would drop those with a long prompt."""
        return dataset

    def _precompute_ref_logps(self, dataset: Dataset, *_: Any) -> Dataset:
        """Left to `before_first_step`. TRL would build a second DeepSpeed engine around the model."""
        return dataset

    def _send_telemetry(self) -> None:
        """Nothing is sent."""


class StockTrainer(OnePassTrainer):
    """DPO with TRL's collator, forward pass and loss, on the same steps as the one-pass form."""

    def log_probs(self, model: Any, states: Sequence[EncodedState]) -> torch.Tensor:
        rows = [
            {"prompt_ids": list(example.prompt), "chosen_ids": list(example.reply), "rejected_ids": []}
            for state in states
            for example in state.replies
        ]
        # The collator puts the chosen halves first.
        batch = {name: tensor[: len(rows)] for name, tensor in self._prepare_inputs(self.data_collator(rows)).items()}
        labels = batch["input_ids"].masked_fill(batch.pop("completion_mask") == 0, -100)
        return model(**batch, labels=labels, fused_lm_head=True).log_probs.sum(dim=1)

    def sums(self, model: Any, states: Sequence[EncodedState]) -> dict[str, torch.Tensor]:
        rows = [
            {
                "prompt_ids": list(state.replies[chosen].prompt),
                "chosen_ids": list(state.replies[chosen].reply),
                "rejected_ids": list(state.replies[rejected].reply),
                "ref_chosen_logps": state.reference[chosen],
                "ref_rejected_logps": state.reference[rejected],
            }
            for state in states
            for chosen, rejected in state.pairs
        ]
        loss = self._own_loss(model, self._prepare_inputs(self.data_collator(rows)))
        metrics = self._metrics["train"]
        accuracy, margin = metrics["rewards/accuracies"][-1], metrics["rewards/margins"][-1]
        metrics.clear()
        means = {"loss": loss, "accuracy": torch.tensor(accuracy), "margin": torch.tensor(margin)}
        return {name: mean * len(rows) for name, mean in means.items()}

    def _own_loss(self, model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        """TRL's loss also gathers a figure a pair from all workers, which fails when their numbers of pairs differ."""
        accelerator: Any = self.accelerator
        self.accelerator: Any = SimpleNamespace(
            device=accelerator.device, gather=torch.atleast_1d, gather_for_metrics=torch.atleast_1d
        )
        try:
            return self._compute_loss(model, batch, return_outputs=False)
        finally:
            self.accelerator = accelerator
