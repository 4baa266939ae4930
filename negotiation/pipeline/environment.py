"""Any task and opponent as a Gymnasium environment. It plays the evaluation's own episodes, and needs no Ray."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces

from negotiation.binding.deciders import Decision, moves_prompt
from negotiation.binding.player import Player, Voice
from negotiation.binding.reader import Reader
from negotiation.binding.seat import view_in
from negotiation.client.chat import connect
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.dialogue import Act, Dialogue
from negotiation.core.episode import Episode
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Agent, Models, Move
from negotiation.evaluation.own_code import OwnReward
from negotiation.evaluation.protocol import Judging, with_turn_cap
from negotiation.evaluation.reward import final_outcome
from negotiation.game.menu import View
from negotiation.game.seats import MOVES
from negotiation.language.answers import LETTERS
from negotiation.pipeline.evaluation.cases import case_at
from negotiation.pipeline.evaluation.episode_job import luck_of, play_case
from negotiation.pipeline.resolve import resolve
from negotiation.stage.data import stable_order
from negotiation.stage.endpoints import probe_servers
from negotiation.stage.workspace import Workspace
from negotiation.tasks import Task

Observation = dict[str, Any]


class AnyText(spaces.Text):
    """Gymnasium's own has a fixed alphabet and length."""

    def __init__(self) -> None:
        super().__init__(max_length=20)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


@dataclass
class _Seat:
    """The agent of an episode, which waits for `step`."""

    waiting: asyncio.Queue[Dialogue] = field(default_factory=asyncio.Queue)
    actions: asyncio.Queue[Any] = field(default_factory=asyncio.Queue)

    async def _asked(self, dialogue: Dialogue) -> Any:
        self.waiting.put_nowait(dialogue)
        return await self.actions.get()

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        action = await self._asked(dialogue)
        return Decision(action) if isinstance(action, Act) else Decision(view.act_of(action), choice=action)

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        if not (text := (await self._asked(dialogue)).strip()):
            raise ItemStopped("agent_silent")
        return Move(text)


