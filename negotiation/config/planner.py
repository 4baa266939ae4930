"""Settings of ProDSP's planner and of its training."""

from typing import Literal

from pydantic import Field, PositiveInt

from negotiation.config.section import Section


class PlannerSettings(Section):
    name: str = "google-t5/t5-small"
    lookahead: PositiveInt = 3
    source: Literal["auto", "corpus", "scripted"] = "auto"
    scripted_dialogues: PositiveInt = 200
    fraction: float = Field(1.0, gt=0, le=1)


class PpoSettings(Section):
    updates: PositiveInt = 50
    episodes: PositiveInt = 64
