"""Compiles a task file's Jinja templates, and checks that each uses only the facts that it may."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from jinja2 import StrictUndefined, Template, TemplateError, meta
from jinja2.sandbox import SandboxedEnvironment

from negotiation.core.errors import UserError
from negotiation.tasks.schema import TaskSpec

_JINJA = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


@cache
def compiled(source: str) -> Template:
    return _JINJA.from_string(source)


def require_sound_templates(spec: TaskSpec, path: Path) -> None:
    """Refuses an invalid template, or one that uses a fact that its role cannot see, and names the field."""
    for field, source, role in _texts(spec):
        visible = [name for name, fact in spec.facts.items() if fact.private_to in (None, role)]
        given = list(spec.outcome.functions()) + ["price"] * field.startswith("script.")
        if field.startswith("serving."):
            visible += [name for name, fact in spec.facts.items() if fact.tell and {fact.private_to} == {*spec.sides}]
            given.append("terms")
        if unknown := sorted(_variables(source, field, path) - {*visible, *given}):
            raise UserError(f"{path}: {field} uses {unknown[0]!r}. The facts that it may use are {', '.join(visible)}.")
    for name, source in spec.prompts.items():
        _variables(source, f"prompts.{name}", path)


def _texts(spec: TaskSpec) -> Iterator[tuple[str, str, str | None]]:
    """Yields each field that is a template, with its text and the role whose private facts it may use."""
    public = {"setting": spec.setting} | {f"critics.{place}": text for place, text in enumerate(spec.critics)}
    for part in ("strategies", "resistance", "quality", "feedback"):
        public |= {f"{part}.{name}": text for name, text in (getattr(spec, part) or {}).items()}
    public |= {f"outcome.{field}": text for field, text in spec.outcome.templates.items()}
    for part in ("notices", "lines"):
        public |= {f"serving.{part}.{name}": text for name, text in getattr(spec.serving, part).items()}
    yield from ((field, text, None) for field, text in public.items())
    for role, told in spec.roles.items():
        yield f"roles.{role}.purpose", told.purpose, role
        yield f"roles.{role}.brief", told.brief, role
    yield from ((f"opening.{place}.text", line.text, line.speaker) for place, line in enumerate(spec.opening))
    for name, move in spec.script.items():
        yield from ((f"script.{name}.lines.{role}", line, role) for role, lines in move.lines.items() for line in lines)


def _variables(source: str, field: str, path: Path) -> set[str]:
    try:
        return names_in(source)
    except TemplateError as error:
        raise UserError(f"{path}: {field} is not a valid template: {error}") from error


@cache
def names_in(source: str) -> set[str]:
    return meta.find_undeclared_variables(_JINJA.parse(source))
