"""An agent as a choice of who plans, who writes and what refines."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from negotiation.config.models import ModelSettings
from negotiation.config.section import Section


class DesignSettings(Section):
    """An agent of your own design."""

    plan: str = "none"
    """Who plans: `none`, `prompt`, `analysis`, `experts`, `coach`, `search`, or the planner of `prodsp`,
    `prodsp-no-ppo`, `ppdpp` or `trip`; or with no model, `script`, `random`, `fixed-1`, `fixed-10` or `fixed-30`."""
    decider: Literal["menu", "terms", "prose"] = "menu"
    """Under binding acts, whether its model picks from the menu, names its own `terms` as JSON, or writes `prose`
    that is read into an act."""
    writer: str = "base"
    """Who writes: `base`, `warmed`, `tuned`, `joint` or `dialogpt`."""
    refine: Literal["none", "reflexion", "best-of-n"] = "none"
    """What refines a draft."""
    critics: NonNegativeInt | None = None
    """In place of `reflexion.critics`."""
    instructions: str = ""
    """More for its prompts: a Jinja template over the agent's facts. Under binding acts, one that names a private
    fact reaches only the decider."""
    factory: str | None = Field(None, pattern=r"^[\w.]+:\w+$")
    """`module:function`: an agent in Python, in place of all the parts above."""
    server: ModelSettings | None = None
    """An agent behind an address, in place of all the parts above. It has the settings of `models.ROLE`."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        parts = self.model_dump(exclude_defaults=True).keys()
        if parts & {"factory", "server"} and len(parts) > 1:
            raise ValueError("a factory or a server is a whole agent, and takes no other part")
        if self.decider != "menu" and self.plan not in ("none", "prompt", "analysis", "experts", "coach"):
            raise ValueError(f"plan={self.plan} picks from the menu, so it takes no other decider")
        if self.server and not self.server.base_url:
            raise ValueError("server needs a base_url")
        if self.writer == "dialogpt" and (parts & {"plan", "instructions"} or self.refine == "reflexion"):
            raise ValueError("dialogpt reads no instructions, so it can follow neither a plan nor advice")
        return self
