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
    """K."""
    c_p: NonNegativeFloat = 1.0
    """The weight of exploration."""
    selection: PluginName | None = None
    """[Your own rule](research.md#plug-ins), in place of PUCT."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """For that rule."""
    use_prior: bool = True
    """`false` leaves P out, as the paper prints it."""
    initial_q: float | None = None
    """What an unvisited strategy starts at. By default its parent's value; GDP-Zero uses 0.25."""
    continuations: PositiveInt = 3
    """Held by a node, which then reuses them."""
    expand_root: bool = True
    """In mining, try every strategy once before the K simulations."""
    rollouts: PositiveInt = 16
    """Against coded opponents, the imagined ones in a draw. Each simulation plays one move against a draw."""
    rechecks: NonNegativeInt = 3
    """Fresh draws on which a pair's margin must hold."""
    margin: NonNegativeFloat = 0.04
    """How much lower a rejected strategy's Q must be, and then its reply's mean on the rechecks."""
    max_rejected: PositiveInt = 4
    """Rejected replies a state."""
    temperature: NonNegativeFloat = 1.0
    """For the actor's utterances."""
    open_discount: float = Field(0.95, ge=0, le=1)
    """What an open bargain's worth is multiplied by, so that closing beats stalling."""
    bid_weight: float = Field(0.4, ge=0, le=1)
    """An open bargain's worth lies this far from the counterpart's offer towards a bid that drew a concession."""
    idle_discount: float = Field(0.9, ge=0, le=1)
    """For each turn since the last concession, this multiplies that gain or, without one, the whole worth."""
    failure_value: float = -0.1
    """The worth of a walk-away, the turn cap, a message beyond the agent's limit, or a feigned acceptance."""

    @model_validator(mode="after")
    def _searches_something(self) -> "SearchSettings":
        if self.simulations == 0 and not self.expand_root:
            raise ValueError("with simulations=0 and expand_root=false there is nothing to search")
        return self
