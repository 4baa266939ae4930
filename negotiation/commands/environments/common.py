"""What the reinforcement-learning environments share: their numbered episodes, and their observation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from negotiation.agents.counterparts.league import League
from negotiation.agents.judges.outcome import with_turn_cap
from negotiation.commands.resolve import resolve
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.errors import UserError
from negotiation.evaluation.own_code import OwnReward
from negotiation.evaluation.stage import episode_job
from negotiation.evaluation.stage.episode_job import case_at
from negotiation.game.columns import Column
from negotiation.game.game import Case
from negotiation.game.seats import Seats, is_known, known_or
from negotiation.stages.data import stable_order

SplitName = Literal["train", "valid", "test"]
_LARGEST, _NUMBERS = 10, 9


class Series:
    """The episodes of one split, by index. Those of the test split are the evaluation's own. `values` change the
    settings, by name."""

    def __init__(self, settings: Settings | None, split: SplitName, values: Mapping[str, Any]) -> None:
        if split not in ("train", "valid", "test"):
            raise UserError(f"split must be train, valid or test, not {split!r}.")
        if not isinstance(settings, Settings | None):
            raise UserError(f"settings must come from load_settings, not be {settings!r:.40}.")
        setup = resolve(with_values(settings or Settings(), {**values, "agents": ["standard"]}))
        self.setup = setup = setup.training if split == "train" else setup
        self.task = replace(with_turn_cap(setup.task, setup.settings), prompts_read=None)
        self.reward = setup.reward and OwnReward(setup.reward)
        self.scenarios = stable_order(setup.data(split).split.scenarios, setup.settings.eval.seed)
        self.league = setup.population if isinstance(setup.population, League) else None
        self._held_out = split == "test"

    def require_a_deal(self) -> None:
        if not self.task.binding:
            raise UserError(
                f"This environment plays deals by binding acts. For task={self.task.spec.name} in words, "
                "use negotiation.Env."
            )

    def drawn(self, index: int) -> tuple[episode_job.EpisodeSpec, int]:
        """An episode's scenario and persona, and the seed of its random draws."""
        seed = self.setup.settings.eval.seed
        case = case_at("", index, self.scenarios, seed, self._held_out)
        return case, episode_job.episode_seed(seed, case)

    def case(self, index: int) -> Case:
        """An episode as a game. Where the counterpart is not coded, its opponent is only a placeholder."""
        case, seed = self.drawn(index)
        task, league = self.task.seated(case.scenario), self.league or League("league")
        return league.case(task, task.completed(case.scenario, seed), case.persona, seed)


def next_index(random: np.random.Generator, options: Mapping[str, Any] | None = None) -> int:
    """The episode that a reset's options name, or else a random one."""
    return int((options or {}).get("index", random.integers(2**31)))


def numbers_space() -> spaces.Box:
    return spaces.Box(-_LARGEST, _LARGEST, (_NUMBERS,))


def observed(seats: Seats, is_open: Column = True) -> tuple[np.ndarray, np.ndarray]:
    """A side's figures as a vector, and the mask of its legal moves. In a batch, each has a row for each table.
    A table that is not open shows zeros, since a batch goes on moving it."""
    figures = seats.figures
    numbers = (
        figures.turn / figures.max_turns,
        figures.room,
        known_or(figures.own, figures.room),
        figures.conceded,
        is_known(figures.theirs),
        known_or(figures.theirs, 0.0),
        known_or(figures.moves[0], 0.0) if figures.moves else 0.0,
        figures.last_word,
        figures.gets_last_word,
    )
    *always, may_accept = seats.legal
    tables = np.shape(figures.room)
    vector = _rows([each * is_open for each in numbers], tables, np.float32)
    return vector.clip(-_LARGEST, _LARGEST), _rows([*always, may_accept & is_open], tables, np.int8)


def _rows(columns: list[Column], tables: tuple[int, ...], dtype: type) -> np.ndarray:
    rows: np.ndarray = np.empty((len(columns), *tables), dtype)
    for place, column in enumerate(columns):
        rows[place] = column
    return rows.T
