"""An agent as a choice of who plans, who writes and what refines."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from negotiation.config.models import ModelSettings
from negotiation.config.section import Section


class DesignSettings(Section):
    """An agent of your own design."""

    plan: str = "none"
    """Who plans: `none`, `prompt`, `analysis`, `experts`, `coach`, `search`, or the planner of `prodsp`,
    `prodsp-no-ppo`, `ppdpp` or `trip`."""
    writer: str = "base"
    """Who writes: `base`, `warmed`, `tuned`, `joint` or `dialogpt`."""
    refine: Literal["none", "reflexion", "best-of-n"] = "none"
    """What refines a draft."""
    critics: NonNegativeInt | None = None
    """In place of `reflexion.critics`."""
    instructions: str = ""
    """More for the writer's prompt: a Jinja template over the agent's facts."""
    factory: str | None = Field(None, pattern=r"^[\w.]+:\w+$")
    """`module:function`: an agent in Python, in place of all the parts above."""
    server: ModelSettings | None = None
    """An agent behind an address, in place of all the parts above. It has the settings of `models.ROLE`."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        parts = self.model_dump(exclude_defaults=True).keys()
        if parts & {"factory", "server"} and len(parts) > 1:
            raise ValueError("a factory or a server is a whole agent, and takes no other part")
        if self.server and not self.server.base_url:
            raise ValueError("server needs a base_url")
        if self.writer == "dialogpt" and (parts & {"plan", "instructions"} or self.refine == "reflexion"):
            raise ValueError("dialogpt reads no instructions, so it can follow neither a plan nor advice")
        return self
