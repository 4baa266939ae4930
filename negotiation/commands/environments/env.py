"""One seat of a task as a Gymnasium environment. It plays the evaluation's own episodes, and needs no Ray."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from negotiation.agents.acts.deciders import moves_prompt
from negotiation.commands.environments.common import Series, SplitName, next_index, numbers_space, observed
from negotiation.commands.environments.play import DialoguePlay, GamePlay, reward_of
from negotiation.config import Settings
from negotiation.core.dialogue import Act
from negotiation.core.episode import Episode
from negotiation.core.errors import UserError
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

    def __init__(self, settings: Settings | None = None, split: SplitName = "train", **values: Any) -> None:
        self._series = series = Series(settings, split, values)
        self.action_space = spaces.Discrete(len(MOVES)) if series.task.binding else AnyText()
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
        reward = reward_of(self._series, self._play)
        return observation, reward or 0.0, reward is not None, reward is None, info

    def close(self) -> None:
        self._play.close()

    def _observation_space(self) -> spaces.Space[Any]:
        of_moves = {
            "action_mask": spaces.MultiBinary(len(MOVES)),
            "figures": spaces.Box(numbers_space().low[:_FIGURES], numbers_space().high[:_FIGURES]),
            "last_word": spaces.Box(0, 1, numbers_space().low[_FIGURES:].shape),
        }
        return spaces.Dict({"prompt": AnyText(), **({} if isinstance(self.action_space, AnyText) else of_moves)})

    def _seen(self) -> tuple[Any, Info]:
        task, dialogue, episode = self._play.task, self._play.dialogue, self.episode
        info = {"index": self._index, "dialogue": dialogue}
        info |= {"stop": episode.stop, **episode.scores} if episode else {}
        if isinstance(self.action_space, AnyText):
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

    def __init__(
        self, settings: Settings | None = None, split: SplitName = "train", render_mode: None = None, **values: Any
    ) -> None:
        """It renders nothing, but trainers pass a `render_mode` to every environment."""
        super().__init__(settings, split, **values)

    def action_masks(self) -> np.ndarray:
        """Whether each of `moves` is legal now."""
        return self._mask.astype(bool)

    def _observation_space(self) -> spaces.Space[Any]:
        self._series.require_a_deal()
        return numbers_space()

    def _seen(self) -> tuple[Any, Info]:
        numbers, self._mask = observed(self._play.view.seats, self._play.is_open)
        return numbers, {"index": self._index, "action_mask": self._mask}
