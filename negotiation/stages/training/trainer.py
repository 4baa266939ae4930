"""Tuning a language model with transformers' trainer: loading it, planned batches, checkpoints, and saving it."""

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from deepspeed.runtime.zero import GatheredParameters
from peft import LoraConfig, PeftModel, get_peft_model
from peft.tuners.tuners_utils import BaseTunerLayer
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM, Trainer, TrainerCallback

from negotiation.config import DpoSettings, TrainSettings, WarmupSettings
from negotiation.llm.engines.chat_format import ChatFormat, load_chat_format
from negotiation.llm.engines.weights import Weights, loading, local_source, on_disk
from negotiation.stages.training.packing import takes_block_mask, use_banded_attention
from negotiation.stages.training.schedule import Batch, Steps
from negotiation.stages.training.tunable import MAX_GRAD_NORM
from negotiation.stages.training.worker import Worker


def chat_format_of(start: Weights) -> ChatFormat:
    adapter = start.adapter and on_disk(start.adapter)
    name = adapter if adapter and Path(adapter, "tokenizer_config.json").is_file() else on_disk(start.base)
    with loading(f"the model {name}"):
        return load_chat_format(name)


def load_policy(start: Weights, train: TrainSettings, dtype: torch.dtype, seed: int) -> Any:
    """The starting policy without dropout, with gradients on for the weights that `train.tuning` changes."""
    with loading(f"the model {start.base}"):
        model = AutoModelForCausalLM.from_pretrained(local_source(on_disk(start.base)), dtype=dtype)
    # ZeRO-3 cannot gather weights of mixed types, and DeepSpeed keeps its own float32 copy of those that it tunes.
    if adapter := start.adapter and on_disk(start.adapter):
        with loading(f"the model {adapter}"):
            model = PeftModel.from_pretrained(
                model, adapter, is_trainable=True, autocast_adapter_dtype=False, torch_device="cpu"
            )
        model.peft_config["default"].base_model_name_or_path = start.base
        if train.tuning == "full":
            model = _merged(model)
    elif train.tuning == "lora":
        torch.manual_seed(seed % 2**64)
        lora = LoraConfig(
            r=train.lora_rank, lora_alpha=train.lora_alpha, target_modules="all-linear", task_type="CAUSAL_LM"
        )
        model = get_peft_model(model, lora, autocast_adapter_dtype=False)
        model.peft_config["default"].base_model_name_or_path = start.base
    _disable_dropout(model)
    return model


def prepare_packing(model: Any, worker: Worker) -> bool:
    """Whether the model can read many replies in one pass. On a CPU, it is then given an attention for that."""
    packs = takes_block_mask(model, worker.run.train.max_length)
    if packs and not worker.run.gpu:
        use_banded_attention(model)
    return packs


def _merged(model: Any) -> Any:
    for layer in model.modules():
        if isinstance(layer, BaseTunerLayer):
            # Under ZeRO-3 each worker holds only a slice of the base weight.
            with GatheredParameters(list(layer.get_base_layer().parameters()), modifier_rank=0):
                layer.merge()
    return model.unload().requires_grad_(True)


def _disable_dropout(model: Any) -> None:
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
        # Attention keeps its rate as a number, not as a module.
        elif isinstance(getattr(module, "attention_dropout", None), float):
            module.attention_dropout = 0.0


def save_policy(engine: Any, tokenizer: Any, folder: Path) -> None:
    """Saves the policy for plain peft or transformers. Every worker must call this: under ZeRO-3 each has a part."""
    model = engine.module
    is_adapter = isinstance(model, PeftModel)
    if engine.zero_optimization_partition_weights():
        weights = engine._zero3_consolidated_16bit_state_dict(exclude_frozen_parameters=is_adapter)
    else:
        weights = model.state_dict()
    if engine.global_rank != 0:
        return
    if is_adapter:
        # Left to decide about the embeddings, peft asks the hub for the base model's configuration.
        model.save_pretrained(folder, state_dict=weights, save_embedding_layers=False)
    else:
        # The trainer turned the cache off, and generation needs it.
        model.config.use_cache = True
        model.save_pretrained(folder, state_dict=weights)
    tokenizer.save_pretrained(folder)


def plan_for(weights: Sequence[int], settings: DpoSettings | WarmupSettings, worker: Worker, seed: int) -> Steps:
    if worker.run.gpu:
        return Steps(weights, settings.batch_size, settings.accumulation, worker.count, seed)
    # One item keeps a CPU busy, and a batch would only add padding. The steps stay the same.
    return Steps(weights, 1, settings.batch_size * settings.accumulation, worker.count, seed)


