"""Writes a task file and scenarios for a user to adapt."""

import re
from pathlib import Path

from negotiation.core.errors import UserError

_STARTERS = Path(__file__).parent / "starters"
KINDS = sorted(path.stem for path in _STARTERS.glob("*.yaml"))


def write_starter(name: str, kind: str) -> list[Path]:
    """Writes NAME/task.yaml and NAME/scenarios.csv, and returns their paths. Nothing is overwritten."""
    folder = Path(name)
    if not re.fullmatch(r"[a-z][a-z0-9-]*", folder.name):
        raise UserError(
            f"{folder.name!r}: a task's name has small letters, digits and hyphens, and starts with a letter."
        )
    if kind not in KINDS:
        raise UserError(f"--kind must be one of {', '.join(KINDS)}.")
    task = (_STARTERS / f"{kind}.yaml").read_text(encoding="utf-8").replace("TASK_NAME", folder.name)
    contents = {folder / "task.yaml": task.encode(), folder / "scenarios.csv": (_STARTERS / f"{kind}.csv").read_bytes()}
    if taken := [path for path in contents if path.exists()]:
        raise UserError(f"{taken[0]} exists already.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in contents.items():
            path.write_bytes(content)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}.") from error
    return list(contents)
