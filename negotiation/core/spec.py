"""What identifies stored work: specs, whose content is the fingerprint of their results, and records' stored form.

A field that a record gains later is left out of that form while it has its default, so that it changes no digest and no
row of what users have stored.
"""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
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


# The fields with a default that format 1 wrote all the same. Nothing is ever added here.
_ALWAYS_WRITTEN = {
    "Message": "strategy",
    "Verdict": "price score probability share",
    "Critique": "suggestion",
    "Draft": "critiques advice",
    "Move": "strategy unknown_strategy drafts blocked withheld plan thoughts",
    "FactSpec": "type private_to optional",
    "RoleSpec": "brief",
    "ScriptedMove": "weight",
    "JudgeCase": "price share",
    "Checks": "judge critic",
    "PriceOutcome": "limits currency accept_strategy holding_line",
    "SplitOutcome": "no_deal",
    "Weights": "adapter",
    "TrainSettings": "workers device dtype zero_stage gradient_checkpointing tuning lora_rank lora_alpha max_length",
    "WarmupSettings": "source dialogues epochs learning_rate batch_size accumulation",
    "JointSettings": "name",
    "DpoSettings": "beta epochs learning_rate batch_size accumulation one_pass shuffled",
    "PlannerSettings": "name lookahead source scripted_dialogues fraction layers max_tokens epochs learning_rate "
    "batch_size dropout balance",
    "PpoSettings": "updates episodes epochs batch_size learning_rate value_learning_rate clip discount gae_lambda "
    "kl_weight value_weight entropy_weight shuffled",
}
# The names that renamed classes have in the digests that name checkpoints.
_STORED_NAMES = {"PlannerJob": "SupervisedJob"}


def as_stored(value: Any) -> Any:
    """Converts a record to plain data for JSON, without the later fields that have their defaults."""
    if value is None or type(value) in (str, float, int, bool):
        return value
    if (fields := _fields_of(value)) is not None:
        return {name: as_stored(each) for name, each in fields.items()}
    if isinstance(value, Mapping):
        return {name: as_stored(each) for name, each in value.items()}
    return [as_stored(each) for each in value] if isinstance(value, tuple | list) else value


def stored_repr(value: Any) -> str:
    if (fields := _fields_of(value)) is not None:
        kind = _STORED_NAMES.get(type(value).__name__, type(value).__name__)
        return f"{kind}({', '.join(f'{name}={stored_repr(each)}' for name, each in fields.items())})"
    if isinstance(value, tuple):
        return f"({', '.join(map(stored_repr, value))}{',' * (len(value) == 1)})"
    return repr(value)


def _fields_of(record: Any) -> dict[str, Any] | None:
    kind: type = type(record)
    if not (defaults := _defaults(kind)):
        return None
    declared = {name: value for name, default in defaults.items() if (value := getattr(record, name)) != default}
    return declared | (record.model_extra or {}) if isinstance(record, BaseModel) else declared


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    """The value at which each field of a class is left out. A field with `repr=False` is never stored."""
    if issubclass(kind, BaseModel):
        found = {
            name: each.get_default(call_default_factory=True) for name, each in kind.model_fields.items() if each.repr
        }
    else:
        declared = [each for each in dataclasses.fields(kind) if each.repr] if dataclasses.is_dataclass(kind) else []
        found = {
            each.name: each.default_factory() if callable(each.default_factory) else each.default for each in declared
        }
    always = " ".join(_ALWAYS_WRITTEN.get(base.__name__, "") for base in kind.__mro__).split()
    return found | dict.fromkeys(found.keys() & always, dataclasses.MISSING)
