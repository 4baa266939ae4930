"""One seat of a task as Gymnasium environments. They play the evaluation's own episodes, and need no Ray."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from negotiation.agents.acts.deciders import moves_prompt
from negotiation.commands.environments.play import (
    DialoguePlay,
    GamePlay,
    Series,
    SplitName,
    next_index,
    numbers_space,
    observed,
)
from negotiation.config import Settings
from negotiation.core.dialogue import Act
from negotiation.core.episode import Episode
from negotiation.core.errors import UserError
from negotiation.game.game import Game, batches
from negotiation.game.seats import MOVES
from negotiation.language.answers import LETTERS

Info = dict[str, Any]
_BY_LETTER = dict(zip(LETTERS, MOVES, strict=False))
# `Env` shows this many of the numbers as its `figures`. Users' networks have that many inputs.
_FIGURES = 7


class AnyText(spaces.Text):
    """The space of all strings. Gymnasium's own has a fixed alphabet and length."""

    def __init__(self) -> None:
        super().__init__(max_length=20)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


def checked_action(action: Any, space: spaces.Space[Any]) -> str | Act:
    """An action as a message, or in a space of moves as a move's name or an `Act`."""
    takes_moves = isinstance(space, spaces.Discrete)
    if takes_moves and isinstance(action, str | Act):
        return _BY_LETTER.get(action.strip(), action) if isinstance(action, str) else action
    if space.contains(action):
        return MOVES[int(action)] if takes_moves else str(action)
    wanted = "a move, by its place, name or letter" if takes_moves else "text"
    raise UserError(f"An action is {wanted}, not {action!r:.40}.")


class Env(gymnasium.Env):
    """Any task and counterpart, with a prompt in each observation. docs/research.md describes it."""

    moves = MOVES

    def __init__(
        self, settings: Settings | None = None, split: SplitName = "train", render_mode: None = None, **values: Any
    ) -> None:
        """It renders nothing, but trainers pass a `render_mode` to every environment."""
        self._series = series = Series(settings, split, values)
        self.action_space = spaces.Discrete(len(MOVES)) if series.takes_moves else AnyText()
        self.observation_space = self._observation_space()
        self._play = GamePlay(series) if series.league else DialoguePlay(series)

    def __len__(self) -> int:
        """The scenarios of its split. Higher indices play them again, with other opponents and random draws."""
        return len(self._series.scenarios)

    def __bool__(self) -> bool:
        return True

    @property
    def episode(self) -> Episode | None:
        """The record of the episode that has just ended."""
        return self._play.episode

    def reset(self, *, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._index = next_index(self.np_random, options)
        self._play.reset(self._index)
        return self._seen()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        if not self._play.is_under_way:
            raise gymnasium.error.ResetNeeded("Call reset first.")
        self._play.step(checked_action(action, self.action_space))
        observation, info = self._seen()
        if self._play.is_under_way:
            return observation, 0.0, False, False, info
        reward = self._play.reward
        return observation, reward or 0.0, reward is not None, reward is None, info

    def close(self) -> None:
        self._play.close()

    def _observation_space(self) -> spaces.Space[Any]:
        of_moves = {
            "action_mask": spaces.MultiBinary(len(MOVES)),
            "figures": spaces.Box(numbers_space().low[:_FIGURES], numbers_space().high[:_FIGURES]),
            "last_word": spaces.Box(0, 1, numbers_space().low[_FIGURES:].shape),
        }
        return spaces.Dict({"prompt": AnyText(), **(of_moves if self._series.takes_moves else {})})

    def _seen(self) -> tuple[Any, Info]:
        task, dialogue, episode = self._play.task, self._play.dialogue, self.episode
        info = {"index": self._index, "dialogue": dialogue}
        info |= {"stop": episode.stop, **episode.scores} if episode else {}
        if not self._series.takes_moves:
            chat = task.speaking("standard", dialogue, task.agent)
            prompt = "\n\n".join(f"{each['role']}: {each['content']}" for each in chat)
            return {"prompt": prompt}, info | {"messages": chat}
        view = self._play.view
        chat, (numbers, mask) = moves_prompt(task, view), observed(view.seats)
        figures, last_word = np.split(numbers, [_FIGURES])
        observation = {"prompt": chat[0]["content"], "figures": figures, "last_word": last_word, "action_mask": mask}
        return observation, info | {"messages": chat, "menu": view.menu()}


class DealEnv(Env):
    """`negotiation/Deal-v0`: a deal whose observations are numbers alone."""

    def action_masks(self) -> np.ndarray:
        """Whether each of `moves` is legal now."""
        return self._mask.astype(bool)

    def _observation_space(self) -> spaces.Space[Any]:
        self._series.require_a_deal()
        return numbers_space()

    def _seen(self) -> tuple[Any, Info]:
        numbers, self._mask = observed(self._play.view.seats, self._play.is_open)
        return numbers, {"index": self._index, "action_mask": self._mask}


@dataclass
class _Cohort:
    """Tables that started at the same step, and so move in lockstep. `places` are theirs in the vector, and `is_live`
    says which of them are still in this game. `actions` has those of each step so far."""

    game: Game
    places: np.ndarray
    is_live: np.ndarray
    actions: list[np.ndarray] = field(default_factory=list)


class DealVectorEnv(VectorEnv):
    """The vector form of `negotiation/Deal-v0`, which steps its tables as batches of the game.

    It gives what Gymnasium's `SyncVectorEnv` of as many single environments would, seed for seed. A table that has
    ended starts its next episode at the next step, whose action it ignores.
    """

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
            rewards.append(play.reward)
        return rewards

    def _info(self) -> dict[str, Any]:
        info = {"index": self._indices.copy(), "action_mask": self._masks.copy()}
        return info | {f"_{name}": np.ones(self.num_envs, bool) for name in info}
