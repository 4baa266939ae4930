"""Weights in the layout that the CPU's kernels read."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

_TYPICAL_TOKENS = 32
# In float32 the plain product is the faster one for a few tokens, and a large model's second copy costs too much.
_FEWEST_FLOAT32_TOKENS = 4
_MOST_FLOAT32_WEIGHTS = 600_000_000


def prepack_linear_layers(model: Any) -> None:
    """A weight matrix is otherwise reordered on every call, which costs as much as a decoding step's product."""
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
