"""The settings of an agent's design (who plans, who writes and what refines), and of search."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, NonNegativeFloat, NonNegativeInt, PositiveInt, StringConstraints, model_validator

from negotiation.config.models import ModelSettings
from negotiation.config.section import PluginName, Section

_OR_A_PLUGIN = r"|[\w.]+:\w+)$"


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
    """In a search of the game, how many imagined opponents each simulation plays its move against."""
    rechecks: NonNegativeInt = 3
    """How many more times a pair's two replies are played out, to confirm that the chosen one is better. By binding
    acts, also how well `gdp-zero` [checks a move](training.md#gdp-zero-on-moves) that beat the planner's."""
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
    def _searches_something(self) -> Self:
        if self.simulations == 0 and not self.expand_root:
            raise ValueError("with simulations=0 and expand_root=false there is nothing to search")
        return self


class DesignSettings(Section):
    """An agent of your own design."""

    plan: str = "none"
    """Who plans: `none`, `prompt`, `analysis`, `experts`, `coach`, `search`, or the planner of `prodsp`,
    `prodsp-no-ppo`, `ppdpp` or `trip`; or with no model, `script`, `random`, `fixed-1`, `fixed-10`, `fixed-30` or
    `always-ask`."""
    decider: Annotated[str, StringConstraints(pattern=f"^(menu|terms|prose{_OR_A_PLUGIN}")] = "menu"
    """Under binding acts, whether its model picks from the `menu`, names its own `terms` as JSON, or writes `prose`
    that is read into an act. This and the next two may also be [your own code](research.md#plug-ins)."""
    writer: str = "base"
    """Who writes: `base`, `warmed`, `tuned`, `joint` or `dialogpt`."""
    refine: Annotated[str, StringConstraints(pattern=f"^(none|reflexion|best-of-n{_OR_A_PLUGIN}")] = "none"
    """What refines a draft: `none`, `reflexion` or `best-of-n`."""
    critics: NonNegativeInt | None = None
    """How many critics this design has, in place of `reflexion.critics`."""
    instructions: str = ""
    """More for its prompts: a Jinja template over the agent's facts. Under binding acts, one that names a private
    fact reaches only the decider."""
    model: ModelSettings | None = None
    """The model that writes its words, over `models.actor`. It has the settings of `models.ROLE`."""
    search: SearchSettings | None = None
    """Search settings that this design changes, where it has `plan: search`."""
    factory: PluginName | None = None
    """An agent in Python, in place of `plan`, `decider` and `writer`."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the code of yours that this design names."""
    server: ModelSettings | None = None
    """An agent behind an address, in place of all the parts above. It has the settings of `models.ROLE`."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        parts = self.model_dump(exclude_defaults=True).keys()
        if self.server and len(parts) > 1:
            raise ValueError("a server is a whole agent, and takes no other part")
        if self.factory and parts & {"plan", "decider", "writer", "instructions"}:
            raise ValueError("a factory is a whole agent, and takes only arguments, a model, refine and critics")
        if self.decider != "menu" and self.plan not in ("none", "prompt", "analysis", "experts", "coach"):
            raise ValueError(f"plan={self.plan} picks from the menu, so it takes no other decider")
        if ":" in self.decider and self.plan != "none":
            raise ValueError("your own decider takes no plan")
        if self.search and self.plan != "search":
            raise ValueError("search is for plan: search")
        if self.model and (self.writer == "dialogpt" or ":" in self.writer):
            raise ValueError(f"writer={self.writer} has words of its own, and takes no model")
        if self.server and not self.server.base_url:
            raise ValueError("server needs a base_url")
        if self.writer == "dialogpt" and (parts & {"plan", "instructions"} or self.refine == "reflexion"):
            raise ValueError("dialogpt reads no instructions, so it can follow neither a plan nor advice")
        return self
