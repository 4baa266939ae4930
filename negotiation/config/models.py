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
    """Models."""

    name: str = DEFAULT_MODEL
    """The name on the server. Without a server: a hub id, a model folder or a LoRA folder."""
    base_url: str | None = None
    """An OpenAI-compatible address. Without one, the product hosts the model."""
    api_key_env: KeyVariable | None = None
    """The variable that holds the key. A role with another address does not inherit it."""
    concurrency: PositiveInt = 32
    """Requests at once, across all the actors. Roles on one server share the lowest among them."""
    estimator: Literal["auto", "logprobs", "votes"] = "auto"
    """For choices among options. `auto` asks the server before work starts."""
    steer: bool | None = None
    """Start replies with `[strategy]` and constrain the tag, with vLLM's fields. By default only where hosted."""
    answer_tokens: PositiveInt = 8
    """Tokens for one vote."""
    reasoning_tokens: NonNegativeInt | None = None
    """For a reasoning model: tokens to think in. It then gets `max_completion_tokens` and no sampling fields."""
    timeout: PositiveFloat = 600
    """Seconds for a call."""
    retries: NonNegativeInt = 5
    """After a 429, a 5xx, a stall or a dropped connection."""
    input_price: NonNegativeFloat | None = None
    """Money for a million prompt tokens."""
    output_price: NonNegativeFloat | None = None
    """Money for a million completion tokens. With both prices, reports and budgets count money."""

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
    """Hosted models."""

    kind: Literal["auto", "transformers", "vllm"] = "auto"
    """`auto` takes vLLM if it is installed and the cluster has GPUs for every model."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """`auto` takes a GPU if the cluster has one."""
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` takes bfloat16 where the hardware computes it."""
    max_batch: PositiveInt = 32
    """Sequences that a replica works on at once. Beyond it, more replicas are asked for."""
    cache_tokens: NonNegativeInt = 16384
    """Tokens in the transformers engine's prefix cache. 0 turns reuse between requests off."""
    replicas: PositiveInt = 1
    """The most replicas of each model. Serve scales from one up to this with the load."""
    tensor_parallel: PositiveInt = 1
    """GPUs for one replica. vLLM only."""
    vllm: dict[str, Any] = Field(default_factory=dict)
    """More of vLLM's engine arguments, such as `{max_model_len: 4096}`."""
