"""Several LoRA adapters on one model, each applied to its own span of the packed tokens."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

_UNSUPPORTED_OPTIONS = (
    "modules_to_save",
    "trainable_token_indices",
    "target_parameters",
    "layer_replication",
    "lora_bias",
)
# Other initialisations rewrite the base weights, which the adapters share.
_PLAIN_INITIALISATIONS = (True, False, "gaussian", "eva", "orthogonal")

_Factors = dict[str, tuple[Tensor, Tensor]]


class Adapters:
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
    used = [option for option in _UNSUPPORTED_OPTIONS if getattr(config, option)]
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
