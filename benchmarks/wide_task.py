"""An invented task on any number of issues, each of 180 steps."""

from pathlib import Path

import yaml

from tests.samples import PARTS


def wide_task(folder: Path, issues: int, turns: int) -> Path:
    """Its file. It has no private facts, so any scenario with a `part` will do."""
    names = [f"issue_{number}" for number in range(issues)]
    task = yaml.safe_load(PARTS.file.read_text()) | {
        "max_turns": turns,
        "facts": {"part": {}},
        "scenarios": "cases.csv",
    }
    task["roles"] = {role: {"purpose": "Get good terms."} for role in task["roles"]}
    task["outcome"] = {
        "kind": "terms",
        "issues": {name: {"type": "number", "step": 1, "between": [0, 180]} for name in names},
        "interests": {
            "buyer": {name: {"best": 0, "limit": 120, "weight": 1 + place} for place, name in enumerate(names)},
            "supplier": {name: {"best": 180, "limit": 60, "weight": 9 - place} for place, name in enumerate(names)},
        },
    }
    (folder / "cases.csv").write_text("id,part\n" + "".join(f"{number},part {number}\n" for number in range(30)))
    (file := folder / "task.yaml").write_text(yaml.safe_dump(task))
    return file
