"""Which model each role is, and an endpoint for it: the user's server, or an engine that the product starts."""

import asyncio
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, TypeVar

from negotiation.client.endpoint import Endpoint
from negotiation.client.probe import probed
from negotiation.client.wire import SAMPLING, SCENARIO
from negotiation.config import ModelSettings
from negotiation.errors import UserError
from negotiation.protocols import Abilities
from negotiation.runtime.progress import say
from negotiation.runtime.weights import identity_of
from negotiation.stages.context import Run
from negotiation.stages.rounds import Round

if TYPE_CHECKING:
    from negotiation.serving.hosting import Hosting

Result = TypeVar("Result")

# These are the actor after some training, and have no settings of their own.
_TUNED_ACTORS = {"reference": "warmup", "joint": "joint"}


def finish(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run a short coroutine to its end, also from a notebook, whose own thread already has an event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def _is_an_agent(role: str) -> bool:
    return role.startswith("designs.")


def _section(role: str) -> str:
    return role if _is_an_agent(role) else "models.actor" if role in _TUNED_ACTORS else f"models.{role}"


def _as_named(run: Run, role: str) -> ModelSettings:
    servers = {design.writer: design.parts.server for design in run.designs.values() if design.parts.server}
    return servers.get(role) or run.settings.models.of(_section(role).removeprefix("models."))


def names_a_policy(run: Run) -> bool:
    return run.settings.models.names_a_policy


def is_tuned(run: Run) -> bool:
    return names_a_policy(run) or run.folder.has("policy")


def model_of(run: Run, role: str) -> ModelSettings:
    if role == "policy" and not is_tuned(run):
        return model_of(run, "reference")
    output = "policy" if role == "policy" and not names_a_policy(run) else _TUNED_ACTORS.get(role)
    return _made_here(run, role, output) if output and run.folder.has(output) else _as_named(run, role)


def starting_model(run: Run, round: Round) -> ModelSettings:
    """What a round mines with, and DPO starts from."""
    if round.previous:
        return _made_here(run, "reference", round.previous.output("policy"))
    return model_of(run, "reference")


def _made_here(run: Run, role: str, output: str) -> ModelSettings:
    hosted = {"name": str(run.folder.place(output)), "base_url": None, "api_key_env": None, "reasoning_tokens": None}
    return _as_named(run, role).model_copy(update=hosted)


def weights_of(model: ModelSettings) -> str:
    return model.name if model.base_url else identity_of(model.name)


def model_fingerprint(run: Run, roles: Iterable[str]) -> dict[str, Any]:
    """What affects the roles' answers. The weights that this run makes are a stage's inputs, not part of this."""
    fingerprint: dict[str, Any] = {}
    for role in roles:
        model, section = _as_named(run, role), _section(role)
        if role != "policy" or names_a_policy(run):
            fingerprint[f"{section}.name"] = weights_of(model)
        if role != "policy":
            fields = ("estimator", "answer_tokens", "reasoning_tokens")
            fingerprint |= {f"{section}.{name}": getattr(model, name) for name in fields}
    return fingerprint


def estimators_in_use(endpoints: Mapping[str, Endpoint], roles: Iterable[str]) -> dict[str, str]:
    """The part of a fingerprint that is known only once the servers have been asked."""
    return {f"the estimator of {endpoints[role].section}": endpoints[role].abilities.estimator for role in roles}


def steering_in_use(endpoints: Mapping[str, Endpoint], role: str) -> dict[str, bool]:
    """A steered model gets other prompts, and whether it is steered by default depends on where it is served."""
    return {f"{endpoints[role].section}.steer": endpoints[role].abilities.steerable}


def probe_servers(run: Run, roles: Iterable[str]) -> dict[str, Endpoint]:
    return _probed({role: model_of(run, role) for role in roles})


def _probed(models: Mapping[str, ModelSettings]) -> dict[str, Endpoint]:
    found: dict[tuple[ModelSettings, str], Endpoint] = {}
    endpoints = {}
    for role, model in models.items():
        if model.base_url:
            extension = SCENARIO if _is_an_agent(role) else SAMPLING
            if (model, extension) not in found:
                found[model, extension] = finish(probed(_section(role), model, extension))
            endpoints[role] = replace(found[model, extension], section=_section(role))
    return endpoints


def hosting_for(run: Run, models: Mapping[str, ModelSettings]) -> "Hosting":
    """For those that have no server. Ray must be running."""
    from negotiation.serving.hosting import Hosting

    weights = {model.name: model.name for model in models.values() if not model.base_url}
    return Hosting.planned(weights, run.settings.engine, [models[role].name for role in models if role == "dialogpt"])


def hosted_endpoints(models: Mapping[str, ModelSettings], engines: Mapping[str, Any]) -> dict[str, Endpoint]:
    endpoints = {}
    for role, model in models.items():
        if not model.base_url:
            estimator = "votes" if model.estimator == "votes" or model.reasoning_tokens is not None else "logprobs"
            abilities = Abilities(estimator, model.steer is not False, model.answer_tokens)  # type: ignore[arg-type]
            endpoints[role] = Endpoint(_section(role), model, abilities, engines[model.name])
    return endpoints


@contextmanager
def serving(run: Run, roles: Iterable[str], **instead: ModelSettings) -> Iterator[dict[str, Endpoint]]:
    """An endpoint for each role, with Ray running. Models started here are stopped on the way out."""
    models = {role: model_of(run, role) for role in roles} | instead
    endpoints = _probed(models)
    for role, endpoint in endpoints.items():
        model = endpoint.settings
        if run.settings.budget.money and None in (model.input_price, model.output_price):
            raise UserError(f"budget.money needs {endpoint.section}.input_price and output_price.")
        if (
            model.estimator == "auto"
            and endpoint.abilities.estimator == "votes"
            and role in ("judge", "critic", "feedback", "reference")
        ):
            run.warn_once(f"{model.name} gives no log-probabilities, so its choices are estimated by votes.")
        if endpoint.repeats_itself:
            run.warn_once(
                f"The server of {model.name} gave one text for four samples, so its votes say little. Make it sample."
            )
    run.start_ray()
    with ExitStack() as started:
        if hosted := dict.fromkeys(model.name for model in models.values() if not model.base_url):
            hosting, names = hosting_for(run, models), ", ".join(PurePosixPath(name).name for name in hosted)
            say(f"Starting {'vLLM' if hosting.vllm else 'the transformers engine'}: {names}")
            endpoints |= hosted_endpoints(models, started.enter_context(hosting.running()))
        yield {role: replace(endpoint, ledger=run.ledger) for role, endpoint in endpoints.items()}