class Env(gymnasium.Env):
    """docs/research.md describes it."""

    moves = MOVES
    episode: Episode | None = None
    """The record of the one that has just ended."""

    def __init__(self, settings: Settings | None = None, split: Literal["train", "valid", "test"] = "train") -> None:
        if split not in ("train", "valid", "test"):
            raise UserError(f"split must be train, valid or test, not {split!r}.")
        setup = resolve(with_values(settings or Settings(), {"agents": ["standard"]}))
        setup = setup.training if split == "train" else setup
        self._settings, self._split = setup.settings, split
        task = replace(with_turn_cap(setup.task, setup.settings), prompts_read=None)
        self._arena, self._reward = replace(setup.arena, task=task).ready(), setup.reward and OwnReward(setup.reward)
        self._scenarios = stable_order(setup.data(split).split.scenarios, setup.settings.eval.seed)
        roles = setup.roles(self._arena.roles)
        if hosted := [role.section for role in roles.by_name.values() if not role.model.base_url]:
            raise UserError(f"An Env hosts no model. Set {hosted[0]}.base_url, or play against coded opponents.")
        if roles.by_name and setup.settings.budget.caps:
            raise UserError("An Env keeps no budget. Leave `budget` out.")
        self._endpoints = probe_servers(Workspace(setup.settings), roles)
        self.action_space: spaces.Space[Any] = spaces.Discrete(len(MOVES)) if task.binding else AnyText()
        of_moves = {"action_mask": spaces.MultiBinary(len(MOVES)), "figures": spaces.Box(-10, 10, (7,))}
        self.observation_space = spaces.Dict({"prompt": AnyText(), **(of_moves if task.binding else {})})
        # A thread of its own, since a notebook's already has an event loop.
        self._thread, self._loop, self._open = ThreadPoolExecutor(1), asyncio.new_event_loop(), AsyncExitStack()
        self._models: Models = self._run(self._open.enter_async_context(connect(self._endpoints)))
        self._playing: asyncio.Task[Episode] | None = None

    def __len__(self) -> int:
        """The scenarios of its split. Higher indices play them again, with other opponents and luck."""
        return len(self._scenarios)

    def __bool__(self) -> bool:
        return True

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._index = int((options or {}).get("index", self.np_random.integers(2**31)))
        exam = self._settings.eval.seed
        case = case_at("", self._index, self._scenarios, exam, held_out=self._split == "test")
        arena, self._seat, self.episode = self._arena.seated(case.scenario), _Seat(), None
        self._task = task = arena.task
        agent: Agent = Player(self._seat, Voice(task, Reader(task))) if task.binding else self._seat

        async def start() -> Dialogue | Episode:
            await self._abandon()
            played = play_case(arena, case, agent, Judging.of(self._settings), self._models, luck_of(exam, case))
            self._playing = asyncio.create_task(played)
            return await self._next()

        if isinstance(reached := self._run(start()), Episode):
            raise UserError(f"Episode {self._index} ended before the agent's first turn: {reached.stop}.")
        return self._seen(task, reached)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._playing is None or self._playing.done():
            raise gymnasium.error.ResetNeeded("Call reset first.")
        task, action = self._task, self._checked(action)

        async def act() -> Dialogue | Episode:
            self._seat.actions.put_nowait(action)
            return await self._next()

        if isinstance(reached := self._run(act()), Dialogue):
            observation, info = self._seen(task, reached)
            return observation, 0.0, False, False, info
        self.episode, outcome = reached, final_outcome(task, reached, self._settings.reward)
        observation, info = self._seen(task, task.view(reached.dialogues(task.agent, task.counterpart)[-1], task.agent))
        reward = sum(self._reward.by_turn(reached)) if self._reward and outcome is not None else outcome or 0.0
        info |= {"stop": reached.stop, **reached.scores}
        return observation, reward, outcome is not None, outcome is None, info

    def close(self) -> None:
        if not self._loop.is_closed():
            self._run(self._abandon())
            self._run(self._open.aclose())
            self._thread.shutdown()
            self._loop.close()

    def _checked(self, action: Any) -> str | Act:
        if not self._task.binding and isinstance(action, str):
            return action
        if self._task.binding and isinstance(action, str | Act):
            by_letter = dict(zip(LETTERS, MOVES, strict=False))
            return by_letter.get(action.strip(), action) if isinstance(action, str) else action
        if self._task.binding and self.action_space.contains(action):
            return MOVES[int(action)]
        wanted = "a move, by its place, name or letter" if self._task.binding else "text"
        raise UserError(f"An action is {wanted}, not {action!r:.40}.")

    def _seen(self, task: Task, dialogue: Dialogue) -> tuple[Observation, dict[str, Any]]:
        info: dict[str, Any] = {"index": self._index, "dialogue": dialogue}
        if not task.binding:
            chat = task.speaking("standard", dialogue, task.agent)
            prompt = "\n\n".join(f"{each['role']}: {each['content']}" for each in chat)
            return {"prompt": prompt}, info | {"messages": chat}
        view = view_in(task, dialogue)
        chat, menu, figures = moves_prompt(task, view), view.menu(), view.figures
        numbers: Sequence[float] = (
            figures.turn / figures.max_turns,
            figures.room,
            figures.room if figures.own is None else figures.own,
            figures.conceded,
            figures.theirs is not None,
            figures.theirs or 0.0,
            figures.moves[0] if figures.moves else 0.0,
        )
        observation = {"prompt": chat[0]["content"], "figures": np.clip(np.array(numbers, np.float32), -10, 10)}
        observation["action_mask"] = np.array([move in menu for move in MOVES], np.int8)
        return observation, info | {"messages": chat, "menu": menu}

    def _run(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return self._thread.submit(self._loop.run_until_complete, coroutine).result()

    async def _next(self) -> Dialogue | Episode:
        """The dialogue at the agent's next turn, or else the finished episode."""
        assert self._playing
        turn = asyncio.ensure_future(self._seat.waiting.get())
        await asyncio.wait([turn, self._playing], return_when=asyncio.FIRST_COMPLETED)
        if turn.done():
            return turn.result()
        turn.cancel()
        await asyncio.wait([turn])
        return self._playing.result()

    async def _abandon(self) -> None:
        if self._playing and self._playing.cancel():
            await asyncio.wait([self._playing])
