"""Which served names share a base model."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from negotiation.llm.engines.weights import find_weights

_TURNS_JOINED = "{% for message in messages %}{{ message['content'] }}{{ eos_token }}{% endfor %}"


@dataclass(frozen=True)
class ModelFamily:
    """One base model, and for each name served from it the adapter's folder, or None for the base itself. A
    `template` replaces the tokenizer's own."""

    base: str
    adapters: dict[str, str | None]
    template: str | None = None


def group_by_base(weights: Mapping[str, str], plain: Collection[str] = ()) -> list[ModelFamily]:
    """A `plain` name is a dialogue model such as DialoGPT, which reads turns joined by its end token."""
    families: dict[tuple[str, str | None], ModelFamily] = {}
    for name, source in weights.items():
        found, template = find_weights(source), _TURNS_JOINED if name in plain else None
        family = families.setdefault((found.base, template), ModelFamily(found.base, {}, template))
        family.adapters[name] = found.adapter
    return list(families.values())
