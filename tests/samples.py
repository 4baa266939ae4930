"""Invented scenarios, and short ways to write dialogues about them."""

from itertools import cycle

from negotiation.agents.catalogue import design_of
from negotiation.dialogue import Message, Scenario
from negotiation.protocols import Move, Reply
from negotiation.stages.cast import Cast
from negotiation.stages.episode_job import EpisodeJob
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

    async def reply(self, dialogue, seed):
        return Reply(self._next(dialogue))


def episode_job(task, settings, *agents):
    return EpisodeJob(Cast(task, settings, {name: design_of(name, settings) for name in agents}))
