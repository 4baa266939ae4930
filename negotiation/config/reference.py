"""Generates docs/settings.md from the settings' own docstrings."""

import json
from collections.abc import Iterator
from typing import Literal, get_args, get_origin

from negotiation.config import training
from negotiation.config.design import DesignSettings
from negotiation.config.evaluation import RowSettings, TableSettings
from negotiation.config.models import ModelSettings
from negotiation.config.section import Section
from negotiation.config.settings import Settings

_HEAD = """# Settings

<!-- Generated from negotiation/config by `make docs`. -->

```
negotiate COMMAND [RECIPE.yaml] [key=value ...] [--dry-run]
```

Settings are the defaults, then the recipe, then the overrides. A recipe may start from another, with
`extends: PATH`. An unknown key fails and suggests the nearest.
`--dry-run` prints the result, which can be saved as a recipe, and an estimate of the model calls.
A default *for moves* holds under [binding acts](deals.md), where training teaches the choice of a move.
"""
_BY_NAME: dict[str, tuple[str, type[Section]]] = {
    "models": ("models.ROLE.", ModelSettings),
    "designs": ("designs.NAME.", DesignSettings),
}
_OTHER_DEFAULTS = {
    "for moves": training.FOR_MOVES,
    "for moves with LoRA": training.FOR_AN_ADAPTER,
    "for moves against coded opponents": training.AGAINST_CODED_OPPONENTS,
    "for `tiny`": training.FOR_THE_TINY_PLANNER,
}


def reference() -> str:
    sections: list[tuple[str, type[Section]]] = [("", Settings)]
    for name, field in Settings.model_fields.items():
        if name in _BY_NAME or isinstance(field.default, Section):
            sections.append(_BY_NAME.get(name) or (f"{name}.", type(field.default)))
    sections.insert(sections.index(("table.", TableSettings)) + 1, ("table.rows.NAME.", RowSettings))
    return _HEAD + "".join(f"{line}\n" for prefix, section in sections for line in _table(prefix, section))


def _table(prefix: str, section: type[Section]) -> Iterator[str]:
    title, _, remark = (section.__doc__ or "").partition(".")
    yield from ("", f"## {title}", "", *([remark.strip(), ""] if remark.strip() else []))
    yield from ("| Setting | Default | Meaning |", "|---|---|---|")
    for name, field in section.model_fields.items():
        default = field.get_default(call_default_factory=True)
        if isinstance(default, Section) or (not prefix and name in _BY_NAME):
            continue
        meaning = " ".join((field.description or "").split())
        if get_origin(field.annotation) is Literal:
            choices = [f"`{each}`" for each in get_args(field.annotation)]
            meaning += f" One of {', '.join(choices)}." * any(each not in meaning for each in choices)
        others = [
            f"{when}, {_shown(own[prefix + name])}" for when, own in _OTHER_DEFAULTS.items() if prefix + name in own
        ]
        yield f"| `{prefix}{name}` | {'; '.join([_shown(default), *others])} | {meaning} |"


def _shown(default: object) -> str:
    return "none" if default in (None, "", (), {}) else f"`{json.dumps(default).replace(chr(34), '')}`"


if __name__ == "__main__":
    print(reference(), end="")
