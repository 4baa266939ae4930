"""The vector form of `negotiation/Deal-v0`, which steps its tables as batches of the game."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from negotiation.commands.environments.common import Series, SplitName, next_index, numbers_space, observed
from negotiation.commands.environments.play import GamePlay, reward_of
from negotiation.config import Settings
from negotiation.core.errors import UserError
from negotiation.game.game import Game, batches
from negotiation.game.seats import MOVES


@dataclass
class _Cohort:
    """Tables that started at the same step, and so move in lockstep. `places` are theirs in the vector, and `is_live`
    says which of them are still in this game. `actions` has those of each step so far."""

    game: Game
    places: np.ndarray
    is_live: np.ndarray
    actions: list[np.ndarray] = field(default_factory=list)


class DealVectorEnv(VectorEnv):
    """It gives what Gymnasium's `SyncVectorEnv` of as many single environments would, seed for seed. A table that has
    ended starts its next episode at the next step, whose action it ignores."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012
    moves = MOVES

    def __init__(
        self,
        num_envs: int = 1,
        settings: Settings | None = None,
        split: SplitName = "train",
        render_mode: None = None,
        **values: Any,
    ) -> None:
        self._series = Series(settings, split, values)
        self._series.require_a_deal()
        if not self._series.league:
            raise UserError('Only coded opponents play in batches. For any other, pass vectorization_mode="async".')
        if num_envs < 1:
            raise UserError(f"num_envs must be at least 1, not {num_envs}.")
        self.num_envs = num_envs
        self.single_action_space, self.single_observation_space = spaces.Discrete(len(MOVES)), numbers_space()
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._randoms = [np_random()[0] for _ in range(num_envs)]
        self._indices, self._has_ended = np.zeros(num_envs, int), np.ones(num_envs, bool)
        self._numbers = np.zeros(self.observation_space.shape, np.float32)
        self._masks = np.zeros((num_envs, len(MOVES)), np.int8)
        self._cohorts: list[_Cohort] | None = None

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Table i gets `seed + i`. The option `reset_mask` resets only some tables."""
        seeds = range(seed, seed + self.num_envs) if isinstance(seed, int) else seed or [None] * self.num_envs
        chosen = np.asarray((options or {}).get("reset_mask", [True] * self.num_envs), bool)
        if len(seeds) != self.num_envs or chosen.shape != (self.num_envs,):
            raise UserError(f"A list of seeds or a reset_mask needs one entry for each of {self.num_envs} tables.")
        for place in np.flatnonzero(chosen):
            if seeds[place] is not None:
                self._randoms[place] = np_random(seeds[place])[0]
        self._start(chosen, options)
        return self._numbers.copy(), self._info()

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if self._cohorts is None:
            raise gymnasium.error.ResetNeeded("Call reset first.")
        if not self.action_space.contains(actions := np.asarray(actions)):
            raise UserError(f"The actions are {self.num_envs} moves, each by its place, not {actions!r:.60}.")
        rewards, restarting = np.zeros(self.num_envs), self._has_ended.copy()
        for cohort in self._cohorts:
            cohort.actions.append(actions[cohort.places])
            cohort.game = cohort.game.step(cohort.game.seats.move(cohort.actions[-1]))
            self._observe(cohort)
            if (ends := cohort.is_live & np.logical_not(cohort.game.table.is_open)).any():
                rewards[cohort.places[ends]] = self._rewards(cohort, np.flatnonzero(ends))
                self._has_ended[cohort.places[ends]] = True
                cohort.is_live &= ~ends
        self._start(restarting)
        return self._numbers.copy(), rewards, self._has_ended.copy(), np.zeros(self.num_envs, bool), self._info()

    def action_masks(self) -> np.ndarray:
        """Whether each of `moves` is legal now, with a row for each table."""
        return self._masks.astype(bool)

    def _start(self, chosen: np.ndarray, options: Mapping[str, Any] | None = None) -> None:
        """Starts new episodes at the chosen tables, and drops the cohorts that have no table left."""
        for cohort in self._cohorts or ():
            cohort.is_live &= ~chosen[cohort.places]
        self._cohorts = [cohort for cohort in self._cohorts or () if cohort.is_live.any()]
        places = np.flatnonzero(chosen)
        indices = [next_index(self._randoms[place], options) for place in places]
        self._indices[places], self._has_ended[places] = indices, False
        for own, game in batches([self._series.case(index) for index in indices]):
            self._cohorts.append(cohort := _Cohort(game, places[own], np.ones(len(own), bool)))
            self._observe(cohort)

    def _observe(self, cohort: _Cohort) -> None:
        (numbers, masks), live = observed(cohort.game.seats, cohort.game.table.is_open), cohort.is_live
        self._numbers[cohort.places[live]], self._masks[cohort.places[live]] = numbers[live], masks[live]

    def _rewards(self, cohort: _Cohort, tables: np.ndarray) -> Any:
        if not self._series.reward:
            return cohort.game.reward[tables]
        # A user's reward reads an episode's whole record, so each of these is played again alone.
        play, rewards = GamePlay(self._series), []
        for table in tables:
            play.reset(int(self._indices[cohort.places[table]]))
            for actions in cohort.actions:
                play.step(MOVES[actions[table]])
            rewards.append(reward_of(self._series, play))
        return rewards

    def _info(self) -> dict[str, Any]:
        info = {"index": self._indices.copy(), "action_mask": self._masks.copy()}
        return info | {f"_{name}": np.ones(self.num_envs, bool) for name in info}
