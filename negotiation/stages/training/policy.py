"""Load the policy that is to be tuned, and save it so that plain peft or transformers can load it."""

from pathlib import Path
from typing import Any

import torch
from deepspeed.runtime.zero import GatheredParameters
from peft import LoraConfig, PeftModel, get_peft_model
from peft.tuners.tuners_utils import BaseTunerLayer
from transformers import AutoModelForCausalLM

from negotiation.config import TrainSettings
from negotiation.llm.engines.chat_format import ChatFormat, load_chat_format
from negotiation.llm.engines.hub import loading, local_source
from negotiation.llm.engines.weights import Weights, on_disk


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
    """Every worker must call this, since under ZeRO-3 each holds a part of the weights."""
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
