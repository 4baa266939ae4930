"""An encoder-decoder with one baseline's additions: its loss, and its replies."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers.modeling_outputs import BaseModelOutput

from negotiation.llm.engines.batcher import Batcher
from negotiation.llm.engines.weights import loading, local_source
from negotiation.methods.baselines.commonsense import Comet, Glhg, Misc
from negotiation.methods.baselines.multiesc import MultiEsc
from negotiation.methods.baselines.parts import Blueprint, Conditioner, Joint, States
from negotiation.methods.baselines.responding import Context, Example, Reply
from negotiation.methods.baselines.structured import DialoGraph, Fehed
from negotiation.stages.training.tunable import Tunable, add_tags

KINDS: dict[str, type[Conditioner]] = {
    "blenderbot-joint": Joint,
    "multiesc": MultiEsc,
    "misc": Misc,
    "glhg": Glhg,
    "fehed": Fehed,
    "dialograph": DialoGraph,
}
_BLUEPRINT, _OWN_WEIGHTS = "responder.json", "own.safetensors"
_DEPTHS = ("num_layers", "num_decoder_layers", "encoder_layers", "decoder_layers")
_IGNORED = -100


class ResponderNetwork(Tunable):
    """An encoder-decoder and a baseline's `own` layers. For a corpus of labels alone, it has only those layers."""

    def __init__(self, blueprint: Blueprint, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.blueprint, self.model, self.tokenizer = blueprint, model, tokenizer
        kind, size, names = KINDS[blueprint.kind], model.config.d_model if model else 0, blueprint.strategies
        self.own = nn.ModuleDict({"conditioner": kind(blueprint, size)})
        if model and kind.is_told_the_strategy:
            self.own["told"] = nn.Linear(len(names), size, bias=False)
        self.tags: list[int] = tokenizer.convert_tokens_to_ids([f"[{each}]" for each in names]) if model else []
        self.eval()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, examples: Sequence[Example], weights: Sequence[float]) -> Mapping[str, Tensor]:
        """For each example, the loss of the strategy, of the reply for each token, and of the baseline's own goals."""
        memory, logits, own_loss = self.own["conditioner"]([each.context for each in examples], self._encoded, examples)
        truth = self._chosen([each.strategies if self.blueprint.sets else each.plan[:1] for each in examples])
        first, of_reply = truth.argmax(1), torch.zeros(len(examples), device=self.device)
        if memory:
            targets = self._targets([each.reply for each in examples])
            tags = torch.tensor(self.tags, device=self.device)[first].unsqueeze(1)
            written = torch.cat([tags, targets], 1) if logits is None else targets
            scores = self.model(**self._attending(memory, truth), labels=written).logits.float()
            if logits is None:
                logits, scores = scores[:, 0, self.tags], scores[:, 1:]
            losses = nn.functional.cross_entropy(scores.flatten(0, 1), targets.flatten(), reduction="none")
            of_reply = losses.view_as(targets).sum(1) / (targets != _IGNORED).sum(1).clamp(min=1)
        logits, weight = logits.float(), torch.tensor(weights, device=self.device)
        if self.blueprint.sets:
            of_strategy = nn.functional.binary_cross_entropy_with_logits(
                logits, truth, pos_weight=weight, reduction="none"
            ).sum(1)
        else:
            of_strategy = nn.functional.cross_entropy(logits, first, weight, reduction="none")
        return {"loss": of_strategy + of_reply + own_loss, "strategy_loss": of_strategy, "reply_loss": of_reply}

    @torch.no_grad()
    def respond(self, contexts: Sequence[Context], write: bool = True) -> list[Reply]:
        memory, logits, _ = self.own["conditioner"](contexts, self._encoded, None)
        start = torch.full(
            (len(contexts), 1), self.model.config.decoder_start_token_id if memory else 0, device=self.device
        )
        if logits is None:
            logits = self.model(**self._attending(memory), decoder_input_ids=start).logits[:, 0, self.tags]
            start = torch.cat([start, start.new_tensor(self.tags)[logits.argmax(1, keepdim=True)]], 1)
        rows = (logits.sigmoid() if self.blueprint.sets else logits.softmax(1)).tolist()
        odds = [dict(zip(self.blueprint.strategies, row, strict=True)) for row in rows]
        ranked = (sorted(each, key=each.__getitem__, reverse=True) for each in odds)
        chosen = [
            (best, *(name for name in rest if own[name] > 0.5)) for (best, *rest), own in zip(ranked, odds, strict=True)
        ]
        texts = (
            self._written(self._attending(memory, self._chosen(chosen)), start)
            if memory and write
            else [""] * len(odds)
        )
        return [*map(Reply, texts, chosen, odds)]

    def _written(self, attending: Mapping[str, Any], start: Tensor) -> list[str]:
        # The starting model's own limits and beams are for another task.
        written = self.model.generate(
            **attending,
            decoder_input_ids=start,
            max_new_tokens=self.blueprint.reply_tokens,
            max_length=None,
            min_length=0,
            num_beams=1,
            do_sample=False,
            no_repeat_ngram_size=3,
            suppress_tokens=self.tags,
        )
        texts = self.tokenizer.batch_decode(written[:, start.shape[1] :], skip_special_tokens=True)
        return [" ".join(each.split()) for each in texts]

    def _encoded(self, texts: Sequence[str], most: int) -> States:
        # Some tokenizers make no token of an empty text.
        inputs = self.tokenizer(
            [each or "." for each in texts], truncation=True, max_length=most, padding=True, return_tensors="pt"
        )
        ids, mask = inputs["input_ids"].to(self.device), inputs["attention_mask"].to(self.device)
        return States(self.model.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state, mask.bool())

    def _targets(self, replies: Sequence[str]) -> Tensor:
        """The replies' tokens. One that is cut short does not end there, and one that is lost teaches nothing."""
        rows = self.tokenizer(list(replies), add_special_tokens=False, verbose=False)["input_ids"]
        most = self.blueprint.reply_tokens
        ended = ([*row, self.tokenizer.eos_token_id][:most] if row else [_IGNORED] for row in rows)
        return pad_sequence([*map(torch.tensor, ended)], batch_first=True, padding_value=_IGNORED).to(self.device)

    def _chosen(self, strategies: Sequence[Sequence[str]]) -> Tensor:
        return torch.tensor(
            [[float(name in own) for name in self.blueprint.strategies] for own in strategies], device=self.device
        )

    def _attending(self, memory: States, chosen: Tensor | None = None) -> dict[str, Any]:
        if chosen is not None and "told" in self.own:
            memory = States.joined(memory, States.single(self.own["told"](chosen.to(memory.vectors.dtype))))
        return {"encoder_outputs": BaseModelOutput(memory.vectors), "attention_mask": memory.mask.long()}


