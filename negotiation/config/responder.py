"""Settings of the baselines that are one encoder-decoder."""

from pydantic import Field, PositiveFloat, PositiveInt

from negotiation.config.section import Section


class ResponderSettings(Section):
    """The encoder-decoder baselines. For `blenderbot-joint`, `multiesc`, `misc`, `glhg`, `fehed`, `dialograph`."""

    name: str = "facebook/blenderbot_small-90M"
    """The encoder-decoder to start from: a hub id or a folder."""
    comet: str | None = None
    """A COMET model for `misc` and `glhg`. Without one, the chat model `models.commonsense` is asked."""
    fraction: float = Field(1.0, gt=0, le=1)
    """The share of the training dialogues, sampled by seed."""
    layers: PositiveInt | None = None
    """Keep only the first layers of the encoder and the decoder, for speed."""
    max_tokens: int = Field(160, ge=16)
    """Tokens of the history that it reads."""
    reply_tokens: PositiveInt = 40
    """Tokens of a reply that it learns, and writes."""
    epochs: PositiveInt = 3
    """Passes over the turns."""
    learning_rate: PositiveFloat = 3e-3
    """The peak rate of the pretrained weights, relative to each tensor's size."""
    head_learning_rate: PositiveFloat = 1e-3
    """The peak rate of the baseline's own new layers."""
    batch_size: PositiveInt = 16
    """Turns a step, over all workers."""
    balance: float = Field(0.0, ge=0, le=1)
    """How much more a rare strategy weighs: 0 is not at all, and 1 makes all count alike."""
