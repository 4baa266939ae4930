"""YAML files, read within limits and checked against a schema, with mistakes reported by name."""

import difflib
import typing
from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from negotiation.core.errors import UserError

Checked = TypeVar("Checked", bound=BaseModel)

_LARGEST_YAML, _DEEPEST_YAML, _MOST_YAML_VALUES = 2**20, 32, 100_000
# A sweep reads the same task for every trial.
_parsed = lru_cache(maxsize=16)(yaml.safe_load)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _LARGEST_YAML:
            raise UserError(f"{path} is over {_LARGEST_YAML:,} bytes, the limit for a recipe or a task file.")
        content = _parsed(path.read_bytes())
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    except RecursionError:
        raise UserError(f"{path} is nested more than {_DEEPEST_YAML} levels deep.") from None
    _require_modest(content, path)
    if not isinstance(content, dict | None):
        raise UserError(f"{path} must hold lines of the form `key: value`.")
    return deepcopy(content) or {}


def _require_modest(content: object, path: Path) -> None:
    """Refuses too many or too deeply nested values. YAML's aliases can make billions of them from a few lines."""
    level, seen = [content], 0
    for _ in range(_DEEPEST_YAML):
        parts = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        if (seen := seen + sum(map(len, parts))) > _MOST_YAML_VALUES:
            raise UserError(f"{path} holds more than {_MOST_YAML_VALUES:,} values.")
        level = [value for part in parts for value in part]
    if level:
        raise UserError(f"{path} is nested more than {_DEEPEST_YAML} levels deep.")


def validated(model: type[Checked], values: Mapping[str, Any], source: str) -> Checked:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                problems.append(_unknown(model, key, problem["input"]))
            else:
                problems.append(f"{key}: {problem['msg'].removeprefix('Value error, ')}.".removeprefix(": "))
        raise UserError(f"{source}: {' '.join(problems)}") from error


def _unknown(model: type[BaseModel], key: str, value: object) -> str:
    while isinstance(value, dict) and len(value) == 1:
        ((inner, value),) = value.items()
        key = f"{key}.{inner}"
    known = list(keys_of(model))
    # A right name in the wrong place, such as `beta` for `dpo.beta`, is nearer than any other spelling.
    nearest = [name for name in known if name.endswith(f".{key}")] or difflib.get_close_matches(key, known, n=1)
    return f"unknown key {key}." + (f" Did you mean {nearest[0]}?" if nearest else "")


def keys_of(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    """The dotted name of every setting."""
    for name, field in model.model_fields.items():
        kinds = (field.annotation,) if isinstance(field.annotation, type) else typing.get_args(field.annotation)
        sections = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)]
        if sections:
            by_name = "NAME." * (typing.get_origin(field.annotation) is dict)
            yield from keys_of(sections[0], f"{prefix}{name}.{by_name}")
        else:
            yield f"{prefix}{name}"
