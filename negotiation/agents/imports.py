"""A user's code counts with the modules of their own that it imports."""

import ast
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path

from negotiation.core.seeds import digest


def digest_of_code(code: object) -> str | None:
    # An empty file, such as a package's mark, decides nothing.
    sources = [source for path in local_files(code).values() if (source := path.read_bytes())]
    return digest(*sources) if sources else None


def local_files(code: object) -> dict[str, Path]:
    """By module, its own first. They are read and not run, so an import inside a function counts too."""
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
    """Those of the module and of the packages that it is in."""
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
