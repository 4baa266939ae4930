"""Which model plays each role, and how the product hosts those that have no server."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from negotiation.config.section import Section

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


def _is_not_the_key_itself(name: str) -> str:
    # Settings are printed and stored.
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("give the name of an environment variable, in capitals, and not the key")
    return name


KeyVariable = Annotated[str, AfterValidator(_is_not_the_key_itself)]


class ModelSettings(Section):
    name: str = DEFAULT_MODEL
    base_url: str | None = None
    api_key_env: KeyVariable | None = None
    concurrency: PositiveInt = 32
    estimator: Literal["auto", "logprobs", "votes"] = "auto"
    steer: bool | None = None
    answer_tokens: PositiveInt = 8
    reasoning_tokens: NonNegativeInt | None = None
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


class ModelRoles(Section):
    default: ModelSettings = ModelSettings()
    actor: ModelSettings | None = None
    policy: ModelSettings | None = None
    counterpart: ModelSettings | None = None
    judge: ModelSettings | None = None
    critic: ModelSettings | None = None
    moderator: ModelSettings | None = None
    feedback: ModelSettings | None = None
    adviser: ModelSettings | None = None
    dialogpt: ModelSettings | None = None

    @property
    def names_a_policy(self) -> bool:
        """Whether the policy is a model that the user names, and not the one that the run trains."""
        return self.policy is not None and "name" in self.policy.model_fields_set

    def of(self, role: str) -> ModelSettings:
        """A role's own settings over the default ones. The policy is a tuned actor, so it falls back on the actor."""
        fallback = self.of("actor") if role == "policy" else self.default
        if role == "dialogpt":
            # The default is a chat model, which this baseline is not.
            fallback = ModelSettings(name="microsoft/DialoGPT-medium")
        own: ModelSettings | None = getattr(self, role)
        if own is None:
            return fallback
        changes = own.model_dump(exclude_unset=True)
        if changes.get("base_url", fallback.base_url) != fallback.base_url:
            # A key is a secret between the user and one server: another address does not inherit it.
            changes.setdefault("api_key_env", None)
        return fallback.model_copy(update=changes)


class EngineSettings(Section):
    kind: Literal["auto", "transformers", "vllm"] = "auto"
    device: Literal["auto", "cpu", "gpu"] = "auto"
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    max_batch: PositiveInt = 32
    cache_tokens: NonNegativeInt = 16384
    replicas: PositiveInt = 1
    tensor_parallel: PositiveInt = 1
    vllm: dict[str, Any] = Field(default_factory=dict)
