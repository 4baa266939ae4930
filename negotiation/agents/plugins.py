"""A user's own code, named as `module:name`: loading it, and the digest that tells when it has changed."""

import ast
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from negotiation.core.errors import ItemStopped, UserError, with_its_place
from negotiation.core.seeds import digest


def is_a_plugin(name: str | None) -> bool:
    return name is not None and ":" in name


@dataclass(frozen=True)
class Plugin:
    """A user's function or class. `setting` is where it was named, and `arguments` are what it is given."""

    setting: str
    name: str
    code: Any = field(repr=False)
    arguments: Mapping[str, Any]

    @cached_property
    def version(self) -> str | None:
        """A digest of its module, the user's own modules that this imports, and its arguments."""
        of_code = digest_of_code(self.code)
        return digest(of_code, self.arguments) if self.arguments else of_code

    @contextmanager
    def answerable(self) -> Iterator[None]:
        """Turns what the user's code raises into an error that names the setting, and stops the command."""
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
        """The function to call. Code that can be called with its arguments alone is a factory, which makes it."""
        if not self._is_a_factory:
            return lambda *given: self.code(*given, **self.arguments)
        with self.answerable():
            return self.code(**self.arguments)


def load_plugins(named: Mapping[str, str], arguments: Mapping[str, Any], section: str) -> dict[str, Plugin]:
    """Loads plug-ins, by setting. Each gets those of the section's `arguments` that it has a parameter for."""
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
    """The result of a plug-in, which may be async or not."""
    return await returned if inspect.isawaitable(returned) else returned


def digest_of_code(code: object) -> str | None:
    """A digest of the code's module, and of the user's own modules that this imports."""
    # An empty file, such as a package's mark, decides nothing.
    sources = [source for path in local_files(code).values() if (source := path.read_bytes())]
    return digest(*sources) if sources else None


def local_files(code: object) -> dict[str, Path]:
    """The user's files that some code rests on, by module.

    They are read and not run, so an import inside a function counts too.
    """
    module = inspect.getmodule(code)
    if module is None or not getattr(module, "__file__", None):
        return {}
    package, files = module.__name__.partition(".")[0], {module.__name__: Path(str(module.__file__))}
    for name in (waiting := list(files)):
        for imported in _imported_by(name, files[name]):
            for found, path in _files_of(imported):
                if found not in files and (found.partition(".")[0] == package or _is_local(found, path)):
                    files[found] = path
                    waiting.append(found)
    return files


def _imported_by(name: str, path: Path) -> Iterator[str]:
    yield name
    for node in ast.walk(ast.parse(path.read_bytes())) if path.suffix == ".py" else ():
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            if node.level <= len(package.split(".")) * bool(package):
                source = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{source}.{each.name}" for each in node.names)


def _files_of(name: str) -> Iterator[tuple[str, Path]]:
    """The files of the module and of the packages that it is in."""
    folders, parts = sys.path, name.split(".")
    for length, part in enumerate(parts, 1):
        if (spec := PathFinder.find_spec(part, folders)) is None:
            return
        if spec.origin:
            yield ".".join(parts[:length]), Path(spec.origin)
        folders = [folder for each in folders if Path(folder := f"{each or '.'}/{part}").is_dir()]


def _is_local(name: str, path: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & {*path.parts} or path.is_relative_to(sysconfig.get_path("stdlib"))
    return not installed and name.partition(".")[0] != "negotiation"
