"""Making a baseline from an encoder-decoder, and keeping it in a folder."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file

from negotiation.agents.responding import Context, Reply
from negotiation.llm.engines.batcher import Batcher
from negotiation.llm.engines.weights import loading, local_source
from negotiation.methods.baselines.networks.comet import Comet
from negotiation.methods.baselines.networks.dialograph import DialoGraph
from negotiation.methods.baselines.networks.fehed import Fehed
from negotiation.methods.baselines.networks.glhg import Glhg
from negotiation.methods.baselines.networks.joint import Joint
from negotiation.methods.baselines.networks.misc import Misc
from negotiation.methods.baselines.networks.multiesc import MultiEsc
from negotiation.methods.baselines.networks.network import ResponderNetwork
from negotiation.methods.baselines.networks.parts import Blueprint, Conditioner

_BLUEPRINT = "responder.json"

KINDS: dict[str, type[Conditioner]] = {
    "blenderbot-joint": Joint,
    "multiesc": MultiEsc,
    "misc": Misc,
    "glhg": Glhg,
    "fehed": Fehed,
    "dialograph": DialoGraph,
}
_OWN_WEIGHTS = "own.safetensors"
_DEPTHS = ("num_layers", "num_decoder_layers", "encoder_layers", "decoder_layers")


def new_responder(name: str, blueprint: Blueprint, layers: int | None, seed: int) -> ResponderNetwork:
    # Every worker must start from the same new layers.
    torch.manual_seed(seed)
    if not blueprint.has_text:
        return ResponderNetwork(blueprint, KINDS[blueprint.kind], None, None)
    with loading(f"the encoder-decoder {name}"):
        config = transformers.AutoConfig.from_pretrained(source := local_source(name))
        if layers:
            config.update({depth: min(own, layers) for depth, own in config.to_dict().items() if depth in _DEPTHS})
        model, tokenizer = _pretrained(source, config=config)
    _add_tags(model, tokenizer, blueprint.strategies)
    return ResponderNetwork(blueprint, KINDS[blueprint.kind], model, tokenizer)


def _pretrained(source: str | Path, **options: Any) -> tuple[Any, Any]:
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(source, dtype=torch.float32, **options)
    return model, transformers.AutoTokenizer.from_pretrained(source, truncation_side="right", padding_side="right")


def _add_tags(model: Any, tokenizer: Any, strategies: Sequence[str]) -> None:
    """Each starts as the mean of its name's pieces."""
    pieces = {
        f"[{each}]": tokenizer(re.sub(r"[\W_]+", " ", each), add_special_tokens=False)["input_ids"]
        for each in strategies
    }
    tokenizer.add_tokens([transformers.AddedToken(tag, normalized=False) for tag in pieces])
    if len(tokenizer) > model.config.vocab_size:
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    with torch.no_grad():
        for table in {model.get_input_embeddings().weight, model.get_output_embeddings().weight}:
            for tag, ids in pieces.items():
                table[tokenizer.convert_tokens_to_ids(tag)] = table[ids].mean(0)


def save_responder(network: ResponderNetwork, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if network.model:
        network.model.save_pretrained(folder)
        network.tokenizer.save_pretrained(folder)
    save_file(network.own.state_dict(), folder / _OWN_WEIGHTS)
    (folder / _BLUEPRINT).write_text(json.dumps(asdict(network.blueprint)))


class LoadedResponder:
    """Concurrent dialogues share its forward passes."""

    def __init__(self, folder: Path) -> None:
        with loading(f"the agent in {folder}"):
            blueprint = Blueprint(**json.loads((folder / _BLUEPRINT).read_text()))
            model, tokenizer = _pretrained(folder) if blueprint.has_text else (None, None)
            self.network = ResponderNetwork(blueprint, KINDS[blueprint.kind], model, tokenizer)
            self.network.own.load_state_dict(load_file(folder / _OWN_WEIGHTS))
        self._comet = Comet(blueprint.comet, self.network.device) if blueprint.comet else None
        self._batcher = Batcher(self.replies)

    async def respond(self, context: Context) -> Reply:
        return await self._batcher.answer(context)

    def replies(self, contexts: Sequence[Context], write: bool = True) -> list[Reply]:
        if self._comet:
            known = self._comet.inferences(text for each in contexts for text in each.to_infer_from)
            contexts = [each.with_inferences(known) for each in contexts]
        return list(self.network.respond(contexts, write))
