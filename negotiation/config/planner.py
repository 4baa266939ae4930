"""Settings of ProDSP's planner and of its training. docs/planner.md describes each one."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from negotiation.config.section import Section


class PlannerSettings(Section):
    name: str = "google-t5/t5-small"
    lookahead: PositiveInt = 3
    source: Literal["auto", "corpus", "scripted"] = "auto"
    scripted_dialogues: PositiveInt = 200
    fraction: float = Field(1.0, gt=0, le=1)
    layers: PositiveInt | None = None
    max_tokens: int = Field(64, ge=8)
    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 3e-3
    batch_size: PositiveInt = 32
    dropout: float = Field(0.0, ge=0, lt=1)
    balance: float = Field(0.0, ge=0, le=1)


class EncoderSettings(Section):
    """PPDPP's and TRIP's planner. The rest is as for ProDSP's, so that all three get the same data and episodes."""

    name: str = "FacebookAI/roberta-base"
    layers: PositiveInt | None = None
    max_tokens: int = Field(256, ge=8)
    learning_rate: PositiveFloat = 4e-4
    reinforce_rate: PositiveFloat = 4e-5


class PpoSettings(Section):
    updates: PositiveInt = 50
    episodes: PositiveInt = 64
    epochs: PositiveInt = 2
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 3e-4
    value_learning_rate: PositiveFloat = 3e-3
    clip: PositiveFloat = 0.2
    discount: float = Field(1.0, ge=0, le=1)
    gae_lambda: float = Field(0.95, ge=0, le=1)
    kl_weight: NonNegativeFloat = 0.02
    value_weight: NonNegativeFloat = 0.5
    entropy_weight: NonNegativeFloat = 0.0
    shuffled: bool = False
