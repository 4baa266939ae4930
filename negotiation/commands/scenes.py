"""From the operator's settings to the scenarios that a server has."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from negotiation.config import DataSettings, Settings
from negotiation.core.dialogue import Scenario
from negotiation.core.errors import UserError
from negotiation.runtime.progress import say
from negotiation.serving.scene import SAMPLE, Chosen, Scene
from negotiation.stages.data import load_split, stable_order, vocabulary_of
from negotiation.tasks import Task
from negotiation.tasks.corpora import read_corpus
from negotiation.tasks.drawing import SameDirections

_FAULTS_SHOWN = 3


def scene_of(task: Task, settings: Settings, data: DataSettings) -> Scene:
    """`data` is what this command was given. The corpus that a run was trained on holds no cases to serve."""
    named, given = data.test or data.valid or data.train, settings.serve.scenario
    own = task.folder / task.spec.scenarios if task.spec.scenarios and not task.is_built_in else None
    sample = sample_of(task.by_acts(), settings.seed) if task.is_built_in else None
    scene = Scene(task, usual=[sample] if sample else [])
    task = scene.task
    cases = _cases(scene, Path(named).expanduser(), data) if named else _cases(scene, own) if own else {}
    if named and not any(cases.values()):
        raise UserError(f"{named} has no case that can be served.")
    first, sample = next(filter(None, cases.values()), None), cases.pop(SAMPLE, None) or sample
    # A real row is a sample only where the operator says so.
    sample = sample or (first if given == SAMPLE else None)
    chosen = Chosen(sample, "sample", secret=not task.is_built_in) if sample else None
    scene = Scene(task, None, chosen, cases, _usual(task, [*filter(None, [sample, *cases.values()])]))
    try:
        if isinstance(given, str):
            return replace(scene, default=scene.choose(case=given))
        if given:
            return replace(scene, default=Chosen(scene.whole(given), "operator", secret=True))
    except UserError as error:
        raise UserError(f"serve.scenario: {error}") from error
    if scene.own_words and not scene.lacking({}):
        return replace(scene, default=Chosen(scene.whole({}), "caller"))
    return replace(scene, default=None if cases else scene.sample)


def _usual(task: Task, scenarios: Sequence[Scenario]) -> list[Scenario]:
    """Enough of them to show which way the agent pulls on each issue. One with a firm requirement shows none there."""
    shown: dict[object, Scenario] = {}
    for each in scenarios if task.has_a_deal else ():
        shown.setdefault(frozenset(task.deal.position(each, task.seated(each).agent).directions), each)
    return list(shown.values())


def sample_of(task: Task, seed: int) -> Scenario:
    """An invented scenario, with a limit for each side."""
    scenario = stable_order(load_split(task, DataSettings(), "test").scenarios, seed)[0]
    task = task.seated(scenario)
    return task.played_by(task.counterpart).completed(task.completed(scenario, seed), seed)


def _cases(scene: Scene, file: Path, data: DataSettings | None = None) -> dict[str, Scenario | None]:
    task, cases, faults = scene.task, dict[str, Scenario | None](), []
    directions = SameDirections(task.deal) if task.has_a_deal else None
    for record in read_corpus(file, vocabulary_of(task, data or DataSettings())).records:
        if (scenario := record.scenario) is None:
            continue
        try:
            scene.require_own_facts(scenario.facts, f"Scenario {scenario.id}")
            scenario = scene.checked(scenario)
            if directions:
                directions.require(task.seated(scenario).agent, task.seated(scenario).completed(scenario, seed=0))
            cases[scenario.id] = scenario
        except UserError as error:
            cases[scenario.id] = None
            faults.append(f"{file}{f', line {record.line}' * bool(record.line)}: {error}")
    if faults:
        say(f"Warning: {len(faults)} of {len(cases)} cases cannot be served.")
        say("\n".join(faults[:_FAULTS_SHOWN]))
    return cases
