"""A causal language model that runs on packed chunks, and the rows that hold its sequences' keys and values."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, groupby
from typing import Any

import torch
from torch import Tensor

from negotiation.llm.engines.local.adapters import Adapters
from negotiation.llm.engines.local.attention import PACKED_ATTENTION, Chunk, PackedPass, ProbePass, current_pass

_LENGTH_STEP = 256
_ROW_STEP = 8
_WINDOWS = ("sliding_window", "attention_chunk_size")
_TYPICAL_TOKENS = 32
# In float32 the plain product is the faster one for a few tokens, and a large model's second copy costs too much.
_FEWEST_FLOAT32_TOKENS = 4
_MOST_FLOAT32_WEIGHTS = 600_000_000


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
