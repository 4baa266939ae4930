"""Rollouts for PPO's tests. Ray's workers import this module."""

import asyncio
import math
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from negotiation.core.errors import UserError
from negotiation.core.protocols import Step
from negotiation.core.seeds import derive_seed
from negotiation.methods.prodsp.networks.storage import BatchedPlanner

STRATEGIES = ("grab", "wait", "close")
START, LATER = "start", "turn 2 [wait] them: deal"
# Grabbing pays at once, and more than waiting and then playing at random. The best plan is to wait, then close.
REWARDS = {START: {"grab": 0.4, "wait": -0.1, "close": 0.0}, LATER: {"grab": 0.0, "wait": 0.0, "close": 1.0}}


async def play_once(planner, seed, greedy=False):
    async def turn(history):
        plan = await planner.plan(history, derive_seed(seed, history), greedy)
        return Step(history, plan, REWARDS[history][plan.strategies[0]])

    first = await turn(START)
    return [first, await turn(LATER)] if first.plan.strategies[0] == "wait" else [first]


@dataclass(frozen=True)
class Patience:
    """Plays `episodes[version]` games. Past the end of that list it fails, as a model server might."""

    start: Path
    episodes: tuple[int, ...]

    @contextmanager
    def __call__(self):
        planner = BatchedPlanner(self.start)

        async def play_all(version):
            games = (play_once(planner, derive_seed(version, game)) for game in range(self.episodes[version]))
            return await asyncio.gather(*games)

        def play(weights, history):
            version = len(history)
            if version >= len(self.episodes):
                raise UserError("The server is gone.")
            planner.load_weights(weights, version)
            games = asyncio.run(play_all(version))
            patient = sum(len(game) == 2 for game in games) / len(games) if games else math.nan
            return [*games, []], {"patient": patient}

        yield play
