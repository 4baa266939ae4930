"""Which served names share a base model."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from negotiation.errors import UserError

_ADAPTER_CONFIG = "adapter_config.json"


@dataclass(frozen=True)
class ModelFamily:
    """One base model, and for each name served from it the adapter's folder, or None for the base itself."""

    base: str
    adapters: dict[str, str | None]


def group_by_base(weights: Mapping[str, str]) -> list[ModelFamily]:
    families: dict[str, ModelFamily] = {}
    for name, source in weights.items():
        location = _locate(source)
        adapter = location if _is_adapter(location) else None
        base = _base_of(adapter) if adapter else location
        families.setdefault(base, ModelFamily(base, {})).adapters[name] = adapter
    return list(families.values())


def _locate(source: str) -> str:
    """A hub id as it is; a folder by its absolute path, since replicas have another working directory and home."""
    path = Path(source).expanduser()
    if path.is_dir():
        return str(path.resolve())
    if path.is_absolute() or source.startswith(".") or source.count("/") > 1:
        raise UserError(f"Cannot load the model {source}: there is no such folder.")
    return source


def _is_adapter(location: str) -> bool:
    return Path(location, _ADAPTER_CONFIG).is_file()


def _base_of(adapter: str) -> str:
    try:
        named = json.loads(Path(adapter, _ADAPTER_CONFIG).read_text())["base_model_name_or_path"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"Cannot load the adapter {adapter}: its {_ADAPTER_CONFIG} is broken ({error!r}).") from error
    if not named or not isinstance(named, str):
        raise UserError(f"Cannot load the adapter {adapter}: its {_ADAPTER_CONFIG} names no base model.")
    base = _locate(named)
    if _is_adapter(base):
        raise UserError(f"Cannot load the adapter {adapter}: its base {base} is an adapter too. Merge that one first.")
    return base
