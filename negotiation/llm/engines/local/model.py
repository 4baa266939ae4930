"""A causal language model that runs on the new tokens of many sequences, packed end to end without padding.

Each sequence keeps its keys and values in a row of one tensor, and may have a LoRA adapter of its own.
"""

import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

PACKED_ATTENTION = "negotiation_packed"

_UNSUPPORTED_ARGUMENTS = {"softcap": "soft-capped scores", "s_aux": "sinks", "position_bias": "a position bias"}
_UNSUPPORTED_LORA_OPTIONS = (
    "modules_to_save",
    "trainable_token_indices",
    "target_parameters",
    "layer_replication",
    "lora_bias",
)
# Other initialisations of LoRA rewrite the base weights, which the adapters share.
_PLAIN_INITIALISATIONS = (True, False, "gaussian", "eva", "orthogonal")
_LENGTH_STEP = 256
_ROW_STEP = 8
_WINDOWS = ("sliding_window", "attention_chunk_size")
_TYPICAL_TOKENS = 32
# In float32 the plain product is the faster one for a few tokens, and a large model's second copy costs too much.
_FEWEST_FLOAT32_TOKENS = 4
_MOST_FLOAT32_WEIGHTS = 600_000_000

_Factors = dict[str, tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Chunk:
    """New tokens of the sequence in `row`, whose first `start` tokens have their states there already."""

    row: int
    start: int
    tokens: Sequence[int]
    adapter: str | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)


class PackedPass:
    """Writes each layer's keys and values into `states`, and attends to them in place.

    `states` is [layer, key or value, row, head, position, feature]. Query heads that share a key head are folded into
    the query length, so that no key is ever repeated.
    """

    def __init__(self, chunks: Sequence[Chunk], states: Tensor, queries_per_key: int) -> None:
        device = states.device
        self._layers = iter(states)
        self._queries_per_key = queries_per_key
        self.positions = torch.tensor([p for chunk in chunks for p in range(chunk.start, chunk.end)], device=device)
        self._rows = torch.tensor([chunk.row for chunk in chunks for _ in chunk.tokens], device=device)
        placed = list(zip(chunks, accumulate((len(chunk.tokens) for chunk in chunks), initial=0), strict=False))

        self._prefills = []
        for chunk, offset in placed:
            if len(chunk.tokens) > 1:
                span = slice(offset, offset + len(chunk.tokens))
                mask = _mask(self.positions[span].repeat(queries_per_key), chunk.end, states.dtype)
                self._prefills.append((chunk, span, mask))

        # Single tokens attend in one call over a block of rows. Other rows in that block give outputs nobody reads.
        singles = [(chunk, offset) for chunk, offset in placed if len(chunk.tokens) == 1]
        self._decode_mask = None
        if singles:
            self._decode_places = torch.tensor([offset for _, offset in singles], device=device)
            self._decode_rows = self._rows[self._decode_places]
            self._place_of_row = self._rows.new_zeros(max(chunk.row for chunk, _ in singles) + 1)
            self._place_of_row[self._decode_rows] = self._decode_places
            longest = max(chunk.end for chunk, _ in singles)
            self._decode_mask = _mask(self.positions[self._place_of_row], longest, states.dtype)[:, None, None]

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        """One layer's attention. Query, key, value and the result are each [token, head, feature]."""
        keys, values = next(self._layers)
        keys[self._rows, :, self.positions] = key
        values[self._rows, :, self.positions] = value
        grouped = query.unflatten(1, (-1, self._queries_per_key))
        output = grouped.new_empty(grouped.shape)
        if self._decode_mask is not None:
            rows, length = self._decode_mask.shape[0], self._decode_mask.shape[-1]
            output[self._decode_places] = scaled_dot_product_attention(
                grouped[self._place_of_row],
                keys[:rows, :, :length],
                values[:rows, :, :length],
                self._decode_mask,
                scale=scale,
            )[self._decode_rows]
        for chunk, span, mask in self._prefills:
            attended = scaled_dot_product_attention(
                grouped[span].permute(1, 2, 0, 3).flatten(1, 2)[None],
                keys[chunk.row, None, :, : chunk.end],
                values[chunk.row, None, :, : chunk.end],
                mask,
                scale=scale,
            )
            output[span] = attended[0].unflatten(1, (self._queries_per_key, -1)).permute(2, 0, 1, 3)
        return output.flatten(1, 2)


class ProbePass:
    """Records the shapes that each layer attends with."""

    def __init__(self) -> None:
        self.shapes: list[tuple[Sequence[int], ...]] = []

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        self.shapes.append((query.shape[1:], key.shape[1:], value.shape[1:]))
        return query.new_zeros((*query.shape[:2], value.shape[2]))


