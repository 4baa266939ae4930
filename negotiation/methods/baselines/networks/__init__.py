"""The networks of the baselines that are one encoder-decoder. Each has a file for what it adds to that."""

from pathlib import Path
from typing import Any


def load_responder(folder: Path) -> Any:
    """The baseline in that folder, ready to play. Only this imports torch."""
    from negotiation.methods.baselines.network import LoadedResponder

    return LoadedResponder(folder)
