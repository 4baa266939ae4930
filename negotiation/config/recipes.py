"""Settings from defaults, a recipe and overrides."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import yaml
from omegaconf import MISSING, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from negotiation.config import Settings
from negotiation.config.documents import read_yaml, validated
from negotiation.config.models import falls_back_on
from negotiation.core.errors import UserError


def load_settings(recipe: str | Path | None = None, overrides: Sequence[str] = ()) -> Settings:
    """Loads the defaults, then the recipe, then overrides such as "search.c_p=0.5"."""
    values = before = _recipe(_found(recipe)) if recipe else {}
    changes: dict[str, Any] = {}
    for override in overrides:
        if "=" not in override:
            raise UserError(f"{override!r} is not a setting. Give at most one recipe, then key=value pairs.")
        try:
            change = OmegaConf.to_container(OmegaConf.from_dotlist([override]), resolve=False)
        except (yaml.YAMLError, OmegaConfBaseException) as error:
            raise UserError(f"Cannot read the setting {override!r}: {str(error).splitlines()[0]}") from error
        values, changes = _merged(values, change), _merged(changes, change)
    values = _without_unused_designs(values)
    if missing := [name for name, value in leaves(values) if value == MISSING]:
        raise UserError(
            f"{recipe or 'This'} leaves {' and '.join(missing)} to you. Add {missing[0]}=... to the command."
        )
    return validated(Settings, _with_keys_in_place(values, before, changes), "Settings")


def _without_unused_designs(values: dict[str, Any]) -> dict[str, Any]:
    """Drops each design that is still to be filled in, if the table's row of that name is left out."""
    flat = dict(leaves(values))
    unfilled = {name.split(".")[1] for name, value in flat.items() if name.startswith("designs.") and value == MISSING}
    if unused := {name for name in unfilled if flat.get(f"table.rows.{name}", "") is None}:
        return values | {"designs": {name: each for name, each in values["designs"].items() if name not in unused}}
    return values


def _recipe(path: Path, extending: Sequence[Path] = ()) -> dict[str, Any]:
    """Reads a recipe over the one that it `extends`, whose path starts at this one's folder."""
    values = _nested(read_yaml(path))
    if (base := values.pop("extends", None)) is None:
        return values
    if not isinstance(base, str) or path.resolve() in extending:
        raise UserError(f"{path}: extends must name another recipe, which does not extend this one.")
    before = _recipe(path.parent / base, [*extending, path.resolve()])
    return dict(_with_keys_in_place(_merged(before, values), before, values))


def with_values(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """The settings with some changed, by dotted name. A role that was left to fall back on another still does."""
    before, changes = settings.model_dump(exclude_unset=True), _nested(values)
    return validated(Settings, _with_keys_in_place(_merged(before, changes), before, changes), "Settings")


def _with_keys_in_place(values: Any, before: Any, changes: Any) -> Any:
    """Drops the API key of a model that `changes` move to another address. A key is a secret between the user and the
    one server that it was given for."""
    values, then, now, given = deepcopy(values), *(dict(leaves(each)) for each in (before, values, changes))
    for name in (then.keys() & now.keys()) - given.keys():
        section, _, setting = name.rpartition(".")
        if setting == "api_key_env" and _address_of(section, then) not in (None, _address_of(section, now)):
            del reduce(getitem, section.split("."), values)[setting]
    return values


def _address_of(section: str, values: Mapping[str, Any]) -> str | None:
    if not section.startswith(("models.", "designs.")):
        return None
    if (name := f"{section}.base_url") in values:
        return values[name] and str(values[name]).rstrip("/")
    fallback = section.startswith("models.") and falls_back_on(section.removeprefix("models."))
    return _address_of(f"models.{fallback}", values) if fallback else None


def leaves(values: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of nested settings, under its dotted name."""
    for name, value in values.items():
        yield from leaves(value, f"{prefix}{name}.") if isinstance(value, dict) else [(f"{prefix}{name}", value)]


def _found(recipe: str | Path) -> Path:
    """Finds a recipe by its path, or a quick start in the package by its name."""
    shipped = {path.stem: path for path in (Path(__file__).parent / "quickstarts").glob("*.yaml")}
    return Path(recipe) if Path(recipe).is_file() else shipped.get(str(recipe), Path(recipe))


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
