"""Make a planner from a T5 or an encoder, and keep it in a folder that plain transformers loads."""

import threading
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from negotiation.agents.acts.deciders import in_words
from negotiation.agents.acts.seat import parts_of
from negotiation.core.errors import UserError
from negotiation.core.protocols import Plan
from negotiation.game.planner import Choices
from negotiation.game.rows import Array
from negotiation.game.seats import MOVES, Seats
from negotiation.game.table import Acts
from negotiation.llm.engines.batcher import MAX_BATCH, Batcher
from negotiation.llm.engines.weights import loading, local_source
from negotiation.methods.prodsp.networks import tiny
from negotiation.methods.prodsp.networks.network import EncoderNetwork, Layout, PlannerNetwork, T5Network, TinyNetwork
from negotiation.stages.training.tunable import Weights, add_tags

# A pretrained T5 is sure of itself about tokens that it has never seen, and would spend its first steps unlearning it.
_FIRST_LOGIT_SCALE = 0.2
_MOST_AT_ONCE = 512


def new_planner(name: str, layout: Layout, dropout: float = 0.0, layers: int | None = None) -> PlannerNetwork:
    """Makes an untuned planner from the model that a hub id or a folder names."""
    with loading(f"the planner {name}"):
        source = local_source(name)
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        # Histories are written newest first.
        tokenizer.truncation_side, tokenizer.model_max_length = "right", layout.max_tokens
        if config.model_type != "t5":
            return _new_encoder(source, config, tokenizer, layout, layers)
        config.dropout_rate = dropout
        t5 = transformers.AutoModelForSeq2SeqLM.from_pretrained(source, config=config, dtype=torch.float32)
    return _new_t5(t5, tokenizer, layout, layers)


def _new_encoder(source: str, config: Any, tokenizer: Any, layout: Layout, layers: int | None) -> EncoderNetwork:
    if layout.lookahead > 1 or tokenizer.cls_token is None:
        raise ValueError(f"it is a {config.model_type} model; ProDSP's must be a T5, and PPDPP's an encoder")
    config.id2label = dict(enumerate(layout.strategies))
    config.label2id = {strategy: index for index, strategy in config.id2label.items()}
    config.num_hidden_layers = min(config.num_hidden_layers, layers or config.num_hidden_layers)
    # Every worker must start from the same new head.
    torch.manual_seed(0)
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(
        source, config=config, dtype=torch.float32
    )
    return EncoderNetwork(classifier, tokenizer, layout)


def _new_t5(t5: Any, tokenizer: Any, layout: Layout, layers: int | None) -> T5Network:
    if layers is not None:
        _keep_first_layers(t5, layers)
    add_tags(t5, tokenizer, layout.strategies, partial(_grow_vocabulary, t5))
    if not hasattr(t5.config, "planner"):
        t5.decoder.final_layer_norm.weight.data *= _FIRST_LOGIT_SCALE
    return T5Network(t5, tokenizer, layout)


def load_network(folder: Path) -> PlannerNetwork:
    if not folder.is_dir():
        raise UserError(f"Cannot load the planner {folder}: there is no such folder.")
    with loading(f"the planner {folder}"):
        if own := tiny.config_in(folder):
            return TinyNetwork(tiny.TinyPlanner(folder, own).weights, own["strategies"])
        # Its bar would cut into the command's own lines.
        transformers.logging.disable_progress_bar()
        config = transformers.AutoConfig.from_pretrained(folder)
        if not hasattr(config, "planner"):
            raise ValueError("its config.json names no strategies. Tune it first.")
        tokenizer, layout = transformers.AutoTokenizer.from_pretrained(folder), Layout(**config.planner)
        if config.model_type == "t5":
            t5 = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32)
            return T5Network(t5, tokenizer, layout)
        classifier = transformers.AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32)
        return EncoderNetwork(classifier, tokenizer, layout)


def save_planner(network: PlannerNetwork, folder: Path) -> None:
    if isinstance(network, TinyNetwork):
        return tiny.save_tiny(folder, network.weights(), network.layout.strategies)
    model = _whole_t5(network) if isinstance(network, T5Network) else network.classifier
    model.config.planner = asdict(network.layout)
    model.save_pretrained(folder)
    network.tokenizer.save_pretrained(folder)


