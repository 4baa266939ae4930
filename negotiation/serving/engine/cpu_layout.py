"""Weights in the layout that the CPU's bfloat16 kernels read."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

_TYPICAL_TOKENS = 32


def prepack_linear_layers(model: Any) -> None:
    """oneDNN otherwise reorders a weight matrix on every call, which costs as much as a decoding step's product."""
    if model.device.type != "cpu" or model.dtype != torch.bfloat16:
        return
    if not (torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.dtype == torch.bfloat16:
            packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _TYPICAL_TOKENS)
            layer.forward = partial(_linear, packed, layer.bias)


def _linear(packed: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, packed, bias, "none", [], "")
