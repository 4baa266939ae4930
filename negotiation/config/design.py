"""An agent as a choice of who plans, who writes and what refines."""

from typing import Annotated, Self

from pydantic import Field, JsonValue, NonNegativeInt, StringConstraints, model_validator

from negotiation.config.models import ModelSettings
from negotiation.config.search import SearchSettings
from negotiation.config.section import PluginName, Section

_OR_A_PLUGIN = r"|[\w.]+:\w+)$"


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
