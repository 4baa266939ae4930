"""All the settings of a run, with the sections that need no module of their own."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from negotiation.config.design import DesignSettings, SearchSettings
from negotiation.config.evaluation import AuditSettings, EvalSettings, ReportSettings, SweepSettings, TableSettings
from negotiation.config.models import EngineSettings, ModelRoles
from negotiation.config.section import Label, Names, Section, listed
from negotiation.config.serve import ServeSettings
from negotiation.config.training import (
    DpoSettings,
    EncoderSettings,
    JointSettings,
    PlannerSettings,
    PpoSettings,
    ResponderSettings,
    RewardSettings,
    TrainSettings,
    WarmupSettings,
)


class DataSettings(Section):
    """Data."""

    train: str | None = None
    """A corpus or scenario file. Without one, a share of the task's own scenarios."""
    valid: str | None = None
    """The file that chooses checkpoints and ranks sweeps, and that `eval.split=valid` plays. Without one, 15% of the
    listings of `data.train` are held out for it."""
    hold_out: bool = True
    """`false` trains on all of `data.train`, and without `data.valid` validates on the task's own scenarios. A folder
    that was trained in that way keeps to it."""
    test: str | None = None
    """The file for evaluation and for the audit."""
    pairs: str | None = None
    """A run folder, or a file of `prompt`, `chosen` and `rejected`, to train on. `run` then skips mining."""
    generated: NonNegativeInt = 0
    """Generated adverts to add to the built-in ones, up to 9,600."""
    columns: dict[str, str | None] = Field(default_factory=dict)
    """From a column or key in your files to the task's name for it, or to null to leave it out."""
    roles: dict[str, str | None] = Field(default_factory=dict)
    """From a speaker's name in your files to the task's role."""
    labels: dict[str, str | None] = Field(default_factory=dict)
    """From a label in your files to the task's strategy."""


class BudgetSettings(Section):
    """Budgets."""

    calls: PositiveInt | None = None
    """Model calls, over all commands on this folder that had a budget."""
    tokens: PositiveInt | None = None
    """Prompt and completion tokens."""
    money: PositiveFloat | None = None
    """By the models' prices, which every role on a server then needs."""

    @property
    def caps(self) -> dict[str, float]:
        return self.model_dump(exclude_none=True)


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
        """The drafts of best-of-n. By default they cost as many calls as reflexion's drafts and advice may."""
        return self.best_of or 2 * self.rounds + 1


class CacheSettings(Section):
    """The reply cache."""

    enabled: bool = True
    """Keep servers' replies, and send no request twice. `NEGOTIATION_CACHE=0` in the environment turns it off too."""
    gigabytes: PositiveFloat = 1.0
    """The cache's size on each machine. Beyond it the oldest replies are dropped."""


class Settings(Section):
    """The run."""

    task: str = "bargain"
    """`bargain`, `donation`, `support`, `terms-bench`, `haggle`, or the path of a task file."""
    side: str | None = None
    """The agent's role. By default the task's first: `buyer` in `bargain`. In a task with a deal, `both` plays
    every case from both seats, and what is trained that way can then play either."""
    out: str = "runs/default"
    """The run folder: a path, or `s3://BUCKET/FOLDER`."""
    weights: str | None = None
    """For `negotiate eval`: a run folder or an exported agent, whose agents play in `out`. It is only read."""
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
    manners: bool | None = None
    """Whether the agent keeps the task's manners. By default it does in your own task file and whenever it is served,
    and not in a built-in task. A run folder keeps to what it was made with."""
    wording: Literal["auto", "model", "template"] = "auto"
    """Under binding acts, whether a model writes a few words before the sentence that states the act. `auto` asks none
    for an agent that needs no model, or that is behind an address. In `donation`, `template` has an agent that names a
    strategy say the task's line for it."""
    counterpart: str | None = None
    """`league`, `reactive`, `timed`, `mirror`, `rules`, `crowd`, `people`, `llm`, `fitted`, any agent as in `agents`,
    `FOLDER#agent` of another run or an export, or several of these joined by `+`. By default the task's own, or else
    `league` under binding acts and `llm` without them. `auto` takes a coded one for a deal."""
    train_against: str | None = None
    """The opponents of training, where they are not the `counterpart`. An agent that is being trained meets its own
    latest weights, and `earlier` is `prodsp` at one of its earlier updates."""
    validate_against: str | None = None
    """The opponents of validation and of `script`'s tuning, where they are not those of training."""
    personas: Literal["composed", "paraphrased"] = "composed"
    """`paraphrased` has the counterpart's model reword its persona, at one call an episode."""
    agents: Names = Field(("standard", "dmna-no-dpo", "dmna"), min_length=1)
    """Built-in names, names from `designs`, `module:factory`, or `URL#model`. Under binding acts the default has
    `script` too. On a deal, `serve` and `chat` default to a run's own agents, or without a run to `generalist`."""
    designs: dict[Label, DesignSettings] = Field(default_factory=dict)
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

    @field_validator("out", "weights")
    @classmethod
    def _holds_no_key(cls, out: str | None) -> str | None:
        if out and "://" in out and not re.fullmatch(r"(?:s3|gs)://[\w.-]+/[^@?#]*[^@?#/]/?", out):
            raise ValueError("give a path, or s3://BUCKET/FOLDER or gs://BUCKET/FOLDER with no key or query in it")
        return out

    @field_validator("agents", "counterpart", "train_against", "validate_against")
    @classmethod
    def _hold_no_key(cls, agents: Any) -> Any:
        names = agents if isinstance(agents, tuple) else [agents or ""]
        if any(re.search(r"://[^#]*[@?]", name) for name in names):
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
