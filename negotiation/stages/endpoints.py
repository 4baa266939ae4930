"""A stage's models: an endpoint for each role, and a check of the judge and the critics on known cases."""

import asyncio
from collections.abc import Coroutine, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, TypeVar

from negotiation.agents.judges.checks import CheckResult, check_critics, check_judge
from negotiation.agents.judges.choice import Chooser
from negotiation.agents.judges.critics import Panel
from negotiation.agents.judges.outcome import Judging
from negotiation.config import ModelSettings
from negotiation.config.settings import BudgetSettings
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Abilities
from negotiation.llm.client.chat import connect
from negotiation.llm.client.endpoint import HOSTED, Endpoint
from negotiation.llm.client.probe import AGENT_FIELDS, MODEL_FIELDS, probed
from negotiation.runtime.progress import say
from negotiation.stages.roles import Roles
from negotiation.stages.workspace import Workspace
from negotiation.tasks import Task

if TYPE_CHECKING:
    from negotiation.llm.engines.hosting import Hosting

Result = TypeVar("Result")


def finish(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run a short coroutine to its end, also from a notebook, whose own thread already has an event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def probe_servers(workspace: Workspace, roles: Roles) -> dict[str, Endpoint]:
    found: dict[tuple[str, tuple[str, ...]], Endpoint] = {}
    endpoints = {}
    for name, role in roles.by_name.items():
        if role.model.base_url:
            fields = AGENT_FIELDS if role.is_an_agent else MODEL_FIELDS
            if (key := (role.model.model_dump_json(), fields)) not in found:
                # An agent behind an address is code, which may have changed in any way.
                cache = None if role.is_an_agent else workspace.reply_cache
                found[key] = finish(probed(role.section, role.model, fields, cache))
            endpoints[name] = replace(found[key], section=role.section)
            _require_countable(endpoints[name], workspace.budget)
    return endpoints


def _require_countable(endpoint: Endpoint, budget: BudgetSettings) -> None:
    model = endpoint.settings
    if budget.money and None in (model.input_price, model.output_price):
        raise UserError(f"budget.money needs {endpoint.section}.input_price and output_price.")
    if (budget.tokens or budget.money) and not endpoint.dialect.reports_usage:
        raise UserError(
            f"The server of {endpoint.section} does not say how many tokens a call took, so "
            f"budget.{'tokens' if budget.tokens else 'money'} cannot be kept. Use budget.calls."
        )


def hosting_for(workspace: Workspace, roles: Roles) -> "Hosting":
    """Starts Ray, and plans an engine for each role that has no `base_url`."""
    from negotiation.llm.engines.hosting import Hosting

    workspace.start_ray()
    hosted = [(role.section, role.located(workspace.folder)) for role in roles.by_name.values()]
    weights = {model.name: model.name for _, model in hosted if not model.base_url}
    return Hosting.planned(
        weights, roles.engine, [model.name for section, model in hosted if section == "models.dialogpt"]
    )


def hosted_endpoint(section: str, model: ModelSettings, engine: Any) -> Endpoint:
    votes = model.estimator == "votes" or model.thinks or model.reasoning_tokens is not None
    abilities = Abilities("votes" if votes else "logprobs", model.steered, model.answer_tokens)
    return Endpoint(section, model, abilities, engine, dialect=HOSTED)


@contextmanager
def serving(workspace: Workspace, roles: Roles, by_config: bool = False) -> Iterator[dict[str, Endpoint]]:
    """An endpoint for each role. Models started here are stopped on the way out. `by_config` starts neither them nor
    a ledger, and leaves that to the Serve config whose application the endpoints go into."""
    endpoints = probe_servers(workspace, roles)
    if endpoints and workspace.writes:
        # What each server was found to take, since that shapes its answers.
        workspace.folder.record_servers(
            {
                each.section: each.dialect.as_json() | {"estimator": each.abilities.estimator}
                for each in endpoints.values()
            }
        )
    for name, endpoint in endpoints.items():
        for warning in _warnings(name, endpoint):
            workspace.warn_once(warning)
    hosted = {name: role.located(workspace.folder) for name, role in roles.by_name.items() if name not in endpoints}
    with ExitStack() as started:
        if hosted:
            hosting = hosting_for(workspace, roles)
            names = ", ".join(dict.fromkeys(PurePosixPath(model.name).name for model in hosted.values()))
            say(f"Starting {'vLLM' if hosting.vllm else 'the transformers engine'}: {names}")
            engines = (
                hosting.by_name(hosting.applications(None)) if by_config else started.enter_context(hosting.running())
            )
            endpoints |= {
                name: hosted_endpoint(roles[name].section, each, engines[each.name]) for name, each in hosted.items()
            }
        yield {name: replace(each, ledger=None if by_config else workspace.ledger) for name, each in endpoints.items()}


def _warnings(role: str, endpoint: Endpoint) -> Iterator[str]:
    model, chooses = endpoint.settings, role.rpartition("/")[2] in ("judge", "critic", "feedback", "reference")
    if chooses and model.estimator == "auto" and endpoint.abilities.estimator == "votes":
        yield f"{model.name} gives no log-probabilities, so its choices are estimated by votes."
    if endpoint.thoughts == "unknown":
        yield (
            f"{model.name} never finished an answer, so one that is cut off may be a thought and is not used. "
            f"If it thinks, set {endpoint.section}.reasoning_tokens."
        )
    if endpoint.repeats_itself:
        yield f"The server of {model.name} gave one text for four samples, so its votes say little. Make it sample."


def checked(
    task: Task, judging: Judging, endpoints: Mapping[str, Endpoint], role: str, critics: int = 0, examples: bool = True
) -> CheckResult | None:
    """Puts the task's known cases to the "judge", or to a panel of that many of the "critic". Warns if it fails."""
    task = replace(task, agent=task.spec.sides[0], prompts_read=None)

    async def ask() -> CheckResult | None:
        async with connect({role: endpoints[role]}) as models:
            if role == "judge":
                return await check_judge(judging.judge(task, models[role]))
            return await check_critics(Panel(Chooser(task, models[role], judging.votes), None, critics, 0, examples))

    try:
        result = finish(ask())
    except ItemStopped as stopped:
        raise UserError(f"models.{role} cannot answer the task's short test cases: {stopped.reason}.") from stopped
    if result and not result["passed"]:
        say(f"Warning: {failure_of(role, result, critics)} Set models.{role} to a stronger model.")
    return result


def check_judge_once(
    workspace: Workspace, stage: str, task: Task, judging: Judging, endpoints: Mapping[str, Endpoint]
) -> None:
    if "judge" in endpoints and "judge_check" not in workspace.folder.stages[stage]:
        workspace.folder.record(stage, judge_check=checked(task, judging, endpoints, "judge"))


def failure_of(role: str, result: CheckResult, critics: int = 0) -> str:
    who = "The judge" if role == "judge" else "A single critic" if critics == 1 else "The critics"
    return f"{who} got only {result['right']} of {result['cases']} known cases right."
