"""Train and evaluate dialogue agents that negotiate, persuade and support.

What this module exports is the public interface. Everything else may change.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from negotiation.commands.environments import register_with_gymnasium
from negotiation.config import Settings
from negotiation.config.recipes import load_settings
from negotiation.core.dialogue import Act, Dialogue, Message, Scenario
from negotiation.core.episode import Episode, Metric
from negotiation.core.errors import UserError
from negotiation.core.protocols import Agent, Move
from negotiation.language.amounts import amounts_in

if TYPE_CHECKING:
    from negotiation.agents.custom import AgentContext
    from negotiation.commands.environments.env import Env
    from negotiation.commands.environments.two_seats import TwoSeatEnv
    from negotiation.commands.negotiator import Negotiator
    from negotiation.commands.results import compare
    from negotiation.commands.running import evaluate, mine, run, score, train, write_report
    from negotiation.commands.serve import application
    from negotiation.commands.sweeping import sweep
    from negotiation.commands.tournament import tournament
    from negotiation.game.columns import where
    from negotiation.game.game import Opponent
    from negotiation.game.seats import Seats
    from negotiation.game.table import Acts

# Otherwise transformers fetches kernels from the hub for a model on CUDA, and fails offline. It is set on import, so
# that it holds in the workers of any cluster.
os.environ.setdefault("USE_HUB_KERNELS", "0")
register_with_gymnasium()

__all__ = [
    "Act",
    "Acts",
    "Agent",
    "AgentContext",
    "Dialogue",
    "Env",
    "Episode",
    "Message",
    "Metric",
    "Move",
    "Negotiator",
    "Opponent",
    "Scenario",
    "Seats",
    "Settings",
    "TwoSeatEnv",
    "UserError",
    "amounts_in",
    "application",
    "compare",
    "evaluate",
    "load_settings",
    "mine",
    "run",
    "score",
    "sweep",
    "tournament",
    "train",
    "where",
    "write_report",
]

_HOMES = {
    "AgentContext": "agents.custom",
    "Acts": "game.table",
    "Opponent": "game.game",
    "Seats": "game.seats",
    "where": "game.columns",
    "sweep": "commands.sweeping",
    "application": "commands.serve",
    "Negotiator": "commands.negotiator",
    "Env": "commands.environments.env",
    "TwoSeatEnv": "commands.environments.two_seats",
    "compare": "commands.results",
    "tournament": "commands.tournament",
}


def __getattr__(name: str) -> Any:
    # The commands are imported on first use, since they bring in the heavy libraries.
    if name in __all__:
        return getattr(import_module(f"negotiation.{_HOMES.get(name, 'commands.running')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
