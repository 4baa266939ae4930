"""Typed settings. docs/settings.md describes each one."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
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
from negotiation.config.section import Section
from negotiation.config.serve import ServeSettings
from negotiation.config.sweep import SweepSettings

MOST_TURNS = 200


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class GenerationSettings(Section):
    temperature: NonNegativeFloat = 0.7
    max_tokens: PositiveInt = 80


class VoteSettings(Section):
    prior_samples: PositiveInt = 15
    prior_temperature: NonNegativeFloat = 1.0
    samples: PositiveInt = 10
    temperature: NonNegativeFloat = 1.1
    min_mass: float = Field(0.5, ge=0, le=1)


class SearchSettings(Section):
    states: PositiveInt | None = None
    roots: Literal["auto", "corpus", "self-play"] = "auto"
    simulations: NonNegativeInt = 10
    c_p: NonNegativeFloat = 1.0
    use_prior: bool = True
    initial_q: float | None = None
    continuations: PositiveInt = 3
    expand_root: bool = True
    rechecks: NonNegativeInt = 3
    margin: NonNegativeFloat = 0.02
    max_rejected: PositiveInt = 4
    temperature: NonNegativeFloat = 1.0
    open_discount: float = Field(0.95, ge=0, le=1)
    failure_value: float = -0.1

    @model_validator(mode="after")
    def _searches_something(self) -> "SearchSettings":
        if self.simulations == 0 and not self.expand_root:
            raise ValueError("with simulations=0 and expand_root=false there is nothing to search")
        return self


class TrainSettings(Section):
    """What the warm-up and DPO share: where they run, and which weights they change."""

    workers: PositiveInt = 1
    device: Literal["auto", "cpu", "gpu"] = "auto"
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    zero_stage: Literal[0, 1, 2, 3] = 2
    gradient_checkpointing: bool = False
    tuning: Literal["lora", "full"] = "lora"
    lora_rank: PositiveInt = 16
    lora_alpha: PositiveInt = 32
    max_length: PositiveInt = 1024


class WarmupSettings(Section):
    source: Literal["none", "scripted", "corpus", "auto"] = "none"
    dialogues: PositiveInt = 200
    epochs: PositiveInt = 1
    learning_rate: PositiveFloat = 2e-4
    batch_size: PositiveInt = 2
    accumulation: PositiveInt = 1


class JointSettings(WarmupSettings):
    name: str | None = None
    source: Literal["scripted", "corpus", "auto"] = "auto"
    dialogues: PositiveInt = 10_000


class DpoSettings(Section):
    beta: PositiveFloat = 0.1
    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 5e-6
    batch_size: PositiveInt = 1
    accumulation: PositiveInt = 4
    one_pass: bool = True
    shuffled: bool = False


class ReflexionSettings(Section):
    critics: NonNegativeInt = 3
    rounds: NonNegativeInt = 3
    best_of: PositiveInt | None = None

    @property
    def drafts(self) -> int:
        """By default, best-of-n makes the calls that reflexion may: a round's advice costs as much as a voted draft."""
        return self.best_of or 2 * self.rounds + 1


class RewardSettings(Section):
    form: Literal["outcome", "paper"] = "outcome"
    simulator: bool = True
    feedback: bool = True
    weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    rouge_weight: NonNegativeFloat = 0.0
    quality_weight: NonNegativeFloat = 0.1
    turn_cost: NonNegativeFloat = 0.02
    failure: float = -0.1

    @model_validator(mode="after")
    def _pays_for_something(self) -> "RewardSettings":
        if not (self.feedback or self.rouge_weight or (self.simulator and self.form == "outcome")):
            raise ValueError("without feedback, this reward needs a rouge_weight above 0")
        return self


class EvalSettings(Section):
    episodes: PositiveInt | None = None
    split: Literal["test", "valid"] = "test"
    max_turns: int | None = Field(None, ge=1, le=MOST_TURNS)
    threshold: float = Field(0.5, ge=0, lt=1)
    quality: bool = True
    guard_rewrites: NonNegativeInt = 2
    chains: PositiveInt = 8
    corpus_turns: NonNegativeInt = 0
    bertscore_model: str | None = None


class Settings(Section):
    task: str = "bargain"
    side: str | None = None
    out: str = "runs/default"
    seed: int = 0
    limit: PositiveInt | None = None
    workers: PositiveInt = 1
    in_flight: PositiveInt | None = None
    max_failures: NonNegativeInt = 10
    rounds: PositiveInt = 1
    counterpart: Literal["llm", "rules", "auto"] = "llm"
    personas: Literal["composed", "paraphrased"] = "composed"
    agents: Names = Field(("standard", "dmna-no-dpo", "dmna"), min_length=1)
    designs: dict[Annotated[str, StringConstraints(pattern=r"^[\w-]+$")], DesignSettings] = Field(default_factory=dict)
    protocol: Literal["default", "ppdpp"] = "default"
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
    ppo: PpoSettings = PpoSettings()
    reward: RewardSettings = RewardSettings()
    eval: EvalSettings = EvalSettings()
    audit: AuditSettings = AuditSettings()
    budget: BudgetSettings = BudgetSettings()
    serve: ServeSettings = ServeSettings()
    sweep: SweepSettings = SweepSettings()

    @field_validator("out")
    @classmethod
    def _holds_no_key(cls, out: str) -> str:
        if "://" in out and not re.fullmatch(r"(?:s3|gs)://[\w.-]+/[^@?#]*[^@?#/]/?", out):
            raise ValueError("give a path, or s3://BUCKET/FOLDER or gs://BUCKET/FOLDER with no key or query in it")
        return out

    @field_validator("agents")
    @classmethod
    def _hold_no_key(cls, agents: tuple[str, ...]) -> tuple[str, ...]:
        if any("://" in name and re.search(r"[@?]", name.partition("#")[0]) for name in agents):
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
        return plain