# Not every architecture hands extra arguments of the model's forward down to its attention.
current_pass: ContextVar[PackedPass | ProbePass] = ContextVar("current_pass")


def _mask(positions: Tensor, length: int, dtype: torch.dtype) -> Tensor:
    hidden = torch.arange(length, device=positions.device) > positions[:, None]
    return torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -torch.inf)


def _packed_attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    **arguments: Any,
) -> tuple[Tensor, None]:
    for name, feature in _UNSUPPORTED_ARGUMENTS.items():
        if arguments.get(name) is not None:
            raise ValueError(f"its attention has {feature}, which the embedded engine does not compute")
    if attention_mask is not None or not getattr(module, "is_causal", True):
        raise ValueError("its attention is not plain causal attention")
    query, key, value = (states[0].transpose(0, 1) for states in (query, key, value))
    return current_pass.get().attend(query, key, value, scaling)[None], None


AttentionInterface.register(PACKED_ATTENTION, _packed_attention)


class Adapters:
    """Several LoRA adapters on one model, each applied to its own span of the packed tokens."""

    def __init__(self, model: Any, folders: set[str]) -> None:
        self.spans: dict[str, slice] = {}
        """The tokens of the next forward pass that each adapter applies to."""
        by_layer: dict[torch.nn.Module, _Factors] = {}
        for folder in sorted(folders):
            try:
                factors = _read_factors(model, folder)
            except Exception as error:
                raise ValueError(f"its adapter {folder}: {error}") from error
            for layer, pair in factors.items():
                by_layer.setdefault(layer, {})[folder] = pair
        for layer, own in by_layer.items():
            layer.forward = partial(self._adapted, layer.forward, own)

    def _adapted(self, base: Callable[[Tensor], Tensor], factors: _Factors, inputs: Tensor) -> Tensor:
        outputs = base(inputs)
        for folder, span in self.spans.items():
            if folder in factors:
                down, up = factors[folder]
                reduced = inputs.reshape(-1, inputs.shape[-1])[span] @ down
                outputs.view(-1, outputs.shape[-1])[span].addmm_(reduced, up)
        return outputs


def _read_factors(model: Any, folder: str) -> dict[torch.nn.Module, tuple[Tensor, Tensor]]:
    """An adapter's two matrices for each layer. peft finds the layers and scales; its slow wrappers are taken off."""
    from peft import LoraConfig, PeftConfig, PeftModel
    from peft.tuners.lora import Linear, LoraLayer

    config = PeftConfig.from_pretrained(folder)
    if not isinstance(config, LoraConfig):
        raise ValueError("it is not a LoRA adapter")
    used = [option for option in _UNSUPPORTED_LORA_OPTIONS if getattr(config, option)]
    if config.bias != "none":
        used.append("bias")
    if config.init_lora_weights not in _PLAIN_INITIALISATIONS:
        used.append("init_lora_weights")
    if used:
        raise ValueError(f"it uses {', '.join(used)}; merge it into its base")

    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*missing adapter keys")
        wrapped = PeftModel.from_pretrained(model, folder, config=config, torch_device="cpu", local_files_only=True)
    factors = {}
    for name, layer in wrapped.named_modules():
        if not isinstance(layer, LoraLayer):
            continue
        # The output layer and routed experts see only some of the packed tokens, so spans do not apply to them.
        partial_input = layer is model.get_output_embeddings() or ".experts." in name
        if not isinstance(layer, Linear) or layer.lora_variant or partial_input:
            raise ValueError(f"{name} is not plain LoRA on an inner linear layer; merge it into its base")
        down = layer.lora_A["default"].weight.detach().T
        up = layer.lora_B["default"].weight.detach().T * layer.scaling["default"]
        factors[layer.get_base_layer()] = (down.to(model.dtype), up.to(model.dtype))
    wrapped.unload()
    return factors


