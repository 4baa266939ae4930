"""Both seats of a deal as a PettingZoo environment, in which the sides move in turn."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from negotiation.commands.environments.env import checked_action
from negotiation.commands.environments.play import Series, SplitName, decision_of, next_index, numbers_space, observed
from negotiation.config import Settings
from negotiation.game.frontier import BargainingRange
from negotiation.game.seats import MOVES, Seats, View


class TwoSeatEnv(AECEnv):
    """Its agents are the task's two roles. Each is paid its own `se` at the end."""

    metadata = {"name": "negotiation_deal_v0", "render_modes": [], "is_parallelizable": False}  # noqa: RUF012
    moves = MOVES

    def __init__(self, settings: Settings | None = None, split: SplitName = "train", **values: Any) -> None:
        self._series, self._random = Series(settings, split, values), np.random.default_rng()
        self._series.require_a_deal()
        self.possible_agents, self.agents = list(self._series.task.spec.roles), list[str]()
        self.action_spaces = {role: spaces.Discrete(len(MOVES)) for role in self.possible_agents}
        self.observation_spaces = {
            role: spaces.Dict(observation=numbers_space(), action_mask=spaces.MultiBinary(len(MOVES)))
            for role in self.possible_agents
        }

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        self._random = self._random if seed is None else np.random.default_rng(seed)
        case = self._series.case(index := next_index(self._random, options))
        self._table, other = case.table.after_all(case.said), case.table.other(case.role)
        self._positions = {case.role: case.position, other: case.their_position}
        self.agent_selection = case.role if case.their_first is None else other
        self._is_a_turn = case.their_first is not False
        self.agents = list(self.possible_agents)
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0.0), dict.fromkeys(self.agents, 0.0)
        self.terminations, self.truncations = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, False)
        self.infos = {role: {"index": index} for role in self.agents}

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        numbers, mask = observed(Seats(self._table, agent, self._positions[agent]))
        return {"observation": numbers, "action_mask": mask}

    def step(self, action: Any) -> None:
        if not self.agents:
            raise gymnasium.error.ResetNeeded("Call reset first.")
        if self.terminations[role := self.agent_selection]:
            self._was_dead_step(action)
            return
        view = View(self._table, role, self._positions[role])
        decision = decision_of(view, checked_action(action, self.action_space(role)))
        self._table = self._table.after(role, view.legal(decision.act) or view.fallback, self._is_a_turn)
        self.agent_selection, self._is_a_turn = self._table.other(role), True
        if not self._table.is_open:
            self.rewards = {each: self._efficiency(each) for each in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()

    def _efficiency(self, role: str) -> float:
        room = BargainingRange(self._positions[role], self._positions[self._table.other(role)])
        return room.efficiency(self._table.terms) or 0.0
