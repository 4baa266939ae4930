"""A stage's models: which plays each role, their endpoints, and checks of the judge and critics on known cases."""

import asyncio
import json
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, Self, TypeVar

from negotiation.agents.judges.checks import CheckResult, check_critics, check_judge
from negotiation.agents.judges.choice import Chooser
from negotiation.agents.judges.critics import Panel
from negotiation.agents.judges.outcome import Judging
from negotiation.config import EngineSettings, ModelSettings
from negotiation.config.settings import BudgetSettings
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Abilities
from negotiation.core.spec import Fingerprint
from negotiation.llm.client.chat import connect
from negotiation.llm.client.endpoint import HOSTED, Endpoint
from negotiation.llm.client.probe import AGENT_FIELDS, MODEL_FIELDS, probed
from negotiation.llm.engines.weights import identity_of
from negotiation.runtime.progress import say
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.workspace import Workspace
from negotiation.tasks import Task

if TYPE_CHECKING:
    from negotiation.llm.engines.hosting import Hosting

Result = TypeVar("Result")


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


def finish(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run a short coroutine to its end, also from a notebook, whose own thread already has an event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def probe_servers(workspace: Workspace, roles: Roles) -> dict[str, Endpoint]:
    """Asks the server of each role that has a `base_url` what it can do, and returns their endpoints."""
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
