"""Make a planner from a T5 model, and keep it in a folder that plain transformers loads."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from transformers import AddedToken, AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer, GenerationConfig

from negotiation.errors import UserError
from negotiation.planners.cache import local_source
from negotiation.planners.network import Layout, PlannerNetwork

# A pretrained T5 is sure of itself about tokens that it has never seen, and would spend its first steps unlearning it.
_FIRST_LOGIT_SCALE = 0.2


def new_planner(name: str, layout: Layout, dropout: float = 0.0, layers: int | None = None) -> PlannerNetwork:
    """`name` is a hub id or a folder. A strategy that it has no token for starts as the mean of its name's pieces."""
    t5, tokenizer = _load(name, dropout_rate=dropout)
    if layers is not None:
        _keep_first_layers(t5, layers)
    known = tokenizer.get_vocab()
    pieces = {
        token: tokenizer(re.sub(r"[\W_]+", " ", token).strip() or token, add_special_tokens=False)["input_ids"]
        for token in layout.tokens
        if token not in known
    }
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in pieces])
    if len(tokenizer) > t5.config.vocab_size:
        _grow_vocabulary(t5, len(tokenizer))
    with torch.no_grad():
        for token, ids in pieces.items():
            for table in (t5.shared.weight, t5.lm_head.weight):
                table[tokenizer.convert_tokens_to_ids(token)] = table[ids].mean(0)
        if not hasattr(t5.config, "planner"):
            t5.decoder.final_layer_norm.weight *= _FIRST_LOGIT_SCALE
    # Histories are written newest first.
    tokenizer.truncation_side, tokenizer.model_max_length = "right", layout.max_tokens
    return PlannerNetwork(t5, tokenizer, layout)


def load_planner(folder: Path) -> PlannerNetwork:
    if not folder.is_dir():
        raise UserError(f"Cannot load the planner {folder}: there is no such folder.")
    t5, tokenizer = _load(str(folder))
    if not hasattr(t5.config, "planner"):
        raise UserError(f"Cannot load the planner {folder}: its config.json names no strategies. Tune it first.")
    return PlannerNetwork(t5, tokenizer, Layout(**t5.config.planner))


def save_planner(network: PlannerNetwork, folder: Path) -> None:
    """With the saved generation settings, plain `generate` gives the planner's greedy plan."""
    t5, config = network.t5, network.t5.config
    with torch.no_grad():
        t5.shared.weight[network.token_ids] = network.inputs
        if network.outputs is not None:
            t5.lm_head.weight[network.token_ids] = network.outputs
    config.planner = asdict(network.layout)
    # The base model's prompts for translation and summaries would be applied by pipelines.
    config.task_specific_params = None
    t5.generation_config = GenerationConfig(
        decoder_start_token_id=config.decoder_start_token_id,
        pad_token_id=config.pad_token_id,
        eos_token_id=config.eos_token_id,
        max_new_tokens=network.layout.lookahead,
        suppress_tokens=sorted(set(range(config.vocab_size)) - set(network.token_ids)),
    )
    t5.save_pretrained(folder)
    network.tokenizer.save_pretrained(folder)


def _keep_first_layers(t5: Any, layers: int) -> None:
    for stack in (t5.encoder, t5.decoder):
        stack.block = stack.block[:layers]
    # Each stack has a copy of the configuration, from which the decoder sizes its cache.
    for config in (t5.config, t5.encoder.config, t5.decoder.config):
        config.num_layers = min(config.num_layers, layers)
        config.num_decoder_layers = min(config.num_decoder_layers, layers)


def _grow_vocabulary(t5: Any, size: int) -> None:
    """`resize_token_embeddings` would tie an output layer that the model keeps apart."""
    tables = {table.weight for table in (t5.shared, t5.encoder.embed_tokens, t5.decoder.embed_tokens, t5.lm_head)}
    for table in tables:
        table.data = torch.cat([table.data, table.new_zeros(size - len(table), table.shape[1])])
    t5.config.vocab_size = size


def _load(name: str, **changes: float) -> tuple[Any, Any]:
    # The libraries report a bad folder through a dozen unrelated exception types.
    try:
        source = local_source(name)
        config = AutoConfig.from_pretrained(source, trust_remote_code=False, **changes)
        if config.model_type != "t5":
            raise ValueError(f"it is a {config.model_type} model, and a planner must be a T5")
        t5 = AutoModelForSeq2SeqLM.from_pretrained(source, config=config, dtype=torch.float32)
        return t5, AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"Cannot load the planner {name}: {reason}") from error