def _whole_t5(network: T5Network) -> Any:
    """The T5 with the strategies' vectors in its tables, set so that plain `generate` gives the greedy plan."""
    t5, config = network.t5, network.t5.config
    with torch.no_grad():
        t5.shared.weight[network.token_ids] = network.inputs
        if network.outputs is not None:
            t5.lm_head.weight[network.token_ids] = network.outputs
    # The base model's prompts for translation and summaries would be applied by pipelines.
    config.task_specific_params = None
    t5.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=config.decoder_start_token_id,
        pad_token_id=config.pad_token_id,
        eos_token_id=config.eos_token_id,
        max_new_tokens=network.layout.lookahead,
        suppress_tokens=sorted(set(range(config.vocab_size)) - set(network.token_ids)),
    )
    return t5


def _keep_first_layers(t5: Any, layers: int) -> None:
    for stack in (t5.encoder, t5.decoder):
        stack.block = stack.block[:layers]
    # Each stack has a copy of the configuration, from which the decoder sizes its cache.
    for config in (t5.config, t5.encoder.config, t5.decoder.config):
        config.num_layers = min(config.num_layers, layers)
        config.num_decoder_layers = min(config.num_decoder_layers, layers)


def _grow_vocabulary(t5: Any, size: int) -> None:
    """Adds rows to its tables. `resize_token_embeddings` would tie an output layer that the model keeps apart."""
    tables = {table.weight for table in (t5.shared, t5.encoder.embed_tokens, t5.decoder.embed_tokens, t5.lm_head)}
    for table in tables:
        table.data = torch.cat([table.data, table.new_zeros(size - len(table), table.shape[1])])
    t5.config.vocab_size = size


class BatchedPlanner:
    """A planner in play. Concurrent dialogues share its forward passes."""

    def __init__(self, folder: Path) -> None:
        self._network = load_network(Path(folder))
        self.strategies = tuple(self._network.layout.strategies)
        self.version = 0
        # Held for a whole batch, so that a plan's version is that of all the weights that chose it.
        self._in_use = threading.Lock()
        self._batcher = Batcher(self._decode)

    def input_of(self, seats: Seats) -> str:
        return in_words(seats.figures)

    def choose(self, seats: Seats, draws: Array | None) -> tuple[Choices, Acts]:
        is_open, figures, network = np.asarray(seats.is_open), seats.figures, self._network
        tokens = network.tokenize([in_words(figures.of_table(tuple(each))) for each in np.argwhere(is_open).tolist()])
        seeds = [None] * len(tokens) if draws is None else (draws[:, 0] * 2**31).astype(int).tolist()
        some = (slice(first, first + _MOST_AT_ONCE) for first in range(0, len(tokens), _MOST_AT_ONCE))
        plans, log_probs = map(
            np.concatenate, zip(*(network.decode(tokens[own], seeds[own]) for own in some), strict=True)
        )
        moves = np.zeros(is_open.shape, int)
        moves[is_open] = np.array([MOVES.index(parts_of(label)[0]) for label in self.strategies])[plans[:, 0]]
        return Choices(np.fromiter(tokens, object), plans, log_probs), seats.move(moves if moves.ndim else int(moves))

    async def plan(self, history: str, seed: int, greedy: bool = False) -> Plan:
        return await self._batcher.answer((history, None if greedy else seed))

    def load_weights(self, weights: Weights, version: int) -> None:
        """Waits for the batch under way; every later plan carries `version`."""
        with self._in_use:
            self._network.load_weights(weights)
            self.version = version

    def first_step_probabilities(self, histories: Sequence[str]) -> list[list[float]]:
        """For each history, the probability of each of `strategies` coming next."""
        rows: dict[int, list[float]] = {}
        with self._in_use, torch.no_grad():
            tokens = self._network.tokenize(histories)
            by_length = sorted(range(len(tokens)), key=lambda index: len(tokens[index]))
            for first in range(0, len(tokens), MAX_BATCH):
                batch = by_length[first : first + MAX_BATCH]
                scores = self._network([tokens[index] for index in batch], torch.zeros(len(batch), 1, dtype=torch.long))
                rows.update(zip(batch, scores.log_probs[:, 0].exp().tolist(), strict=True))
        return [rows[index] for index in range(len(tokens))]

    def _decode(self, batch: Sequence[tuple[str, int | None]]) -> list[Plan]:
        with self._in_use:
            tokens = self._network.tokenize([history for history, _ in batch])
            plans, log_probs = self._network.decode(tokens, [seed for _, seed in batch])
            return [
                Plan(tuple(self.strategies[index] for index in plan), log_prob, self.version)
                for plan, log_prob in zip(plans, log_probs, strict=True)
            ]
