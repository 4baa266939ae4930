"""The small models that choose strategies. They are not chat models, and run in the process that plays."""

from pathlib import Path
from typing import Any

from negotiation.methods.prodsp.networks.tiny import OF_PACKAGES, TinyPlanner, config_in
from negotiation.methods.prodsp.networks.tiny_of_moves import TinyPlannerOfMoves


def load_planner(folder: Path) -> Any:
    """The planner in that folder, ready to play. The tiny one needs no torch, which takes seconds to import."""
    if config := config_in(folder):
        return (TinyPlanner if config["model_type"] == OF_PACKAGES else TinyPlannerOfMoves)(folder, config)
    from negotiation.methods.prodsp.networks.storage import BatchedPlanner

    return BatchedPlanner(folder)
