"""Settings of the tree search."""

from typing import Literal

from pydantic import Field, JsonValue, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from negotiation.config.section import PluginName, Section


class SearchSettings(Section):
    """Search."""

    states: PositiveInt | None = None
    """Searches a round. By default every corpus state, or 4 a scenario."""
    roots: Literal["auto", "corpus", "self-play"] = "auto"
    """`corpus`: open prefixes of human dialogues. `self-play`: a random turn of a dialogue that the actor plays
    first."""
    simulations: NonNegativeInt = 10
    """K: the simulations in one search."""
    c_p: NonNegativeFloat = 1.0
    """How much PUCT favours strategies that it has tried little."""
    selection: PluginName | None = None
    """[Your own rule](research.md#plug-ins), in place of PUCT."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for `search.selection`."""
    use_prior: bool = True
    """Whether the model's prior weighs exploration. The paper's formula leaves it out, as `false` does."""
    initial_q: float | None = None
    """What an unvisited strategy starts at. By default its parent's value; GDP-Zero uses 0.25."""
    continuations: PositiveInt = 3
    """How many different replies are written for a node. Later visits reuse one of them."""
    expand_root: bool = True
    """In mining, try every strategy once before the K simulations."""
    wave: PositiveInt = 10
    """How many simulations run at once, after `expand_root`. With 1, each sees the results of all before it."""
    rollouts: PositiveInt = 16
    """Against coded opponents, how many imagined ones each simulation plays its move against."""
    rechecks: NonNegativeInt = 3
    """How many more times a pair's two replies are played out, to confirm that the chosen one is better."""
    margin: NonNegativeFloat = 0.04
    """How much better the chosen reply must be than the rejected one, both in the search and on the rechecks."""
    max_rejected: PositiveInt = 4
    """The most rejected replies that are paired with one state's chosen reply."""
    temperature: NonNegativeFloat = 1.0
    """The sampling temperature of the actor's messages in a search."""
    open_discount: float = Field(0.95, ge=0, le=1)
    """How much of a deal's value a bargain has while it is still open, so that closing beats stalling."""
    bid_weight: float = Field(0.4, ge=0, le=1)
    """Where an open bargain is expected to close: 0 is at the counterpart's offer, and 1 at the agent's bid that
    last drew a concession."""
    idle_discount: float = Field(0.9, ge=0, le=1)
    """How much of its value a bargain keeps for each turn in which the other side concedes nothing."""
    failure_value: float = -0.1
    """The worth of a walk-away, the turn cap, a message beyond the agent's limit, or a feigned acceptance."""

    @model_validator(mode="after")
    def _searches_something(self) -> "SearchSettings":
        if self.simulations == 0 and not self.expand_root:
            raise ValueError("with simulations=0 and expand_root=false there is nothing to search")
        return self
