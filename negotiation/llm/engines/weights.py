"""Finding a model's weights: a hub id, a model folder, or a LoRA folder over one of those."""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from negotiation.core.errors import UserError
from negotiation.runtime.store.storage import Place, is_remote

_ADAPTER_CONFIG = "adapter_config.json"
_TURNS_JOINED = "{% for message in messages %}{{ message['content'] }}{{ eos_token }}{% endfor %}"
_SAMPLES, _SAMPLE_BYTES = 64, 65536


@dataclass(frozen=True)
class Weights:
    """A base model and any LoRA adapter. Folders are absolute: Ray's workers have another directory and home."""

    base: str
    adapter: str | None = None


@dataclass(frozen=True)
class ModelFamily:
    """One base model, and for each name served from it the adapter's folder, or None for the base itself. A
    `template` replaces the tokenizer's own."""

    base: str
    adapters: dict[str, str | None]
    template: str | None = None


def on_disk(name: str) -> str:
    """A name that transformers can load. A folder on object storage is fetched first."""
    return str(Place(name).on_disk()) if is_remote(name) else name


def is_a_folder(name: str) -> bool:
    return is_remote(name) or Path(name).expanduser().is_dir()


def _holds(name: str, file: str) -> bool:
    return is_a_folder(name) and (Place.at(name) / file).exists()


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


def group_by_base(weights: Mapping[str, str], plain: Collection[str] = ()) -> list[ModelFamily]:
    """Groups served names by base model. A `plain` one, such as DialoGPT, reads turns joined by its end token."""
    families: dict[tuple[str, str | None], ModelFamily] = {}
    for name, source in weights.items():
        found, template = find_weights(source), _TURNS_JOINED if name in plain else None
        family = families.setdefault((found.base, template), ModelFamily(found.base, {}, template))
        family.adapters[name] = found.adapter
    return list(families.values())


def with_base(adapter: Path, base: str) -> None:
    config = json.loads((adapter / _ADAPTER_CONFIG).read_bytes()) | {"base_model_name_or_path": base}
    (adapter / _ADAPTER_CONFIG).write_text(json.dumps(config, indent=2))


def _located(name: str) -> str:
    if is_a_folder(name):
        return Place.at(name).location
    if name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise UserError(f"Cannot load the model {name}: there is no such folder.")
    return name


def identity_of(name: str) -> str:
    """A hub model's name or, for a folder, a digest of its weights, so that the folder may move but not change."""
    if not is_a_folder(name):
        return name
    folder, sampled = Place.at(name), hashlib.sha256()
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

    base = find_weights(name).base
    if is_a_folder(base):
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


def local_source(name: str) -> str:
    """The folder of a hub model that is cached whole, else `name`. Given a name, transformers always asks the hub."""
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        # The hub's own check passes any snapshot that it has no listing of, and with a listing wants even the README.
        folder = Path(snapshot_download(name, local_files_only=True, allow_patterns="config.json"))
        index = folder / "model.safetensors.index.json"
        shards = json.loads(index.read_text())["weight_map"].values() if index.exists() else ["model.safetensors"]
        has_weights = all((folder / shard).exists() for shard in shards) or (folder / "pytorch_model.bin").exists()
        if has_weights and (folder / "config.json").exists() and any(folder.glob("tokenizer*")):
            return name if Path(name).is_dir() else str(folder)
    return name


@contextmanager
def loading(what: str) -> Iterator[None]:
    # The libraries report a bad folder through a dozen unrelated exception types.
    try:
        yield
    except Exception as error:
        raise UserError(f"Cannot load {what}: {' '.join(str(error).split()):.400}") from error
