"""Where a model's weights are: a hub id, a model folder, or a LoRA folder over one of those."""

import json
from dataclasses import dataclass
from pathlib import Path

from negotiation.errors import UserError

_ADAPTER_CONFIG = "adapter_config.json"


@dataclass(frozen=True)
class Weights:
    """Folders are absolute, since Ray's workers have another working directory and home."""

    base: str
    adapter: str | None = None


def find_weights(name: str) -> Weights:
    location = _located(name)
    config = Path(location, _ADAPTER_CONFIG)
    if not config.is_file():
        return Weights(location)
    try:
        named = json.loads(config.read_bytes())["base_model_name_or_path"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"Cannot load the adapter {name}: its {_ADAPTER_CONFIG} is broken ({error!r}).") from error
    if not named or not isinstance(named, str):
        raise UserError(f"Cannot load the adapter {name}: its {_ADAPTER_CONFIG} names no base model.")
    base = _located(named)
    if Path(base, _ADAPTER_CONFIG).is_file():
        raise UserError(f"Cannot load the adapter {name}: its base {base} is an adapter too. Merge that one first.")
    return Weights(base, location)


def _located(name: str) -> str:
    path = Path(name).expanduser()
    if path.is_dir():
        return str(path.resolve())
    if path.is_absolute() or name.startswith(".") or name.count("/") > 1:
        raise UserError(f"Cannot load the model {name}: there is no such folder.")
    return name


def require_weights(name: str) -> None:
    """Fail now if a model that will be trained or served here later cannot be had. A cached one needs no network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    base = find_weights(name).base
    if Path(base).is_dir():
        if not Path(base, "config.json").is_file():
            raise UserError(f"Cannot load the model {name}: the folder has no config.json.")
        return
    try:
        if not isinstance(try_to_load_from_cache(base, "config.json"), str):
            hf_hub_download(base, "config.json")
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot load the model {name}: it is not a folder, and Hugging Face does not give it "
            f"({type(error).__name__}). A model that is trained needs open weights, even if a server also hosts it."
        ) from error
