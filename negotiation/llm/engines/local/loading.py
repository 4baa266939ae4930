"""From a model family's names to its tokenizer and weights in memory."""

from dataclasses import dataclass
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

from negotiation.llm.engines.chat_format import ChatFormat, load_chat_format
from negotiation.llm.engines.families import ModelFamily
from negotiation.llm.engines.hardware import expect_varied_lengths, has_fast_bfloat16
from negotiation.llm.engines.hub import loading, local_source
from negotiation.llm.engines.local.model import PackedModel
from negotiation.llm.engines.weights import on_disk


@dataclass(frozen=True)
class LoadedModel:
    model: PackedModel
    chat_format: ChatFormat
    end_tokens: frozenset[int]
    """Those that its generation config declares."""


def load(family: ModelFamily, device: str, dtype: str) -> LoadedModel:
    expect_varied_lengths()
    with loading(f"the model {family.base}"):
        return _load(family, device, dtype)


def choose_dtype(setting: str, device: str) -> torch.dtype:
    if setting != "auto":
        return getattr(torch, setting)
    return torch.bfloat16 if has_fast_bfloat16(device != "cpu") else torch.float32


def _load(family: ModelFamily, device: str, dtype: str) -> LoadedModel:
    source = local_source(on_disk(family.base))
    if Path(source).is_dir() and not Path(source, "config.json").is_file():
        raise ValueError("the folder has neither config.json nor adapter_config.json")
    chat_format = load_chat_format(source, family.template)
    model, report = AutoModelForCausalLM.from_pretrained(
        source, dtype=choose_dtype(dtype, device), trust_remote_code=False, output_loading_info=True
    )
    if report["missing_keys"]:
        raise ValueError(f"its weights lack {min(report['missing_keys'])}")
    configured = model.generation_config.eos_token_id
    end_tokens = set(configured if isinstance(configured, list) else [configured])
    adapters = {on_disk(folder) for folder in family.adapters.values() if folder is not None}
    return LoadedModel(PackedModel(model.to(device).eval(), adapters), chat_format, frozenset(end_tokens - {None}))
