"""The small models that choose strategies. They are not chat models, and run in the process that plays."""

from pathlib import Path
from typing import Any

from negotiation.methods.prodsp.networks.tiny import TinyPlanner, config_in


def load_planner(folder: Path) -> Any:
    """The planner in that folder, ready to play. The tiny one needs no torch, which takes seconds to import."""
    if config := config_in(folder):
        return TinyPlanner(folder, config)
    from negotiation.methods.prodsp.networks.storage import BatchedPlanner

    return BatchedPlanner(folder)
