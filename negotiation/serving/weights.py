"""Which served names share a base model."""

from collections.abc import Mapping
from dataclasses import dataclass

from negotiation.runtime.weights import find_weights


@dataclass(frozen=True)
class ModelFamily:
    """One base model, and for each name served from it the adapter's folder, or None for the base itself."""

    base: str
    adapters: dict[str, str | None]


def group_by_base(weights: Mapping[str, str]) -> list[ModelFamily]:
    families: dict[str, ModelFamily] = {}
    for name, source in weights.items():
        found = find_weights(source)
        families.setdefault(found.base, ModelFamily(found.base, {})).adapters[name] = found.adapter
    return list(families.values())