class PackedModel:
    def __init__(self, model: Any, adapter_folders: set[str]) -> None:
        self._model = model
        self._device = model.device
        config = model.config.get_text_config()
        _prepack_linear_layers(model)
        self._adapters = Adapters(model, adapter_folders)
        model.set_attn_implementation(PACKED_ATTENTION)
        (query_heads, _), (heads, features) = self._attention_shapes(config.num_hidden_layers)
        self._queries_per_key = query_heads // heads
        self.context_length = _context_length(config)
        shape = (config.num_hidden_layers, 2, 0, heads, 0, features)
        self._states = torch.zeros(shape, dtype=model.dtype, device=self._device)
        self.bytes_a_token: int = config.num_hidden_layers * 2 * heads * features * model.dtype.itemsize

    def row(self, index: int) -> Tensor:
        """A view of one sequence's states: [layer, key or value, head, position, feature]."""
        return self._states[:, :, index]

    def reserve(self, rows: int, length: int, spare_limit: int) -> None:
        """Make room for this many rows of this length. Earlier room is kept while all fits in `spare_limit` tokens."""
        layers, _, had_rows, heads, had_length, features = self._states.shape
        if rows <= had_rows and length <= had_length:
            return
        length = row_length(length)
        roomy = max(rows + -rows % _ROW_STEP, had_rows), max(length, had_length)
        if roomy[0] * roomy[1] <= spare_limit:
            rows, length = roomy
        # Masked positions are still multiplied by zero, so they must hold finite numbers.
        states = self._states.new_zeros((layers, 2, rows, heads, length, features))
        states[:, :, :had_rows, :, :had_length] = self._states[:, :, :rows, :, :length]
        self._states = states

    def forward(self, chunks: Sequence[Chunk]) -> Tensor:
        """The float32 logits after each chunk, on the CPU. Running the same chunks again does no harm."""
        order = sorted(range(len(chunks)), key=lambda index: chunks[index].adapter or "")
        packed = [chunks[index] for index in order]
        ends = dict(zip(order, accumulate(len(chunk.tokens) for chunk in packed), strict=True))
        self._adapters.spans = _adapter_spans(packed)
        attention = PackedPass(packed, self._states, self._queries_per_key)
        tokens = torch.tensor([token for chunk in packed for token in chunk.tokens], device=self._device)
        last = torch.tensor([ends[index] - 1 for index in range(len(chunks))], device=self._device)
        return self._run(attention, tokens, attention.positions, last).float().cpu()

    def _run(self, attention: PackedPass | ProbePass, tokens: Tensor, positions: Tensor, last: Tensor) -> Tensor:
        outer = current_pass.set(attention)
        try:
            output = self._model(
                input_ids=tokens[None], position_ids=positions[None], use_cache=False, logits_to_keep=last
            )
        finally:
            current_pass.reset(outer)
        return output.logits[0]

    @torch.inference_mode()
    def _attention_shapes(self, layers: int) -> tuple[Sequence[int], Sequence[int]]:
        """(heads, features) of queries and of keys. A layer that mixes tokens another way would mix sequences."""
        probe = ProbePass()
        two = torch.arange(2, device=self._device)
        logits = self._run(probe, two, two, two[1:])
        if len(probe.shapes) != layers or len(logits) != 1:
            raise ValueError("the embedded engine needs transformers' standard attention in every layer")
        query, key, value = probe.shapes[0]
        if len(set(probe.shapes)) != 1 or key != value:
            raise ValueError("the embedded engine needs keys and values of one shape in every layer")
        return query, key


def row_length(tokens: int) -> int:
    return tokens + -tokens % _LENGTH_STEP


def _adapter_spans(packed: Sequence[Chunk]) -> dict[str, slice]:
    spans = {}
    start = 0
    for adapter, chunks in groupby(packed, key=lambda chunk: chunk.adapter):
        end = start + sum(len(chunk.tokens) for chunk in chunks)
        if adapter is not None:
            spans[adapter] = slice(start, end)
        start = end
    return spans


def _context_length(config: Any) -> int:
    """The length up to which every layer attends to all earlier tokens, at positions that depend on no other."""
    limits = [getattr(config, name, None) for name in ("max_position_embeddings", *_WINDOWS)]
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        limits.append(rope["original_max_position_embeddings"])
    if not any(limits):
        raise ValueError("its configuration gives no max_position_embeddings")
    return int(min(limit for limit in limits if limit))


def _prepack_linear_layers(model: Any) -> None:
    """Puts weights in the layout of the CPU's kernels. Reordering at each call costs as much as a decoding step."""
    if model.device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return
    if model.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported():
        fewest = 1
    elif model.dtype == torch.float32 and model.num_parameters() <= _MOST_FLOAT32_WEIGHTS:
        fewest = _FEWEST_FLOAT32_TOKENS
    else:
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.dtype == model.dtype:
            packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _TYPICAL_TOKENS)
            layer.forward = partial(_linear, layer.forward, fewest, packed, layer.bias)


def _linear(
    plain: Callable[[Tensor], Tensor], fewest: int, packed: Tensor, bias: Tensor | None, inputs: Tensor
) -> Tensor:
    if inputs.numel() < fewest * inputs.shape[-1]:
        return plain(inputs)
    return torch.ops.mkldnn._linear_pointwise(inputs, packed, bias, "none", [], "")
