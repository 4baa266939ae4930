"""The settings of training: of chat models, planners and baselines, and of rewards."""

from typing import Literal, Self

from pydantic import Field, JsonValue, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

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
    balanced: bool = Field(True, repr=False)
    """On moves, caps a pair's weight, and reads a common prompt [several times](training.md#dmna-on-moves) an epoch."""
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
    def _pays_for_something(self) -> Self:
        if self.function and (self.form == "paper" or self.rouge_weight or not self.simulator):
            raise ValueError(
                "a function is the whole reward, and takes neither form=paper, rouge_weight nor simulator=false"
            )
        if not (self.feedback or self.rouge_weight or (self.simulator and self.form == "outcome")):
            raise ValueError("without feedback, this reward needs a rouge_weight above 0")
        return self


class PlannerSettings(Section):
    """ProDSP's planner."""

    name: str = "google-t5/t5-small"
    """The T5 to start from: a hub id or a folder. Under binding acts, `tiny` is a small network of its own."""
    start: Literal["generalist", "random"] = "generalist"
    """The weights that `tiny` starts from."""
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
    """The bonus for each nat of entropy. Under binding acts it falls to 0."""
    validation_cases: PositiveInt = Field(600, repr=False)
    """Under binding acts, the planner meets so many after each tenth of the updates, and the best one is kept."""
    shuffled: bool = False
    """A control: the returns are dealt out among an update's turns at random."""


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


# The defaults that differ under binding acts, where a choice is one token and a dialogue costs next to nothing.
FOR_MOVES: dict[str, object] = {
    "search.margin": 0.01,
    "dpo.beta": 0.5,
    "dpo.epochs": 5,
    "dpo.batch_size": 16,
    "dpo.accumulation": 1,
    "planner.lookahead": 1,
    "planner.epochs": 1,
    "reward.turn_cost": 0.0,
    "ppo.episodes": 128,
    "ppo.epochs": 1,
    "ppo.batch_size": 96,
    "ppo.learning_rate": 3e-3,
    "ppo.kl_weight": 0.0,
    "ppo.entropy_weight": 0.02,
}
FOR_AN_ADAPTER: dict[str, object] = {"dpo.learning_rate": 5e-4}
FOR_THE_TINY_PLANNER: dict[str, object] = {
    "ppo.updates": 100,
    "ppo.episodes": 1536,
    "ppo.batch_size": 1024,
    "ppo.learning_rate": 2e-3,
    "ppo.gae_lambda": 0.85,
    "ppo.value_weight": 2.0,
}
AGAINST_CODED_OPPONENTS: dict[str, object] = {"search.states": 2000}
SECTIONS = sorted({key.partition(".")[0] for key in FOR_MOVES})
