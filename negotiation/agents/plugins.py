"""A user's own code, named as `module:name`."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from negotiation.agents.imports import digest_of_code
from negotiation.core.errors import ItemStopped, UserError, with_its_place
from negotiation.core.seeds import digest


def is_a_plugin(name: str | None) -> bool:
    return name is not None and ":" in name


@dataclass(frozen=True)
class Plugin:
    """`setting` is where it was named, and `arguments` are those that it takes of the ones given there."""

    setting: str
    name: str
    code: Any = field(repr=False)
    arguments: Mapping[str, Any]

    @cached_property
    def version(self) -> str | None:
        """Of its module, the user's own modules that this imports, and its arguments."""
        of_code = digest_of_code(self.code)
        return digest(of_code, self.arguments) if self.arguments else of_code

    @contextmanager
    def answerable(self) -> Iterator[None]:
        """What it raises stops the command."""
        try:
            yield
        except (UserError, ItemStopped):
            raise
        except Exception as error:
            raise UserError(f"{self.setting}={self.name} raised {with_its_place(error)}.") from error

    @cached_property
    def _is_a_factory(self) -> bool:
        try:
            inspect.signature(self.code).bind(**self.arguments)
        except TypeError:
            return False
        return True

    def made(self) -> Any:
        """What can be called with its arguments alone is a factory. Anything else is itself the function."""
        if not self._is_a_factory:
            return lambda *given: self.code(*given, **self.arguments)
        with self.answerable():
            return self.code(**self.arguments)


def load_plugins(named: Mapping[str, str], arguments: Mapping[str, Any], section: str) -> dict[str, Plugin]:
    """By setting. Each gets those of the section's `arguments` that it has a parameter for."""
    plugins = {}
    for setting, name in named.items():
        parameters = inspect.signature(code := _imported(setting, name)).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        own = {key: value for key, value in arguments.items() if takes_any or key in parameters}
        plugins[setting] = Plugin(setting.partition("#")[0], name, code, own)
    if unused := sorted(arguments.keys() - {key for each in plugins.values() for key in each.arguments}):
        takers = f"{' and '.join(named.values())} has no such parameter" if named else "no code of yours is named there"
        raise UserError(f"{section}.arguments.{unused[0]}: {takers}.")
    return plugins


def load_plugin(section: str, setting: str, name: str | None, arguments: Mapping[str, Any]) -> Plugin | None:
    named = {f"{section}.{setting}": name} if name else {}
    return next(iter(load_plugins(named, arguments, section).values()), None)


def _imported(setting: str, name: str) -> Any:
    module, _, attribute = name.partition(":")
    # A console script, unlike `python`, does not look in the current folder.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        code = getattr(import_module(module), attribute)
    except Exception as error:
        raise UserError(f"{setting.partition('#')[0]}: cannot load {name}: {with_its_place(error)}") from error
    if not callable(code):
        raise UserError(f"{setting.partition('#')[0]}: {name} is neither a function nor a class.")
    return code


async def result_of(returned: Any) -> Any:
    """A plug-in may be async or not."""
    return await returned if inspect.isawaitable(returned) else returned
