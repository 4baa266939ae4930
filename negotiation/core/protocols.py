"""What a model, an agent, a planner and a referee are."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Protocol, TypedDict

from negotiation.core.cut_off import whole_sentences, without_last_figure
from negotiation.core.dialogue import Act, Dialogue, Fact, Verdict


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
    """`texts` holds the n samples, without `reply_start` or any thought, and `cut_off` the places of those that ran
    out of tokens. `first_token` maps the likeliest first tokens to their log-probabilities, when they were asked for
    and given. `act` is what an agent behind an address sent as one, unchecked."""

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
        """The first sample, as far as it can be said to the other side."""
        return whole_sentences(self.texts[0]) if 0 in self.cut_off else self.texts[0]

    @property
    def answers(self) -> list[str]:
        """The samples as votes or advice, of which half a sentence is still of use."""
        return [without_last_figure(text) if place in self.cut_off else text for place, text in enumerate(self.texts)]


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
    """The next strategies, their summed log-probability, and the version of the weights that chose them."""

    strategies: tuple[str, ...]
    logprob: float
    version: int = 0


PlannerInput = str | Sequence[float]
"""What a planner reads: words for a language model, and numbers for the tiny planner."""


class Planner(Protocol):
    def input_of(self, figures: Any) -> PlannerInput:
        """Its input in a deal, from the `Figures` of the table."""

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
