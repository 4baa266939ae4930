"""Where a model's weights are: a hub id, a model folder, or a LoRA folder over one of those."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from negotiation.core.errors import UserError
from negotiation.runtime.store.storage import Place, is_remote

_ADAPTER_CONFIG = "adapter_config.json"
_SAMPLES, _SAMPLE_BYTES = 64, 65536


@dataclass(frozen=True)
class Weights:
    """Folders are absolute, since Ray's workers have another working directory and home."""

    base: str
    adapter: str | None = None


def on_disk(name: str) -> str:
    """What transformers can load: a folder on object storage is fetched first."""
    return str(Place(name).on_disk()) if is_remote(name) else name


def _folder(name: str) -> Place | None:
    return Place.at(name) if is_remote(name) or Path(name).expanduser().is_dir() else None


def is_a_folder(name: str) -> bool:
    return _folder(name) is not None


def _holds(name: str, file: str) -> bool:
    return (folder := _folder(name)) is not None and (folder / file).exists()


def find_weights(name: str) -> Weights:
    location = _located(name)
    if not _holds(location, _ADAPTER_CONFIG):
        return Weights(location)
    try:
        named = json.loads((Place(location) / _ADAPTER_CONFIG).read())["base_model_name_or_path"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"Cannot load the adapter {name}: its {_ADAPTER_CONFIG} is broken ({error!r}).") from error
    if not named or not isinstance(named, str):
        raise UserError(f"Cannot load the adapter {name}: its {_ADAPTER_CONFIG} names no base model.")
    # An exported adapter has its base beside it.
    beside = (Place(location) / named).location
    base = _located(beside if named.startswith("../") and _holds(beside, "config.json") else named)
    if _holds(base, _ADAPTER_CONFIG):
        raise UserError(f"Cannot load the adapter {name}: its base {base} is an adapter too. Merge that one first.")
    return Weights(base, location)


def with_base(adapter: Path, base: str) -> None:
    config = json.loads((adapter / _ADAPTER_CONFIG).read_bytes()) | {"base_model_name_or_path": base}
    (adapter / _ADAPTER_CONFIG).write_text(json.dumps(config, indent=2))


def _located(name: str) -> str:
    if folder := _folder(name):
        return folder.location
    if name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise UserError(f"Cannot load the model {name}: there is no such folder.")
    return name


def identity_of(name: str) -> str:
    """A hub model's name or, for a folder, a digest of its weights, so that the folder may move but not change."""
    if (folder := _folder(name)) is None:
        return name
    sampled = hashlib.sha256()
    for entry in folder.entries():
        if entry.extension in ("safetensors", "bin"):
            # Samples from all through each file: reading 16 GB at every start would take a minute.
            with folder.fs.open_input_file(entry.path) as file:
                for place in range(_SAMPLES):
                    sampled.update(file.read_at(_SAMPLE_BYTES, place * entry.size // _SAMPLES))
    return f"weights with digest {sampled.hexdigest()[:16]}"


def require_weights(name: str) -> None:
    """Fail now if a model that will be trained or served here later cannot be had. A cached one needs no network."""
    from huggingface_hub import hf_hub_download

    from negotiation.llm.engines.hub import local_source

    base = find_weights(name).base
    if _folder(base):
        if not _holds(base, "config.json"):
            raise UserError(f"Cannot load the model {name}: the folder has no config.json.")
        return
    try:
        if local_source(base) == base:
            hf_hub_download(base, "config.json")
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot load the model {name}: it is not a folder, and Hugging Face does not give it "
            f"({type(error).__name__}). A model that is trained needs open weights, even if a server also hosts it."
        ) from error
