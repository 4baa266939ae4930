"""What the reinforcement-learning environments share: numbered episodes, observations, and play move by move."""

import asyncio
from collections.abc import Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from negotiation.agents.acts.deciders import Decision
from negotiation.agents.acts.player import Player, Voice
from negotiation.agents.acts.reader import Reader
from negotiation.agents.acts.seat import table_in, view_in
from negotiation.agents.counterparts.league import League
from negotiation.agents.judges.outcome import Judging, with_turn_cap
from negotiation.agents.play import dialogue_of, episode_of
from negotiation.agents.protocols import protocol_of
from negotiation.commands.resolve import resolve
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.dialogue import Act, Dialogue
from negotiation.core.episode import Episode
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Agent, Models, Move
from negotiation.evaluation.reward import OwnReward
from negotiation.evaluation.stage.episode_job import EpisodeSpec, case_at, episode_seed, play_case
from negotiation.game.columns import Column
from negotiation.game.game import Case, Game
from negotiation.game.observation import is_known, known_or
from negotiation.game.seats import Seats, View
from negotiation.llm.client.chat import connect
from negotiation.stages.data import stable_order
from negotiation.stages.endpoints import probe_servers
from negotiation.stages.workspace import Workspace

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
        self.takes_moves = self.task.binding
        self.reward = setup.reward and OwnReward(setup.reward)
        self.scenarios = stable_order(setup.data(split).split.scenarios, setup.settings.eval.seed)
        self.league = setup.population if isinstance(setup.population, League) else None
        self._held_out = split == "test"

    def require_a_deal(self) -> None:
        if not self.takes_moves:
            raise UserError(
                f"This environment plays deals by binding acts. For task={self.task.spec.name} in words, "
                "use negotiation.Env."
            )

    def drawn(self, index: int) -> tuple[EpisodeSpec, int]:
        """An episode's scenario and persona, and the seed of its random draws."""
        seed = self.setup.settings.eval.seed
        case = case_at("", index, self.scenarios, seed, self._held_out)
        return case, episode_seed(seed, case)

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


def decision_of(view: View, action: str | Act) -> Decision:
    return Decision(action) if isinstance(action, Act) else Decision(view.act_of(action), choice=action)


class GamePlay:
    """Steps a `Game` against a coded opponent. Its words and its record are written only when they are asked for."""

    def __init__(self, series: Series) -> None:
        self._series, self.is_under_way = series, False
        self._turns: list[dict[str, Any]] = []

    def reset(self, index: int) -> None:
        self._game, self._turns, self.is_under_way = Game.reset(self._series.case(index)), [], True
        self.task = self._series.task.played_by(self._game.role)

    def step(self, action: str | Act) -> None:
        view = self._game.view
        decision = decision_of(view, action)
        legal = view.legal(decision.act)
        self._turns.append({"choice": decision.choice, "replaced": legal is None})
        self._game = self._game.step(legal or view.fallback)
        self.is_under_way = self._game.is_under_way

    @property
    def view(self) -> View:
        return self._game.view

    @property
    def is_open(self) -> bool:
        return self._game.is_under_way

    @property
    def dialogue(self) -> Dialogue:
        return self.task.view(dialogue_of(self.task, self._game), self.task.agent)

    @property
    def reward(self) -> float | None:
        """What the finished episode earns: its `se`, or the user's own reward."""
        own = self._series.reward
        return sum(own.by_turn(episode)) if own and (episode := self.episode) else float(self._game.reward)

    @property
    def episode(self) -> Episode | None:
        if self.is_under_way or not self._turns:
            return None
        episode = episode_of(self.task, self._game)
        turns = tuple(replace(turn, **own) for turn, own in zip(episode.turns, self._turns, strict=True))
        return replace(episode, turns=turns)

    def close(self) -> None:
        """It holds nothing open."""


class DialoguePlay:
    """Runs the evaluation's own loop against any other counterpart, as an agent that pauses it at each turn."""

    dialogue: Dialogue
    _action: asyncio.Future[Any]
    episode: Episode | None = None

    def __init__(self, series: Series) -> None:
        self._series, self._settings, setup = series, series.setup.settings, series.setup
        self._arena = replace(setup.arena, task=series.task).ready()
        roles = setup.roles(self._arena.roles)
        if hosted := [role.section for role in roles.by_name.values() if not role.model.base_url]:
            raise UserError(f"An Env hosts no model. Set {hosted[0]}.base_url, or play against coded opponents.")
        if roles.by_name and self._settings.budget.caps:
            raise UserError("An Env keeps no budget. Leave `budget` out.")
        endpoints = probe_servers(Workspace(self._settings), roles)
        # A thread of its own, since a notebook's already has an event loop.
        self._thread, self._loop, self._open = ThreadPoolExecutor(1), asyncio.new_event_loop(), AsyncExitStack()
        self._models: Models = self._run(self._open.enter_async_context(connect(endpoints)))
        self._playing: asyncio.Task[Episode] | None = None

    def reset(self, index: int) -> None:
        self._abandon()
        case, seed = self._series.drawn(index)
        arena, self.episode = self._arena.seated(case.scenario), None
        self.task = task = arena.task
        agent: Agent = Player(self, Voice(task, Reader(task))) if self._series.takes_moves else self
        played = play_case(arena, case, agent, Judging.of(self._settings), self._models, seed)
        self._playing = self._loop.create_task(played)
        self._play_on(self._playing)
        if self.episode:
            raise UserError(f"Episode {index} ended before the agent's first turn: {self.episode.stop}.")

    def step(self, action: str | Act) -> None:
        assert self._playing
        self._action.set_result(action)
        self._play_on(self._playing)

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        return decision_of(view, await self._asked(dialogue))

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        if not (text := (await self._asked(dialogue)).strip()):
            raise ItemStopped("agent_silent")
        return Move(text)

    @property
    def is_under_way(self) -> bool:
        return self._playing is not None and not self._playing.done()

    @property
    def view(self) -> View:
        return view_in(self.task, self.dialogue)

    @property
    def is_open(self) -> bool:
        return bool(table_in(self.task, self.dialogue).is_open)

    @property
    def reward(self) -> float | None:
        """What the finished episode earns: its outcome, or the user's own reward. None if it has no outcome."""
        assert self.episode
        outcome, own = protocol_of(self.task).worth(self.episode, self._settings.reward.failure), self._series.reward
        return sum(own.by_turn(self.episode)) if own and outcome is not None else outcome

    def close(self) -> None:
        if not self._loop.is_closed():
            self._abandon()
            self._run(self._open.aclose())
            self._thread.shutdown()
            self._loop.close()

    def _run(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """Runs the event loop until the coroutine ends. Between such calls the loop stands still."""
        return self._thread.submit(self._loop.run_until_complete, coroutine).result()

    async def _asked(self, dialogue: Dialogue) -> Any:
        """Hands the turn to the environment's caller, and waits for the action that `step` is given."""
        self.dialogue, self._action = dialogue, self._loop.create_future()
        self._turn.set_result(None)
        return await self._action

    def _play_on(self, playing: asyncio.Task[Episode]) -> None:
        """Plays up to the agent's next turn, or else to the end of the episode."""
        self._turn, task = self._loop.create_future(), self.task
        self._run(asyncio.wait([self._turn, playing], return_when=asyncio.FIRST_COMPLETED))
        if playing.done():
            self.episode = playing.result()
            self.dialogue = task.view(self.episode.dialogues(task.agent, task.counterpart)[-1], task.agent)

    def _abandon(self) -> None:
        if self._playing and self._playing.cancel():
            self._run(asyncio.wait([self._playing]))
