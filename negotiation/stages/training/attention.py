"""Attention for packed rows on a CPU.

Given an explicit mask, torch's fused CPU kernel computes every score, and its backward pass is slow. Plain matrix
products over bands of queries skip the scores above the diagonal, which a block mask never allows.
"""

from typing import Any

import torch
from transformers import AttentionInterface

_BAND = 192


def use_banded_attention(model: Any) -> None:
    """Afterwards the model must always be given a four-dimensional additive mask."""
    # Models that need more than plain attention, such as sinks, load with their own eager code.
    if model.config._attn_implementation == "sdpa":
        AttentionInterface.register("banded", _banded_attention)
        model.set_attn_implementation("banded")


def _banded_attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor,
    scaling: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    queries_per_key = query.shape[1] // key.shape[1]
    key, value = key.repeat_interleave(queries_per_key, dim=1), value.repeat_interleave(queries_per_key, dim=1)
    query = query * (query.shape[-1] ** -0.5 if scaling is None else scaling)
    bands = []
    for start in range(0, query.shape[2], _BAND):
        end = start + _BAND
        scores = query[:, :, start:end] @ key[:, :, :end].mT + attention_mask[:, :, start:end, :end]
        bands.append((scores.softmax(dim=-1) @ value[:, :, :end]).transpose(1, 2))
    return torch.cat(bands, dim=1), None