def trainer_arguments(plan: Steps, learning_rate: float, worker: Worker) -> dict[str, Any]:
    """The arguments of transformers' trainer. Make them before loading the model, so that ZeRO-3 splits it."""
    return {
        "output_dir": str(worker.run.folder),
        "use_cpu": not worker.run.gpu,
        "bf16": worker.dtype == torch.bfloat16,
        "deepspeed": worker.deepspeed_config(plan.batch_size, plan.accumulation),
        "per_device_train_batch_size": plan.batch_size,
        "gradient_accumulation_steps": plan.accumulation,
        "gradient_checkpointing": worker.run.train.gradient_checkpointing,
        # The plan lays all epochs end to end.
        "num_train_epochs": 1,
        "optim": "adamw_torch_fused" if worker.run.gpu else "adamw_torch",
        "learning_rate": learning_rate,
        "lr_scheduler_type": "cosine",
        "max_grad_norm": MAX_GRAD_NORM,
        "seed": plan.seed % 2**32,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }


class PlannedTrainer(Trainer, TrainerCallback):
    """A trainer that reads the batches of a plan, and is its own callback. A subclass gives `batch_sums`.

    Each step's loss is their total over all workers and passes, divided by the step's weight: a mean of means would
    favour the items with few pairs or tokens.
    """

    loss_is_scaled_for_ga = True
    label: str
    began: float

    def batch_sums(self, model: Any, items: Sequence[int]) -> dict[str, torch.Tensor]:
        """The loss, and any other figures for the history, summed over the items. Without items, it must still run
        the model; the result is ignored."""
        raise NotImplementedError

    def checkpoint_to_resume(self) -> str | None:
        """The checkpoint to go on from, if any. Every worker must call this."""
        return self.worker.latest_checkpoint()

    def before_first_step(self) -> None:
        """A hook, called once DeepSpeed holds the model, with the checkpoint's weights when resuming."""

    def after_step(self) -> None:
        """A hook, called on every worker after each step and before any checkpoint."""

    def fit(self, plan: Steps, epochs: int, worker: Worker) -> dict[str, Any]:
        """Train, from the latest checkpoint if there is one, and save the policy."""
        self.plan, self.worker = plan, worker
        self._batches = plan.batches(worker.rank, epochs)
        self._step_means: dict[str, float] = defaultdict(float)
        self.add_callback(self)
        self.train(resume_from_checkpoint=self.checkpoint_to_resume())
        cost = {"loop_seconds": round(time.monotonic() - self.began, 2), "peak_gib": worker.peak_gib()}
        save_policy(self.deepspeed, self.processing_class, worker.run.saved)
        return {"steps": self.state.global_step, "history": self.state.log_history, **cost}

    def get_train_dataloader(self) -> DataLoader:
        return DataLoader(self._batches, batch_size=1, collate_fn=lambda batches: {"batch": batches[0]})

    def compute_loss(self, model: Any, inputs: dict[str, Batch], **_: Any) -> torch.Tensor:
        batch = inputs["batch"]
        share = 1 / batch.step_weight if batch.items else 0.0
        sums = self.batch_sums(model, batch.items)
        for name, total in sums.items():
            self._step_means[name] += total.item() * share
        # DeepSpeed averages the workers' gradients, where these shares must add up.
        return sums["loss"] * (share * self.worker.count)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        self.control.should_log = False
        if "loss" not in logs:
            return
        parts = self.worker.gather(dict(self._step_means))
        self._step_means.clear()
        figures = {name: sum(part[name] for part in parts) for name in parts[0]}
        figures |= {name: logs[name] for name in ("learning_rate", "grad_norm") if name in logs}
        self.state.log_history.append({"step": self.state.global_step} | figures)

    def save_model(self, output_dir: str, _internal_call: bool = False) -> None:
        """Only makes a checkpoint's folder, since DeepSpeed's own files already hold the weights."""
        Path(output_dir).mkdir(parents=True, exist_ok=True)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.began = time.monotonic()
        self.before_first_step()
        self.worker.show(self.label, "steps", state.global_step, state.max_steps, state.log_history)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.worker.show(self.label, "steps", state.global_step, state.max_steps, state.log_history)
        self.after_step()
        control.should_save = state.global_step < state.max_steps and self.worker.checkpoint_is_due()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.worker.keep_checkpoint(Path(args.output_dir) / f"checkpoint-{state.global_step}")
