"""The settings of a folder's agents: what its users gave, and over that what each agent was evaluated with."""

from collections.abc import Mapping, Sequence
from typing import Any

from negotiation.agents.catalogue import parts_of
from negotiation.config import Settings
from negotiation.config.documents import validated
from negotiation.config.models import ModelRoles
from negotiation.config.recipes import load_settings, with_values
from negotiation.core.errors import UserError
from negotiation.methods import METHODS
from negotiation.runtime.store.folder import RunFolder

_OF_ONE_COMMAND = ("serve", "budget", "out", "weights", "sweep", "report")


def settings_for_a_run(recipe: str | None, overrides: Sequence[str]) -> Settings:
    asked = load_settings(recipe, overrides)
    if "out" in asked.model_fields_set and not recipe and not RunFolder(asked.out).has("run.json"):
        # A new folder may be meant for conversations, but a mistyped one must not leave an agent without its weights.
        for name, parts in ((name, parts_of(name, asked)) for name in reversed(asked.agents)):
            if METHODS.keys() & {parts.plan, parts.writer}:
                raise UserError(f"{asked.out} is not a run folder, so it has no weights for {name}.")
    return asked


def over_run(asked: Settings, design: Mapping[str, Any] | None = None) -> Settings:
    """What is asked for now, over an agent's `design`, over what earlier commands were given."""
    folder = RunFolder(asked.out)
    given, source = folder.manifest["given"], f"{folder.name}/run.json"
    stored = given | dict(design or {})
    stored["designs"] = given.get("designs", {}) | stored.get("designs", {})
    # A role that only followed the default must follow it still.
    stored["models"] = validated(ModelRoles, stored.get("models", {}), source).own_settings()
    # Where a run was served or capped says nothing about now.
    earlier = {name: part for name, part in stored.items() if name not in _OF_ONE_COMMAND}
    return with_values(validated(Settings, earlier, source), asked.model_dump(exclude_unset=True))
