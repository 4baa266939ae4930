"""The game as Gymnasium and PettingZoo environments, and their registration, which does not import Gymnasium."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


def register_with_gymnasium() -> None:
    """Registers now if Gymnasium has been imported, and otherwise as soon as it is."""
    if "gymnasium" in sys.modules:
        _register(sys.modules["gymnasium"])
    else:
        sys.meta_path.insert(0, _GymnasiumFinder())


def _register(gymnasium: ModuleType) -> None:
    # Gymnasium's two default wrappers would hide `action_masks`.
    gymnasium.register(
        "negotiation/Deal-v0",
        entry_point="negotiation.commands.environments.env:DealEnv",
        vector_entry_point="negotiation.commands.environments.env:DealVectorEnv",
        order_enforce=False,
        disable_env_checker=True,
    )


class _GymnasiumFinder:
    """An import hook. Gymnasium has had no plug-in mechanism since 1.0."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "gymnasium" or not (spec := PathFinder.find_spec(name)):
            return None
        loader: Any = spec.loader
        load = loader.exec_module

        def load_and_register(module: ModuleType) -> None:
            load(module)
            _register(module)

        loader.exec_module = load_and_register
        return spec
