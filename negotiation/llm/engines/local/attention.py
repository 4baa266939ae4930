"""Attention for one forward pass over the new tokens of many sequences, packed end to end without padding."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

PACKED_ATTENTION = "negotiation_packed"

_UNSUPPORTED_ARGUMENTS = {"softcap": "soft-capped scores", "s_aux": "sinks", "position_bias": "a position bias"}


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
