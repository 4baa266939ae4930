"""Specs: the frozen inputs of a piece of work, whose content is the fingerprint of its results."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from pydantic import BaseModel

Fingerprint = dict[str, Any]
"""JSON values, by the names that users know them by."""


def keyed(name: str | None = None, *, but: Collection[str] = (), default: bool = False) -> Any:
    """Declares a field that is fingerprinted under another `name`, or as a section `but` some settings. With `default`,
    it may be None, and is then left out."""
    return field(metadata={"name": name, "but": but}, **({"default": None} if default else {}))  # type: ignore[call-overload]


def unkeyed() -> Any:
    """Declares a field that is not fingerprinted: a size, a location, or what another key already stands for."""
    return field(metadata={"unkeyed": True})


def labelled(fingerprint: Fingerprint, label: str) -> Fingerprint:
    """Tells a part's keys apart from those of other parts. The label goes last, as a key is known by its start."""
    return {f"{key} {label}": value for key, value in fingerprint.items()}


@dataclass(frozen=True)
class Spec:
    @cached_property
    def fingerprint(self) -> Fingerprint:
        found: Fingerprint = {}
        for each in fields(self):
            name, value = each.metadata.get("name") or each.name, getattr(self, each.name)
            if each.metadata.get("unkeyed") or (value is None and each.default is None):
                continue
            if hasattr(type(value), "fingerprint"):
                found |= value.fingerprint
            elif isinstance(value, BaseModel):
                section = value.model_dump(mode="json", exclude=set(each.metadata.get("but", ())))
                found |= {f"{name}.{setting}": own for setting, own in section.items()}
            else:
                found[name] = value
        return found | self.also_rests_on()

    def also_rests_on(self) -> Fingerprint:
        """The parts of the fingerprint that no field shows, such as the version of some rules."""
        return {}
