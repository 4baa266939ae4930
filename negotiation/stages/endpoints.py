"""An endpoint for each role: the user's server, or an engine that the product starts."""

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
from negotiation.stages.context import Run
from negotiation.stages.models import is_an_agent, model_of, section_of

if TYPE_CHECKING:
    from negotiation.serving.hosting import Hosting

Result = TypeVar("Result")


def finish(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run a short coroutine to its end, also from a notebook, whose own thread already has an event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def probe_servers(run: Run, roles: Iterable[str]) -> dict[str, Endpoint]:
    return _probed({role: model_of(run, role) for role in roles})


def _probed(models: Mapping[str, ModelSettings]) -> dict[str, Endpoint]:
    found: dict[tuple[ModelSettings, str], Endpoint] = {}
    endpoints = {}
    for role, model in models.items():
        if model.base_url:
            extension = SCENARIO if is_an_agent(role) else SAMPLING
            if (model, extension) not in found:
                found[model, extension] = finish(probed(section_of(role), model, extension))
            endpoints[role] = replace(found[model, extension], section=section_of(role))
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
            endpoints[role] = Endpoint(section_of(role), model, abilities, engines[model.name])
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
