"""What one search asks of a server, and how many right pairs that buys.

A fake model's replies have no truth. So each step is taken twice: with a model-played counterpart and a judge, whose
calls are counted and waited for, and with the scripted writer and the rules, whose solved game marks the pairs.
"""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from benchmarks.common import REPEATS, Runs
from benchmarks.search_quality import solved_state
from negotiation import load_settings
from negotiation.agents.actor import PolicyActor
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.scripted import ScriptedWriter
from negotiation.agents.search.mcts import Continuation
from negotiation.agents.search.world import DialogueWorld, Imagined
from negotiation.commands.resolve import resolve
from negotiation.core.protocols import Request, Response
from negotiation.game.personas import random_persona
from negotiation.methods.dmna.tree_pairs import mined
from tests.fake_model import FakeModel

_STATES = 60
_PAPERS_WAY = ("search.expand_root=false", "search.rechecks=0")


class _Lockstep:
    """Every call that is waiting is answered at once, one round trip at a time."""

    def __init__(self) -> None:
        self.counts, self.waiting = Counter(), []

    async def until(self, work: asyncio.Task) -> None:
        while not work.done():
            for _ in range(50):
                await asyncio.sleep(0)
            self.counts["round trips"] += bool(self.waiting)
            while self.waiting:
                self.waiting.pop().set()


class _Counted(FakeModel):
    """As a judge, it sees a deal where `sees_a_deal`."""

    def __init__(self, lockstep: _Lockstep, estimator: str, sees_a_deal: bool = False) -> None:
        self.lockstep, self.word = lockstep, "Yes" if sees_a_deal else "No"
        super().__init__(self._verdict, estimator, steerable=True, first_token=self._odds)

    def _verdict(self, request: Request, sample: int) -> str | None:
        return self.word if request.messages[-1]["content"].endswith("yes or no.") else None

    def _odds(self, request: Request) -> dict[str, float]:
        tags = re.findall(r"^\[(.+?\])", request.messages[0]["content"], re.M) if request.reply_start else [self.word]
        return dict.fromkeys(tags, -math.log(len(tags)))

    async def complete(self, request: Request) -> Response:
        self.lockstep.counts.update(calls=1, completions=request.n)
        self.lockstep.waiting.append(turn := asyncio.Event())
        await turn.wait()
        return await super().complete(request)


@dataclass(frozen=True, kw_only=True)
class _Paying(DialogueWorld):
    played: Arena
    lockstep: _Lockstep
    estimator: str

    @property
    def _model(self) -> _Counted:
        return _Counted(self.lockstep, self.estimator)

    @property
    def _actor(self) -> PolicyActor:
        return PolicyActor(
            replace(self.task, prompts_read=None), self._model, self.played.generation, self.played.votes
        )

    async def _judged(self, state: Imagined, is_a_deal: bool, seed: int) -> None:
        judge = self.played.referee({"judge": _Counted(self.lockstep, self.estimator, is_a_deal)})
        await judge.verdict(self.task.view(state.dialogue, None), seed)

    async def root_value(self, seed: int) -> float:
        if self.task.turns(self.root):
            await self._judged(self.draw(seed), False, seed)
        return await super().root_value(seed)

    async def prior(self, state: Imagined, seed: int) -> Mapping[str, float] | None:
        await self._actor.prior(state.dialogue, seed)
        return await super().prior(state, seed)

    async def write(self, state: Imagined, strategy: str, seed: int) -> str | None:
        await self._actor.write(state.dialogue, strategy, seed)
        return await super().write(state, strategy, seed)

    async def answer(self, state: Imagined, strategy: str, utterance: str, seed: int) -> Continuation | None:
        found = await super().answer(state, strategy, utterance, seed)
        if found and found.answer:
            after = found.state.dialogue
            other = await self.played.meet(after.scenario, random_persona(seed), seed, {"counterpart": self._model})
            await other.act(self.task.view(replace(after, messages=after.messages[:-1]), self.task.counterpart), seed)
            await self._judged(found.state, found.terminal and found.value > self.settings.failure_value, seed)
        return found


async def _totals(seed: int, estimator: str, *overrides: str) -> Counter:
    common = ["acts=text", "data.generated=1000", f"seed={seed}", *overrides]
    exact, played = (resolve(load_settings(None, [*common, f"counterpart={name}"])) for name in ("rules", "llm"))
    scenarios, search, lockstep = exact.data("test").split.scenarios, exact.settings.search, _Lockstep()
    paying = {"played": played.arena, "lockstep": lockstep, "estimator": estimator}

    async def one(index: int) -> None:
        state, game, own = await solved_state(exact, scenarios, index)
        world = _Paying(exact.arena, {}, state, search, ScriptedWriter(exact.task), **paying)
        for pair in (await mined(await world.searched(await world.root_value(own), own), world, search, own)).pairs:
            is_right = game.value_of(state, pair.chosen.utterance) > game.value_of(state, pair.rejected.utterance)
            lockstep.counts.update(pairs=1, right=is_right)

    for index in range(_STATES):
        await lockstep.until(work := asyncio.create_task(one(index)))
        work.result()
    return lockstep.counts


def search_cost() -> Runs:
    ways = {"": ("logprobs",), "in turn: ": ("logprobs", "search.wave=1"), "the paper's way: ": ("votes", *_PAPERS_WAY)}
    for seed in REPEATS:
        figures = {}
        for way, arguments in ways.items():
            total = asyncio.run(_totals(seed, *arguments))
            figures |= {
                f"{way}{name}": total[name] / _STATES for name in ("round trips", "calls", "completions", "pairs")
            }
            figures[f"{way}% of pairs right"] = 100 * total["right"] / total["pairs"]
            figures[f"{way}completions a right pair"] = total["completions"] / total["right"]
        own, theirs = (figures[f"{way}completions a right pair"] for way in ("", "the paper's way: "))
        yield figures | {"of the paper's way's": own / theirs}
