"""Which model plays each role, and how the product hosts those that have no server."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from negotiation.config.section import Section

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
THINKING_TOKENS = 2000
_VLLM_CAPACITY = re.compile("gpu_memory_utilization|max_.*|.*_gb|swap_space|enforce_eager|enable_prefix_caching")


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
    """The variable that holds the key. It goes only to the address that it was given with."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields for every request, such as `{reasoning_effort: low}`; `null` removes one. A role with another
    address does not inherit them."""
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
    thinking: bool | None = None
    """The chat template's `enable_thinking`, for both engines, for training and for a server that takes it. Off,
    unless `reasoning_tokens` is set."""
    timeout: PositiveFloat | None = None
    """Seconds for a whole answer: by default 300 on a server, and 900 for a hosted model, which may have one CPU."""
    retries: NonNegativeInt = 5
    """After a 429, a 5xx or a dropped connection. A call that stalls is tried once more at most."""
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

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_question_alone(cls, fields: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(fields.keys() & {"model", "messages", "stream"}):
            raise ValueError(f"{taken[0]} cannot be set here")
        if fields.get("n") is not None:
            raise ValueError("n can only be removed; votes.samples sets the number of votes")
        return fields

    @property
    def thinks(self) -> bool:
        return self.reasoning_tokens is not None if self.thinking is None else self.thinking

    @property
    def steered(self) -> bool:
        # A reply that starts with its tag has no room for a thought.
        return not (self.base_url or self.thinks) if self.steer is None else self.steer

    @property
    def seconds_to_answer(self) -> float:
        return self.timeout or (300 if self.base_url else 900)


def falls_back_on(role: str) -> str | None:
    """The role whose settings this one inherits. DialoGPT is no chat model, and so inherits none."""
    return {"default": None, "dialogpt": None, "policy": "actor", "writer": "actor"}.get(role, "default")


def over(fallback: ModelSettings, own: ModelSettings | None) -> ModelSettings:
    if own is None:
        return fallback
    changes = own.model_dump(exclude_unset=True)
    if changes.get("base_url", fallback.base_url) != fallback.base_url:
        # A key is a secret between the user and one server: another address does not inherit it.
        changes = {"api_key_env": None, "extra_body": {}} | changes
    else:
        changes["extra_body"] = fallback.extra_body | own.extra_body
    return fallback.model_copy(update=changes)


class ModelRoles(Section):
    default: ModelSettings = ModelSettings()
    actor: ModelSettings | None = None
    policy: ModelSettings | None = None
    writer: ModelSettings | None = None
    reader: ModelSettings | None = None
    counterpart: ModelSettings | None = None
    judge: ModelSettings | None = None
    critic: ModelSettings | None = None
    moderator: ModelSettings | None = None
    feedback: ModelSettings | None = None
    adviser: ModelSettings | None = None
    commonsense: ModelSettings | None = None
    dialogpt: ModelSettings | None = None

    @property
    def names_a_policy(self) -> bool:
        """Whether the policy is a model that the user names, and not the one that the run trains."""
        return self.policy is not None and "name" in self.policy.model_fields_set

    def of(self, role: str) -> ModelSettings:
        """A role's own settings over those that it falls back on."""
        return over(self._fallback_of(role), getattr(self, role))

    def _fallback_of(self, role: str) -> ModelSettings:
        if other := falls_back_on(role):
            return self.of(other)
        return ModelSettings(name="microsoft/DialoGPT-medium") if role == "dialogpt" else ModelSettings()

    def own_settings(self) -> dict[str, dict[str, Any]]:
        """Each role's settings, without those that it would inherit anyway. A role at an address of its own keeps all,
        since a change to its fallback is about another server."""
        own: dict[str, dict[str, Any]] = {}
        for role in (name for name, settings in self if settings):
            whole, inherited = self.of(role).model_dump(mode="json"), self._fallback_of(role).model_dump(mode="json")
            apart = whole["base_url"] != inherited["base_url"]
            own[role] = {name: value for name, value in whole.items() if apart or value != inherited[name]}
        if self.policy:
            own["policy"].pop("name", None)
            own["policy"] |= self.policy.model_dump(include={"name"}, exclude_unset=True)
        return own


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
    """The most tokens in the transformers engine's prefix cache. 0 turns reuse between requests off."""
    replicas: PositiveInt = 1
    """The most replicas of each model. Serve scales from one up to this with the load."""
    tensor_parallel: PositiveInt = 1
    """GPUs for one replica. vLLM only."""
    vllm: dict[str, Any] = Field(default_factory=dict)
    """More of vLLM's engine arguments, such as `{gpu_memory_utilization: 0.8}`."""

    @property
    def shaping(self) -> dict[str, Any]:
        """The settings that change what a model answers, and not only how fast."""
        arguments = {name: value for name, value in self.vllm.items() if not _VLLM_CAPACITY.fullmatch(name)}
        return {"kind": self.kind, "dtype": self.dtype, "vllm": arguments}
