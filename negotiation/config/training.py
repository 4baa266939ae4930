"""The settings of tuning a chat model, and of rewards."""

from typing import Literal

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from negotiation.config.section import PluginName, Section


class TrainSettings(Section):
    """All training."""

    workers: PositiveInt = 1
    """Each takes a CPU, and a GPU when training on GPUs. CPU workers share all the cores of their node."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """`auto` takes GPUs if the cluster has any."""
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` takes bfloat16 where the hardware computes it. A chat model is saved in this type."""
    zero_stage: Literal[0, 1, 2, 3] = 2
    """1 splits the optimiser's state between workers, 2 the gradients too, 3 the weights too."""
    gradient_checkpointing: bool = False
    """Less memory for more computation."""
    tuning: Literal["lora", "full"] = "lora"
    """Whether a chat model gets a LoRA adapter, or has all its weights tuned."""
    lora_rank: PositiveInt = 16
    """The rank of a new adapter. One that is trained further keeps its own."""
    lora_alpha: PositiveInt = 32
    """LoRA's α for a new adapter."""
    max_length: PositiveInt = 1024
    """Tokens in a prompt and its longest reply. Beyond it the oldest turns go."""
    # Out of the repr, which decides what checkpoint a job resumes.
    checkpoint_seconds: NonNegativeFloat = Field(300, repr=False)
    """Time between checkpoints."""


class WarmupSettings(Section):
    """The warm-up."""

    source: Literal["none", "scripted", "corpus", "auto"] = "none"
    """`corpus`: the labelled turns of `data.train`. `auto`: scripted if the task has a script, else none."""
    dialogues: PositiveInt = 200
    """The most dialogues that it learns from."""
    epochs: PositiveInt = 1
    """Passes over the dialogues."""
    learning_rate: PositiveFloat = 2e-4
    """The peak of the cosine schedule."""
    batch_size: PositiveInt = 2
    """Dialogues for each worker in one pass."""
    accumulation: PositiveInt = 1
    """Passes in a step."""


class JointSettings(WarmupSettings):
    """The `joint` baseline."""

    name: str | None = None
    """The model to tune. By default the actor."""
    source: Literal["scripted", "corpus", "auto"] = "auto"
    """`auto` takes the corpus if there is one, else scripted dialogues."""
    dialogues: PositiveInt = 10_000
    """The most dialogues that it learns from."""


class DpoSettings(Section):
    """DPO."""

    beta: PositiveFloat = 0.1
    """β of the sigmoid loss."""
    epochs: PositiveInt = 3
    """Passes over the pairs."""
    learning_rate: PositiveFloat = 5e-6
    """The peak of the cosine schedule. Small models with LoRA need far more than the default."""
    batch_size: PositiveInt = 1
    """States for each worker in one pass."""
    accumulation: PositiveInt = 4
    """Passes in a step."""
    one_pass: bool = True
    """`false` uses TRL's collator, forward pass and loss, on the same steps."""
    validation_cases: PositiveInt = Field(600, repr=False)
    """A policy of moves meets so many before training and after each epoch, and the best one is kept."""
    shuffled: bool = False
    """A control: a coin decides which reply of each pair is the chosen one."""


class RewardSettings(Section):
    """ProDSP's reward."""

    function: PluginName | None = None
    """[Your own reward](research.md#plug-ins). It is then all that PPO is paid, and what chooses the checkpoint."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for `reward.function`."""
    form: Literal["outcome", "paper"] = "outcome"
    """`paper` pays the quality each turn, and nothing else."""
    simulator: bool = True
    """`false` plays one turn from each corpus state, with no counterpart and no outcome."""
    feedback: bool = True
    """`false` asks for no ratings."""
    weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """By aspect, such as `{empathy: 2}`. Each is 1 by default."""
    rouge_weight: NonNegativeFloat = 0.0
    """The weight, among the ratings, of ROUGE-L to the human's reply. Episodes then start from corpus states."""
    quality_weight: NonNegativeFloat = 0.1
    """What poor ratings cost: each turn is paid this times (quality − 1), where quality is from 0 to 1."""
    turn_cost: NonNegativeFloat = 0.02
    """What each turn costs."""
    failure: float = -0.1
    """The reward for bargaining that ends without a deal."""

    @model_validator(mode="after")
    def _pays_for_something(self) -> "RewardSettings":
        if self.function and (self.form == "paper" or self.rouge_weight or not self.simulator):
            raise ValueError(
                "a function is the whole reward, and takes neither form=paper, rouge_weight nor simulator=false"
            )
        if not (self.feedback or self.rouge_weight or (self.simulator and self.form == "outcome")):
            raise ValueError("without feedback, this reward needs a rouge_weight above 0")
        return self