def new_responder(name: str, blueprint: Blueprint, layers: int | None, seed: int) -> ResponderNetwork:
    # Every worker must start from the same new layers.
    torch.manual_seed(seed)
    if not blueprint.has_text:
        return ResponderNetwork(blueprint, None, None)
    with loading(f"the encoder-decoder {name}"):
        config = transformers.AutoConfig.from_pretrained(source := local_source(name))
        if layers:
            config.update({depth: min(own, layers) for depth, own in config.to_dict().items() if depth in _DEPTHS})
        model, tokenizer = _pretrained(source, config=config)
    add_tags(model, tokenizer, blueprint.strategies, partial(model.resize_token_embeddings, mean_resizing=False))
    return ResponderNetwork(blueprint, model, tokenizer)


def _pretrained(source: str | Path, **options: Any) -> tuple[Any, Any]:
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(source, dtype=torch.float32, **options)
    return model, transformers.AutoTokenizer.from_pretrained(source, truncation_side="right", padding_side="right")


def save_responder(network: ResponderNetwork, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if network.model:
        network.model.save_pretrained(folder)
        network.tokenizer.save_pretrained(folder)
    save_file(network.own.state_dict(), folder / _OWN_WEIGHTS)
    (folder / _BLUEPRINT).write_text(json.dumps(asdict(network.blueprint)))


class LoadedResponder:
    """A trained baseline in play. Concurrent dialogues share its forward passes."""

    def __init__(self, folder: Path) -> None:
        with loading(f"the agent in {folder}"):
            blueprint = Blueprint(**json.loads((folder / _BLUEPRINT).read_text()))
            model, tokenizer = _pretrained(folder) if blueprint.has_text else (None, None)
            self.network = ResponderNetwork(blueprint, model, tokenizer)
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
