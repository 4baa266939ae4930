"""The interfaces of a model, an agent, a planner and a referee, and the records that they exchange."""

import re
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Protocol, TypedDict

from negotiation.core.dialogue import Act, Dialogue, Fact, Verdict

AFFINITY: ContextVar[str] = ContextVar("affinity", default="")
"""Names the search, episode or conversation that a model call belongs to. Its calls share the starts of their prompts,
so one replica should answer them. It decides where a call goes, and never its answer."""

# "$32." may be the start of "$32.50".
_TO_THE_LAST_STOP = re.compile(r""".*(?:[.!?…]["”')]*(?=\s)|(?:(?<!\d)\.|[!?…])["”')]*\Z|[。！？\n])""", re.S)
_LAST_FIGURE = re.compile(r"(?<!\S)\S*\d\S*\Z")


class ChatMessage(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Request:
    """One question to a chat model. `reply_start` and `choices` are only for a model that can be steered.
    `scenario`, the messages' `acts` and how many are the `opening` are for a whole agent behind an address. A server
    that can is held to the JSON `schema`."""

    messages: Sequence[ChatMessage]
    seed: int
    max_tokens: int
    temperature: float
    n: int = 1
    logprobs: bool = False
    reply_start: str = ""
    choices: Sequence[str] = ()
    scenario: Mapping[str, Fact] | None = None
    acts: Sequence[Act | None] = ()
    opening: int = 0
    schema: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Response:
    """A model's answer to a request. `texts` holds the n samples, without `reply_start` or any thought, and `cut_off`
    the places of those that ran out of tokens. `first_token` has the log-probabilities of the likeliest first tokens,
    if they were asked for and given. `act` is what an agent behind an address sent as one, unchecked."""

    texts: tuple[str, ...]
    first_token: Mapping[str, float] = field(default_factory=dict)
    calls: int = 1
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cut_off: frozenset[int] = frozenset()
    act: Any = None
    cached: int = 0
    """Of its `calls`, those that the reply cache answered."""

    @property
    def message(self) -> str:
        """The first sample, to its last whole sentence if it was cut off: "I can offer you $32" was to be $320."""
        if 0 not in self.cut_off:
            return self.texts[0]
        found = _TO_THE_LAST_STOP.match(self.texts[0])
        return found[0].rstrip() if found else ""

    @property
    def answers(self) -> list[str]:
        """The samples as votes or advice. One that was cut off loses only a figure at its end."""
        return [_LAST_FIGURE.sub("", text) if at in self.cut_off else text for at, text in enumerate(self.texts)]


@dataclass(frozen=True)
class Abilities:
    """What a model's server can do, settled before work starts so that no result depends on timing."""

    estimator: Literal["logprobs", "votes"] = "votes"
    steerable: bool = False
    answer_tokens: int = 8


class Model(Protocol):
    @property
    def abilities(self) -> Abilities: ...

    async def complete(self, request: Request) -> Response: ...


Models = Mapping[str, Model]
"""Models by role."""


@dataclass(frozen=True)
class Critique:
    """One critic's view of a draft. `approves` is None when its vote could not be read."""

    emphasis: str
    approves: bool | None
    probability: float | None
    suggestion: str | None = None


@dataclass(frozen=True)
class Draft:
    """One attempt at a message, with the votes on it and the advice that led to the next attempt."""

    text: str
    strategy: str | None
    critiques: tuple[Critique, ...] = ()
    advice: str | None = None


@dataclass(frozen=True)
class Move:
    """What an agent says. Only `text` and `act` reach the other side; the rest is kept with the episode.

    `unknown_strategy` marks a message that should have had a valid tag and did not. `blocked` holds the texts that the
    limit guard stopped, and `withheld` says that none of the rewrites passed it. `thoughts` are the analysis or the
    advice behind the message. Under binding acts, `choice` is the move of the menu, `replaced` says that the act that
    was decided was illegal, and `wording` is "kept" or why the words before the act's sentence were dropped.
    """

    text: str
    strategy: str | None = None
    _: KW_ONLY
    unknown_strategy: bool = False
    drafts: tuple[Draft, ...] = ()
    blocked: tuple[str, ...] = ()
    withheld: bool = False
    plan: tuple[str, ...] = ()
    thoughts: str = ""
    act: Act | None = None
    choice: str | None = None
    replaced: bool = False
    wording: str | None = None


class Agent(Protocol):
    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        """The next message. Either seat is an agent, and its dialogue holds only the facts that its role may see."""
        ...


@dataclass(frozen=True)
class Plan:
    """The next strategies, their summed log-probability, and the version of the weights that chose them. A planner
    of packages also gives its `picks`, at each place of its plan."""

    strategies: tuple[str, ...]
    logprob: float
    version: int = 0
    picks: tuple[int, ...] = ()
    act: Act | None = None
    """The act of its first move, where that is not the menu's."""


PlannerInput = Any
"""What a planner reads: words for a language model, and numbers for the tiny planner."""


class Planner(Protocol):
    def input_of(self, seats: Any) -> PlannerInput:
        """Its input in a deal, from its `Seats` at a single table."""

    async def plan(self, history: Any, seed: int, greedy: bool = False) -> Plan: ...


@dataclass(frozen=True)
class Step:
    """One turn as PPO learns from it. A trajectory is the steps of one dialogue, in order."""

    history: PlannerInput
    plan: Plan
    reward: float


class Referee(Protocol):
    async def verdict(self, dialogue: Dialogue, seed: int) -> Verdict | None:
        """Where the dialogue stands, as an onlooker sees it. None where a judge's answer could not be read."""
