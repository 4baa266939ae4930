"""Settings of ProDSP's planner and of its training."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from negotiation.config.section import Section


class PlannerSettings(Section):
    """ProDSP's planner."""

    name: str = "google-t5/t5-small"
    """The T5 to start from: a hub id or a folder. Under binding acts, `tiny` is a small network on the figures."""
    lookahead: PositiveInt = 3
    """k, the strategies in a plan."""
    source: Literal["auto", "corpus", "scripted"] = "auto"
    """`auto` takes the corpus if there is one, else scripted dialogues."""
    scripted_dialogues: PositiveInt = 200
    """How many scripted dialogues it learns from, where they are the source."""
    fraction: float = Field(1.0, gt=0, le=1)
    """The share of the training dialogues, sampled by seed."""
    layers: PositiveInt | None = None
    """Keep only the first layers of the encoder and the decoder, for speed."""
    max_tokens: int = Field(64, ge=8)
    """Input length. Time grows in step with it."""
    epochs: PositiveInt = 3
    """Passes over the examples."""
    learning_rate: PositiveFloat = 3e-3
    """The peak rate, relative to each tensor's size."""
    batch_size: PositiveInt = 32
    """Examples a step, over all workers."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """The dropout rate in supervised tuning."""
    balance: float = Field(0.0, ge=0, le=1)
    """How much more a rare strategy weighs in the loss: 0 is not at all, and 1 makes all count alike."""


class EncoderSettings(Section):
    """PPDPP's and TRIP's planner. The rest is as for ProDSP's, so all three get the same data and episodes."""

    name: str = "FacebookAI/roberta-base"
    """The encoder to start from: a hub id or a folder."""
    layers: PositiveInt | None = None
    """Keep only its first layers, for speed."""
    max_tokens: int = Field(256, ge=8)
    """Input length."""
    learning_rate: PositiveFloat = 4e-4
    """The supervised peak rate, relative to each tensor's size."""
    reinforce_rate: PositiveFloat = 4e-5
    """The relative rate of REINFORCE."""


class PpoSettings(Section):
    """PPO."""

    updates: PositiveInt = 50
    """Rounds of playing and learning."""
    episodes: PositiveInt = 64
    """Dialogues an update."""
    epochs: PositiveInt = 2
    """Passes over an update's turns."""
    batch_size: PositiveInt = 32
    """The most turns a step, over all workers."""
    learning_rate: PositiveFloat = 3e-4
    """The planner's rate, relative to each tensor's size, or for `tiny` absolute. Under binding acts it falls to 0."""
    value_learning_rate: PositiveFloat = 3e-3
    """The value head's absolute rate."""
    clip: PositiveFloat = 0.2
    """The ratio is clipped to 1 ± this."""
    discount: float = Field(1.0, ge=0, le=1)
    """γ: the discount for each turn."""
    gae_lambda: float = Field(0.95, ge=0, le=1)
    """GAE's λ."""
    kl_weight: NonNegativeFloat = 0.02
    """The charge for each nat of log-ratio to the supervised planner."""
    value_weight: NonNegativeFloat = 0.5
    """The weight of the value head's squared error."""
    entropy_weight: NonNegativeFloat = 0.0
    """The bonus for each nat of entropy."""
    validation_cases: PositiveInt = Field(600, repr=False)
    """Under binding acts, the planner meets so many after each tenth of the updates, and the best one is kept."""
    shuffled: bool = False
    """A control: the returns are dealt out among an update's turns at random."""
