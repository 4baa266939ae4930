"""Which model each role is, and an endpoint for it: the user's server, or one that the product starts."""

import asyncio
import hashlib
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from negotiation.client.chat import Endpoint
from negotiation.client.probe import probed
from negotiation.config import ModelSettings
from negotiation.protocols import Abilities
from negotiation.runtime.progress import say
from negotiation.stages.context import Run

Result = TypeVar("Result")

_SAMPLES, _SAMPLE_BYTES = 64, 65536


def finish(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run a short coroutine to its end, also from a notebook, whose own thread already has an event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def settings_role(role: str) -> str:
    """The reference is the actor after any warm-up, and has no settings of its own."""
    return "actor" if role == "reference" else role


def names_a_policy(run: Run) -> bool:
    return run.settings.models.names_a_policy


def is_tuned(run: Run) -> bool:
    return names_a_policy(run) or run.folder.has("policy")


def model_of(run: Run, role: str) -> ModelSettings:
    settings = run.settings.models.of(settings_role(role))
    if role == "policy" and not is_tuned(run):
        return model_of(run, "reference")
    folder = {"reference": "warmup", "policy": None if names_a_policy(run) else "policy"}.get(role)
    if folder and run.folder.has(folder):
        return settings.model_copy(
            update={"name": str(run.folder.path / folder), "base_url": None, "api_key_env": None}
        )
    return settings


def weights_of(model: ModelSettings) -> str:
    """A model's name or, for a local folder, a digest of its weights, so that the folder may move but not change."""
    folder = Path(model.name).expanduser()
    if model.base_url or not folder.is_dir():
        return model.name
    sampled = hashlib.sha256()
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob("*.bin")]):
        # Samples from all through each file: reading 16 GB at every start would take a minute.
        with path.open("rb") as file:
            for place in range(_SAMPLES):
                file.seek(place * path.stat().st_size // _SAMPLES)
                sampled.update(file.read(_SAMPLE_BYTES))
    return f"weights with digest {sampled.hexdigest()[:16]}"


def model_fingerprint(run: Run, roles: Iterable[str]) -> dict[str, Any]:
    """What affects the roles' answers. The weights that this run makes are a stage's inputs, not part of this."""
    fingerprint: dict[str, Any] = {}
    for role in roles:
        model, prefix = model_of(run, role), f"models.{settings_role(role)}"
        if role != "policy" or names_a_policy(run):
            fingerprint[f"{prefix}.name"] = weights_of(run.settings.models.of(settings_role(role)))
        if role != "policy":
            fingerprint |= {f"{prefix}.{name}": getattr(model, name) for name in ("estimator", "answer_tokens")}
    return fingerprint


def estimators_in_use(endpoints: Mapping[str, Endpoint], roles: Iterable[str]) -> dict[str, str]:
    """The part of a fingerprint that is known only once the servers have been asked."""
    return {f"the estimator of models.{endpoints[role].role}": endpoints[role].abilities.estimator for role in roles}


def steering_in_use(endpoints: Mapping[str, Endpoint], role: str) -> dict[str, bool]:
    """A steered model gets other prompts, and whether it is steered by default depends on where it is served."""
    return {f"models.{endpoints[role].role}.steer": endpoints[role].abilities.steerable}


def probe_servers(run: Run, roles: Iterable[str]) -> dict[str, Endpoint]:
    remote = {role: model for role in roles if (model := model_of(run, role)).base_url}
    by_settings: dict[ModelSettings, Endpoint] = {}
    for role, model in remote.items():
        if model not in by_settings:
            by_settings[model] = finish(probed(settings_role(role), model))
    return {
        role: Endpoint(settings_role(role), model, by_settings[model].abilities, api_key=by_settings[model].api_key)
        for role, model in remote.items()
    }


@contextmanager
def serving(run: Run, roles: Iterable[str]) -> Iterator[dict[str, Endpoint]]:
    """An endpoint for each role, with Ray running. Models started here are stopped on the way out."""
    models = {role: model_of(run, role) for role in roles}
    endpoints = probe_servers(run, models)
    if any(each.settings.estimator == "auto" and each.abilities.estimator == "votes" for each in endpoints.values()):
        say("Warning: a server gives no log-probabilities, so choices by its model are estimated by votes.")
    run.start_ray()
    embedded = {role: model for role, model in models.items() if role not in endpoints}
    with ExitStack() as started:
        if embedded:
            from negotiation.serving.endpoint import local_endpoint

            weights = {model.name: model.name for model in embedded.values()}
            say(f"Starting the model endpoint: {', '.join(Path(name).name for name in weights)}")
            base_url = started.enter_context(local_endpoint(weights, run.settings.engine))
        for role, model in embedded.items():
            steerable = model.steer is not False
            abilities = Abilities("votes" if model.estimator == "votes" else "logprobs", steerable, model.answer_tokens)
            served = model.model_copy(update={"base_url": base_url})
            endpoints[role] = Endpoint(settings_role(role), served, abilities, embedded=True)
        yield endpoints
