"""Typed settings."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    field_validator,
    model_validator,
)

from negotiation.config.audit import AuditSettings
from negotiation.config.budget import BudgetSettings
from negotiation.config.data import DataSettings
from negotiation.config.design import DesignSettings
from negotiation.config.models import EngineSettings, ModelRoles
from negotiation.config.planner import EncoderSettings, PlannerSettings, PpoSettings
from negotiation.config.responder import ResponderSettings
from negotiation.config.search import SearchSettings
from negotiation.config.section import Names, PluginName, Section, listed
from negotiation.config.serve import ServeSettings
from negotiation.config.sweep import SweepSettings
from negotiation.config.table import TableSettings

MOST_TURNS = 200


class GenerationSettings(Section):
    """Messages."""

    temperature: NonNegativeFloat = 0.7
    """The sampling temperature of the agent's and the counterpart's messages."""
    max_tokens: PositiveInt = 80
    """The most tokens in a message, a suggestion or a piece of advice."""


class VoteSettings(Section):
    """Choices among options."""

    prior_samples: PositiveInt = 15
    """Votes for the search's prior, which is then smoothed by one."""
    prior_temperature: NonNegativeFloat = 1.0
    """The sampling temperature of the prior's votes."""
    samples: PositiveInt = 10
    """Votes for a verdict, a rating or a critic."""
    temperature: NonNegativeFloat = 1.1
    """The sampling temperature of the other votes."""
    min_mass: float = Field(0.5, ge=0, le=1)
    """The probability that the letters, or yes and no, must hold for `logprobs` to count."""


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


class ReflexionSettings(Section):
    """Reflexion."""

    critics: NonNegativeInt = 3
    """0 turns reflexion and best-of-n off."""
    examples: bool = True
    """Whether critics see nine judged examples first. Small models need them. A task's own prompt gets none."""
    rounds: NonNegativeInt = 3
    """Rewrites a turn, at most."""
    best_of: PositiveInt | None = None
    """The drafts of best-of-n. By default twice `reflexion.rounds` and one: as many calls as reflexion may make."""

    @property
    def drafts(self) -> int:
        """By default, best-of-n makes the calls that reflexion may: a round's advice costs as much as a voted draft."""
        return self.best_of or 2 * self.rounds + 1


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


class EvalSettings(Section):
    """Evaluation."""

    episodes: PositiveInt | None = None
    """Episodes an agent. By default one a scenario."""
    seed: int = 0
    """It fixes the exam: the order of the cases, their opponents and luck. Runs that share it can be compared. A
    run folder keeps to the one that it was made with."""
    metrics: Annotated[tuple[PluginName, ...], BeforeValidator(listed)] = ()
    """[Your own metrics](research.md#plug-ins)."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for `eval.metrics`."""
    split: Literal["test", "valid"] = "test"
    """`valid` is for choosing settings."""
    max_turns: int | None = Field(None, ge=1, le=MOST_TURNS)
    """The turn cap. By default the task's."""
    threshold: float = Field(0.5, ge=0, lt=1)
    """What the probability of success, or in `support` the score, must exceed."""
    quality: bool = True
    """Rate each of the agent's messages, at a call for each aspect."""
    guard_rewrites: NonNegativeInt = 2
    """Under `acts=text`, rewrites of a message beyond the limit, before it is withheld."""
    chains: PositiveInt = 8
    """How many sequences of episodes a coached agent plays side by side. Its coach learns within each sequence."""
    show: str | None = None
    """An agent among `agents`, whose first success is played again with a model's wording and printed after the
    table."""
    corpus_turns: NonNegativeInt = 0
    """Labelled messages of the test corpus that each agent predicts: a seeded sample, not merged."""
    bertscore_model: str | None = None
    """An encoder for BERTScore on those, such as `roberta-large`."""


class ReportSettings(Section):
    """The report."""

    private: bool = False
    """Show servers' addresses, local paths, and the private facts of your own scenarios."""


class CacheSettings(Section):
    """The reply cache."""

    enabled: bool = True
    """Keep servers' replies, and send no request twice. `NEGOTIATION_CACHE=0` in the environment turns it off too."""
    gigabytes: PositiveFloat = 1.0
    """The cache's size on each machine. Beyond it the oldest replies are dropped."""


