"""Which model plays each role of a stage, and what of it can affect an answer."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from negotiation.config import EngineSettings, ModelSettings
from negotiation.core.spec import Fingerprint
from negotiation.llm.engines.weights import identity_of
from negotiation.runtime.store.folder import RunFolder


def weights_of(model: ModelSettings) -> str:
    return (model.name if model.base_url else identity_of(model.name)) + " with thinking" * bool(model.thinking)


@dataclass(frozen=True)
class Role:
    """The model that plays one role, with its settings in `section`, such as "models.judge". `output` is a folder of
    the run whose weights replace those `named`, with `thinking` as tuned. A `nameless` role never has others."""

    section: str
    named: ModelSettings
    output: str | None = None
    thinking: bool = False
    nameless: bool = False

    @property
    def is_an_agent(self) -> bool:
        return self.section.endswith(".server")

    @property
    def model(self) -> ModelSettings:
        if not self.output:
            return self.named
        hosted: dict[str, Any] = {"name": self.output, "base_url": None, "api_key_env": None, "reasoning_tokens": None}
        hosted |= {"thinking": self.thinking} | ({"extra_body": {}} if self.named.base_url else {})
        return self.named.model_copy(update=hosted)

    def located(self, folder: RunFolder) -> ModelSettings:
        return self.model.model_copy(update={"name": str(folder.place(self.output))} if self.output else {})

    @property
    def identity(self) -> str:
        model = self.named
        unthinking = " without thinking" * (model.reasoning_tokens is not None and not model.thinks)
        extras = f" with extra_body={json.dumps(model.extra_body, sort_keys=True)}" if model.extra_body else ""
        return weights_of(model) + unthinking + extras

    @property
    def fingerprint(self) -> Fingerprint:
        """The settings that can affect an answer. Weights that a run makes count as a stage's inputs instead."""
        own = self.named.model_dump(include={"estimator", "answer_tokens", "reasoning_tokens"})
        own = ({"extra_body": self.named.extra_body} if self.nameless else {"name": self.identity}) | own
        return {f"{self.section}.{name}": value for name, value in own.items()}


@dataclass(frozen=True)
class Roles:
    """A stage's roles by name. `tagging` writes under the policy prompt, and so gets other prompts if it is steered."""

    by_name: Mapping[str, Role] = field(default_factory=dict)
    engine: EngineSettings = field(default_factory=EngineSettings)
    tagging: str | None = None

    def __getitem__(self, name: str) -> Role:
        return self.by_name[name]

    def __or__(self, other: "Roles") -> Self:
        return replace(self, by_name={**self.by_name, **other.by_name})

    def only(self, names: Iterable[str]) -> Self:
        return replace(self, by_name={name: self[name] for name in names})

    @property
    def steering(self) -> Fingerprint:
        return {
            f"{role.section}.steer": role.model.steered for name, role in self.by_name.items() if name == self.tagging
        }

    @property
    def fingerprint(self) -> Fingerprint:
        found = {key: value for role in self.by_name.values() for key, value in role.fingerprint.items()}
        if not all(role.model.base_url for role in self.by_name.values()):
            found |= {f"engine.{name}": value for name, value in self.engine.shaping.items()}
        return found | self.steering
