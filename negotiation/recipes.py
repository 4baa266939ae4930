"""Settings from defaults, a recipe and overrides, with mistakes reported by name."""

import difflib
import typing
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, ValidationError

from negotiation.config import Settings
from negotiation.errors import UserError

Checked = TypeVar("Checked", bound=BaseModel)

_LARGEST_YAML, _DEEPEST_YAML, _MOST_YAML_VALUES = 2**20, 32, 100_000


def load_settings(recipe: str | Path | None = None, overrides: Sequence[str] = ()) -> Settings:
    """The defaults, then the recipe, then overrides such as "search.c_p=0.5"."""
    return settings_from({}, recipe, overrides)


def with_values(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """The settings with some changed, by dotted name. A role that was left to fall back on another still does."""
    return validated(Settings, _merged(settings.model_dump(exclude_unset=True), _nested(values)), "Settings")


def settings_from(base: Mapping[str, Any], recipe: str | Path | None, overrides: Sequence[str]) -> Settings:
    values = _merged(base, _nested(read_yaml(_found(recipe))) if recipe else {})
    for override in overrides:
        if "=" not in override:
            raise UserError(f"{override!r} is not a setting. Give at most one recipe, then key=value pairs.")
        try:
            values = _merged(values, OmegaConf.to_container(OmegaConf.from_dotlist([override]), resolve=False))
        except (yaml.YAMLError, OmegaConfBaseException) as error:
            raise UserError(f"Cannot read the setting {override!r}: {str(error).splitlines()[0]}") from error
    return validated(Settings, values, "Settings")


def _found(recipe: str | Path) -> Path:
    """The quick starts are also in the package, by name, for those who have no checkout."""
    shipped = {path.stem: path for path in (Path(__file__).parent / "quickstarts").glob("*.yaml")}
    return Path(recipe) if Path(recipe).is_file() else shipped.get(str(recipe), Path(recipe))


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _LARGEST_YAML:
            raise UserError(f"{path} is over {_LARGEST_YAML:,} bytes, the limit for a recipe or a task file.")
        content = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    except RecursionError:
        raise UserError(f"{path} is nested more than {_DEEPEST_YAML} levels deep.") from None
    _require_modest(content, path)
    if not isinstance(content, dict | None):
        raise UserError(f"{path} must hold lines of the form `key: value`.")
    return content or {}


def _require_modest(content: object, path: Path) -> None:
    """With YAML's aliases, a few lines can stand for billions of values, or contain themselves."""
    level, seen = [content], 0
    for _ in range(_DEEPEST_YAML):
        parts = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        if (seen := seen + sum(map(len, parts))) > _MOST_YAML_VALUES:
            raise UserError(f"{path} holds more than {_MOST_YAML_VALUES:,} values.")
        level = [value for part in parts for value in part]
    if level:
        raise UserError(f"{path} is nested more than {_DEEPEST_YAML} levels deep.")


def _nested(values: Mapping[Any, Any]) -> dict[str, Any]:
    """A recipe may spell a setting as the command line does: `search.c_p: 1`."""
    nested: dict[str, Any] = {}
    for key, value in values.items():
        head, _, rest = str(key).partition(".")
        inner = {rest: value} if rest else value
        nested = _merged(nested, {head: _nested(inner) if isinstance(inner, dict) else inner})
    return nested


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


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
