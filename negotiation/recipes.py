"""Settings from defaults, a recipe and overrides."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from negotiation.config import Settings
from negotiation.documents import read_yaml, validated
from negotiation.errors import UserError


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
