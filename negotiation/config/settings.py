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
    field_validator,
    model_validator,
)

from negotiation.config.audit import AuditSettings
from negotiation.config.data import DataSettings
from negotiation.config.planner import PlannerSettings, PpoSettings
from negotiation.config.section import Section

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class ModelSettings(Section):
    name: str = DEFAULT_MODEL
    base_url: str | None = None
    api_key_env: str | None = None
    concurrency: PositiveInt = 32
    estimator: Literal["auto", "logprobs", "votes"] = "auto"
    steer: bool | None = None
    answer_tokens: PositiveInt = 8
    timeout: PositiveFloat = 600
    retries: NonNegativeInt = 5
    input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None

    @field_validator("base_url")
    @classmethod
    def _is_a_plain_address(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
            raise ValueError("give an address such as http://127.0.0.1:8000/v1, with no password or query in it")
        return url and url.rstrip("/")

    @field_validator("api_key_env")
    @classmethod
    def _is_not_the_key_itself(cls, name: str | None) -> str | None:
        # Settings are printed and stored.
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("give the name of an environment variable, in capitals, and not the key")
        return name


class ModelRoles(Section):
    default: ModelSettings = ModelSettings()
    actor: ModelSettings | None = None
    policy: ModelSettings | None = None
    counterpart: ModelSettings | None = None
    judge: ModelSettings | None = None
    critic: ModelSettings | None = None
    moderator: ModelSettings | None = None
    feedback: ModelSettings | None = None

    @property
    def names_a_policy(self) -> bool:
        """Whether the policy is a model that the user names, and not the one that the run trains."""
        return self.policy is not None and "name" in self.policy.model_fields_set

    def of(self, role: str) -> ModelSettings:
        """A role's own settings over the default ones. The policy is a tuned actor, so it falls back on the actor."""
        fallback = self.of("actor") if role == "policy" else self.default
        own: ModelSettings | None = getattr(self, role)
        if own is None:
            return fallback
        changes = own.model_dump(exclude_unset=True)
        if changes.get("base_url", fallback.base_url) != fallback.base_url:
            # A key is a secret between the user and one server: another address does not inherit it.
            changes.setdefault("api_key_env", None)
        return fallback.model_copy(update=changes)


class EngineSettings(Section):
    """The endpoint that the product starts for models without a `base_url`."""

    device: Literal["auto", "cpu", "gpu"] = "auto"
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    max_batch: PositiveInt = 32
    cache_tokens: NonNegativeInt = 16384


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


class DpoSettings(Section):
    beta: PositiveFloat = 0.1
    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 5e-6
    batch_size: PositiveInt = 1
    accumulation: PositiveInt = 4
    one_pass: bool = True


class ReflexionSettings(Section):
    critics: NonNegativeInt = 3
    rounds: NonNegativeInt = 3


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
    max_turns: PositiveInt | None = None
    threshold: float = Field(0.5, ge=0, lt=1)
    quality: bool = True
    guard_rewrites: NonNegativeInt = 2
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
    counterpart: Literal["llm", "rules", "auto"] = "llm"
    personas: Literal["composed", "paraphrased"] = "composed"
    agents: Names = Field(("standard", "dmna-no-dpo", "dmna"), min_length=1)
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
    ppo: PpoSettings = PpoSettings()
    reward: RewardSettings = RewardSettings()
    eval: EvalSettings = EvalSettings()
    audit: AuditSettings = AuditSettings()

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