class Settings(Section):
    """The run."""

    task: str = "bargain"
    """`bargain`, `donation`, `support`, `terms-bench`, or the path of a task file."""
    side: str | None = None
    """The agent's role. By default the task's first: `buyer` in `bargain`."""
    out: str = "runs/default"
    """The run folder: a path, or `s3://BUCKET/FOLDER`."""
    seed: int = 0
    """The seed of training, and of the agents' own sampling. The cases and opponents follow `eval.seed`."""
    seeds: Annotated[tuple[int, ...], BeforeValidator(lambda given: [given] if isinstance(given, int) else given)] = ()
    """Run once for each, in `seed-N` under `out`, and report across them."""
    curves: Annotated[tuple[Literal["tensorboard", "wandb", "mlflow"], ...], BeforeValidator(listed)] = ("tensorboard",)
    """Where training's curves go: any of `tensorboard`, `wandb` and `mlflow`."""
    limit: PositiveInt | None = None
    """This many searches, and episodes an agent. It also caps `search.states` and `eval.episodes`."""
    workers: PositiveInt = 1
    """Ray actors for searches, episodes and rollouts."""
    in_flight: PositiveInt | None = None
    """Items under way across all the actors. By default the servers' `concurrency`, summed."""
    max_failures: NonNegativeInt = 10
    """Items that may be set aside before the stage stops."""
    rounds: PositiveInt = 1
    """Rounds of mining and DPO, each from the latest policy."""
    acts: Literal["binding", "text"] = "binding"
    """For a task with a deal. `text` is the papers' protocol, in which the deal is read from prose. A run folder keeps
    to the one that it was made with."""
    wording: Literal["auto", "model", "template"] = "auto"
    """Under binding acts, whether a model writes a few words before the sentence that states the act. `auto` asks none
    for an agent that needs no model, or that is behind an address. In `donation`, `template` has an agent that names a
    strategy say the task's line for it."""
    counterpart: str | None = None
    """`league`, `reactive`, `timed`, `mirror`, `rules`, `llm`, `fitted`, or any agent as in `agents`. By default the
    task's own, or else `league` under binding acts and `llm` without them. `auto` takes a coded one for a deal."""
    train_against: str | None = None
    """The opponents of training, and of `script`'s tuning, where they are not the `counterpart`. In both, kinds of the
    league can be joined, as in `timed+mirror`. An agent that is being trained meets its own latest weights."""
    personas: Literal["composed", "paraphrased"] = "composed"
    """`paraphrased` has the counterpart's model reword its persona, at one call an episode."""
    agents: Names = Field(("standard", "dmna-no-dpo", "dmna"), min_length=1)
    """Built-in names, names from `designs`, `module:factory`, or `URL#model`. Under binding acts the default has
    `script` too."""
    designs: dict[Annotated[str, StringConstraints(pattern=r"^[\w-]+$")], DesignSettings] = Field(default_factory=dict)
    protocol: Literal["default", "ppdpp"] = "default"
    """`ppdpp` selects that paper's turn cap and votes."""
    data: DataSettings = DataSettings()
    models: ModelRoles = ModelRoles()
    engine: EngineSettings = EngineSettings()
    generation: GenerationSettings = GenerationSettings()
    votes: VoteSettings = VoteSettings()
    search: SearchSettings = SearchSettings()
    train: TrainSettings = TrainSettings()
    warmup: WarmupSettings = WarmupSettings()
    dpo: DpoSettings = DpoSettings()
    reflexion: ReflexionSettings = ReflexionSettings()
    planner: PlannerSettings = PlannerSettings()
    encoder: EncoderSettings = EncoderSettings()
    joint: JointSettings = JointSettings()
    responder: ResponderSettings = ResponderSettings()
    ppo: PpoSettings = PpoSettings()
    reward: RewardSettings = RewardSettings()
    eval: EvalSettings = EvalSettings()
    report: ReportSettings = ReportSettings()
    cache: CacheSettings = CacheSettings()
    table: TableSettings = TableSettings()
    audit: AuditSettings = AuditSettings()
    budget: BudgetSettings = BudgetSettings()
    serve: ServeSettings = ServeSettings()
    sweep: SweepSettings = SweepSettings()

    @field_validator("seeds")
    @classmethod
    def _are_distinct(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is given twice")
        return seeds

    @field_validator("out")
    @classmethod
    def _holds_no_key(cls, out: str) -> str:
        if "://" in out and not re.fullmatch(r"(?:s3|gs)://[\w.-]+/[^@?#]*[^@?#/]/?", out):
            raise ValueError("give a path, or s3://BUCKET/FOLDER or gs://BUCKET/FOLDER with no key or query in it")
        return out

    @field_validator("agents", "counterpart", "train_against")
    @classmethod
    def _hold_no_key(cls, agents: Any) -> Any:
        names = agents if isinstance(agents, tuple) else [agents or ""]
        if any("://" in name and re.search(r"[@?]", name.partition("#")[0]) for name in names):
            raise ValueError("an agent's address can hold no password or query; use designs.NAME.server.api_key_env")
        return agents

    def resolved(self) -> dict[str, Any]:
        """Every setting as plain data, with the fallbacks of each role that has settings of its own filled in."""
        plain = self.model_dump(mode="json")
        plain["models"] = {
            role: own if role == "default" else self.models.of(role).model_dump(mode="json")
            for role, own in plain["models"].items()
            if own is not None
        }
        if self.models.policy and not self.models.names_a_policy:
            del plain["models"]["policy"]["name"]
        # What a design leaves unsaid follows the run.
        for name, design in self.designs.items():
            plain["designs"][name] |= design.model_dump(mode="json", include={"model", "search"}, exclude_unset=True)
        return plain

    def as_recipe(self) -> dict[str, Any]:
        """Every setting, with no fallback filled in: a role must still follow a later change to `models.default`."""
        plain = self.resolved()
        plain["models"] |= {role: own for role, own in self.models.own_settings().items() if role != "default"}
        return plain
