"""Invented scenarios, and short ways to write dialogues about them."""

import json
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from negotiation import load_settings
from negotiation.agents.acts.seat import TableReferee
from negotiation.agents.builder import build_agent
from negotiation.agents.play import play
from negotiation.agents.protocols import CounterpartsWord
from negotiation.commands.resolve import resolve_for_training
from negotiation.core.dialogue import Act, Message, Scenario
from negotiation.core.protocols import Move
from negotiation.evaluation.stage.stage import Evaluation
from negotiation.methods import METHODS
from negotiation.runtime.store.folder import RunFolder
from negotiation.tasks import load_task

BUYER = load_task("bargain")
SELLER = load_task("bargain", side="seller")
DONATION = load_task("donation")
SUPPORT = load_task("support")

CHARITY = Scenario("coats", "coats", {"charity": "Warm Coats Fund", "cause": "It gives coats to children."})
WORRY = Scenario("exam", "exam", {"situation": "I failed my exam."})


def bike(**facts):
    return Scenario("bike", "bike", {"item": "road bike", "list_price": 200.0, "buyer_target": 140.0} | facts)


def said(task, scenario, *texts):
    """The opening, then the texts: the side that did not speak last goes first."""
    opening = task.opening(scenario)
    first = task.counterpart if opening.messages and opening.messages[-1].speaker == task.agent else task.agent
    speakers = cycle(sorted(task.spec.roles, key=lambda role: role != first))
    return opening.then(*map(Message, speakers, texts))


class Reciting:
    """An agent or counterpart that says its lines in turn, and the last one from then on."""

    def __init__(self, *lines):
        self.lines, self.seen = list(lines), []

    def _next(self, dialogue):
        self.seen.append(dialogue)
        return self.lines.pop(0) if len(self.lines) > 1 else self.lines[0]

    async def act(self, dialogue, seed):
        line = self._next(dialogue)
        return line if isinstance(line, Move) else Move(line)


def setup_of(task, *overrides, settings=None, agents=()):
    settings = settings or load_settings(None, overrides)
    own = {"agents": agents or settings.agents, "acts": "binding" if task.binding else "text"}
    return replace(resolve_for_training(settings.model_copy(update=own)), task=task)


def agent_of(name, task, settings, models, planner=None):
    """It gets only the roles and the prompts that its design declares."""
    setup = setup_of(task, settings=settings)
    design = setup.design(name)
    own = {role: models(role) for role in design.roles}
    return build_agent(design, setup.arena, own, planner), own


def episode_job(task, settings, *agents):
    job = Evaluation.of(setup_of(task, settings=settings, agents=agents)).job(RunFolder(settings.out))

    async def played(case, models):
        episode, _ = await job(case, models)
        return episode

    return played


def search_job(task, settings):
    return METHODS["tuned"].stages(setup_of(task, settings=settings))[0].job


def at_the_table(task, scenario, agent, counterpart, seed=0):
    referee = TableReferee(task) if task.binding else CounterpartsWord(task)
    return play(task, task.opening(scenario), agent, counterpart, referee, seed)


def breaks_limit(task, dialogue, message):
    return task.outcome.line_in_place_of(message, dialogue) is not None


CODED = ("generalist", "script", "random", "fixed-1", "fixed-10", "fixed-30")
BOUND_BUYER, BOUND_SELLER = (load_task("bargain", side, binding=True) for side in ("buyer", "seller"))
PARTS = load_task(str(Path(__file__).parent / "tasks/parts/task.yaml"))
CAMPSITE = load_task(str(Path(__file__).parents[1] / "examples/campsite/task.yaml"), binding=True)


def order(**facts):
    usual = {"part": "bolts", "list_price": 0.096, "price_target": 0.071, "price_limit": 0.086, "days_limit": 14.0}
    return Scenario("bolts", "bolts", usual | facts)


def offer(price=None, **terms):
    return Act("offer", terms if price is None else {"price": price, **terms})


def acted(task, scenario, *acts):
    """The opening, then these acts, each in its sentence. The last is the counterpart's."""
    speakers = list(islice(cycle((task.counterpart, task.agent)), len(acts)))[::-1]
    said = (
        Message(who, task.deal.sentence(act, None, scenario), act=act) for who, act in zip(speakers, acts, strict=True)
    )
    return task.opening(scenario).then(*said)


def invented_corpus(task_name, folder, count=10):
    """Dialogues of three exchanges, in which each message has a strategy."""
    task, rows = load_task(task_name), []
    facts = {
        "item": "lamp",
        "list_price": 100,
        "buyer_target": 70,
        "charity": "Warm Coats",
        "situation": "I lost my keys.",
    }
    for number in range(count):
        said = [
            {"speaker": role, "text": f"Remark {number}{turn}x.", "strategy": task.strategies[(number + turn) % 3]}
            for turn in range(3)
            for role in (task.agent, task.counterpart)
        ]
        own = {name: each for name, each in facts.items() if name in task.spec.facts}
        rows.append({"listing": str(number), **own, "messages": said})
    (path := folder / f"{task_name}.json").write_text(json.dumps(rows))
    return path
