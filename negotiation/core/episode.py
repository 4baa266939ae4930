"""The record of one played dialogue, and the type of a metric on it."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from negotiation.core.dialogue import Act, Dialogue, Message, Verdict
from negotiation.core.protocols import Move

Usage = Mapping[str, Mapping[str, int]]
"""Calls and tokens, by role."""

OUTCOMES = {"success": True, "walk_away": False, "turn_cap": False, "violation": False}
"""The stops that are one, and whether each is a success."""
_AGENTS = "agent_"


def agents_stop(reason: str) -> str:
    """The `stop` of an episode that ended, for this reason, while the agent was acting."""
    return _AGENTS + reason.removeprefix(_AGENTS)


def is_agents_failure(stop: str) -> bool:
    return stop.startswith(_AGENTS)


@dataclass(frozen=True, kw_only=True)
class Turn(Move):
    """A move and what came of it. `verdict` and a rating are None where the judge's answer could not be read.
    `readings` are what the task's outcome reads from the two messages, such as their offers. There is no `reply`
    to a message that ends the dialogue."""

    reply: str
    verdict: Verdict | None
    quality: Mapping[str, float | None]
    seconds: float
    readings: Mapping[str, float | None] = field(default_factory=dict)
    reply_act: Act | None = None


@dataclass(frozen=True)
class Limits:
    """Both sides' limits, on the scale of the turns' offers: the one `issue`'s own, or else the agent's gain. On
    several issues, the `frontier` and the `deal` are pairs of the agent's gain and the other side's. `opening`
    holds the "own" and the "other" offer that stood before the first turn."""

    own: float
    other: float | None
    issue: str | None = None
    frontier: tuple[tuple[float, float], ...] = ()
    deal: tuple[float, float] | None = None
    opening: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Episode:
    """One dialogue as it was played. `stop` is a key of `OUTCOMES`, a failure of the agent's own, or why the outcome is
    missing. `scores` are the outcome's figures for that end. The fields from `agent` on are an evaluation's."""

    opening: Dialogue
    turns: tuple[Turn, ...]
    stop: str
    max_turns: int
    scores: Mapping[str, float | bool] = field(default_factory=dict)
    limits: Limits | None = None
    role: str | None = None
    """The agent's, where the scenario decides it."""
    agent: str = ""
    index: int = 0
    persona_type: str = ""
    persona: str = ""
    lessons: tuple[str, ...] = ()
    agent_usage: Usage = field(default_factory=dict)
    usage: Usage = field(default_factory=dict)
    node: str | None = None
    cost: float | None = None
    """Of the agent's calls. It is not stored, since prices may be given later."""
    seed: int = 0
    """That of the agent's training, where runs of several are pooled. It is not stored either."""

    @property
    def listing(self) -> str:
        return self.opening.scenario.listing

    @property
    def agent_failed(self) -> bool:
        return is_agents_failure(self.stop)

    @property
    def success(self) -> bool | None:
        if self.agent_failed:
            return False
        return OUTCOMES.get(self.stop)

    def dialogues(self, role: str, other: str) -> list[Dialogue]:
        """The dialogue as it stood before each of the agent's turns, and then at the end."""
        stood = [self.opening]
        for turn in self.turns:
            reply = [Message(other, turn.reply, act=turn.reply_act)] if turn.reply else []
            stood.append(stood[-1].then(Message(role, turn.text, turn.strategy, turn.act), *reply))
        return stood


@dataclass(frozen=True)
class Metric:
    """A number for each episode. Where `of` gives None the episode is left out and counted, never taken as zero."""

    name: str
    label: str
    better: Literal["higher", "lower"]
    of: Callable[[Episode], float | None]
    _: KW_ONLY
    group: Literal["goal", "quality", "cost"] = "goal"
    meaning: str = ""
    decimals: int = 2
    share: bool = False
    """Each value is 0 or 1."""
    headline: bool = False
    """It says more about a task that has it than the share of successes does."""
    listed: Callable[[Episode], bool] = lambda episode: False
    """Whether it is listed even without a value."""
    applies: Callable[[Episode], bool] = lambda episode: True
    """Where it has nothing to measure, an episode without a value is not missed."""

    def merit(self, value: float) -> float:
        """Signs a value so that higher is better."""
        return value if self.better == "higher" else -value
