"""From a design to an agent: who plans, who writes, what refines, and the guard around them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from negotiation.agents.actor import Actor, Guidance, PlainActor, PolicyActor
from negotiation.agents.catalogue import AgentDesign
from negotiation.agents.coach import Coached
from negotiation.agents.guard import Guarded
from negotiation.agents.guidance import Adviser, Analysing, AskingExperts, Guide, Planning
from negotiation.agents.own import AgentContext, Checked, Remote
from negotiation.agents.reflexion import BestOf, Reflexion
from negotiation.agents.searching import Searching
from negotiation.config import Settings
from negotiation.dialogue import Dialogue
from negotiation.judges.choice import Chooser
from negotiation.judges.critics import Panel
from negotiation.protocols import Agent, Models, Move, Planner
from negotiation.tasks import Task


@dataclass(frozen=True)
class _Assembled:
    guide: Guide | None
    writer: Actor
    refined: Callable[[Actor], Agent]
    instructions: str

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        task = self.writer.task
        found = await self.guide.guide(dialogue, seed) if self.guide else Guidance()
        if self.instructions:
            own = task.fill(self.instructions, dialogue.scenario, task.agent)
            found = replace(found, note=f"({own})\n\n{found.note}".strip())
        move = await self.refined(replace(self.writer, guidance=found)).act(dialogue, seed)
        return replace(move, plan=found.plan, thoughts=found.thoughts)


def build_agent(
    design: AgentDesign,
    task: Task,
    settings: Settings,
    models: Models,
    planner: Planner | None = None,
    lessons: Sequence[str] = (),
) -> Agent:
    writer, rewrites = _writer(design, task, settings, models), settings.eval.guard_rewrites
    if design.factory:
        context = AgentContext(task.agent, task.counterpart, task.spec.strategies, writer)
        # A rewrite by another writer would be credited to the user's agent.
        return Guarded(Checked(design.factory(context)), writer, 0)
    guide = _guide(design, writer, settings, models, planner, lessons)
    agent = _Assembled(guide, writer, _refiner(design, task, settings, models), design.parts.instructions)
    # These would take the request for a rewrite for the other side's words.
    return Guarded(agent, writer, 0 if isinstance(writer, PlainActor | Remote) else rewrites)


def adviser_of(task: Task, settings: Settings, models: Models) -> Adviser:
    return Adviser(task, models["adviser"], settings.generation.max_tokens)


def _writer(design: AgentDesign, task: Task, settings: Settings, models: Models) -> Actor:
    model = models[design.writer]
    if design.tags:
        return PolicyActor(task, model, settings.generation, settings.votes)
    kind = Remote if design.parts.server else PlainActor if design.writer == "dialogpt" else Actor
    return kind(task, model, settings.generation)


def _guide(
    design: AgentDesign,
    writer: Actor,
    settings: Settings,
    models: Models,
    planner: Planner | None,
    lessons: Sequence[str],
) -> Guide | None:
    task = writer.task
    match design.parts.plan:
        case "none" | "prompt":
            return None
        case "analysis":
            return Analysing(writer)
        case "experts":
            return AskingExperts(adviser_of(task, settings, models))
        case "coach":
            return Coached(task, lessons)
        case "search":
            assert isinstance(writer, PolicyActor)
            return Searching(writer, settings, models)
        case plan:
            assert planner
            return Planning(task, planner, adviser_of(task, settings, models) if plan == "trip" else None)


def _refiner(design: AgentDesign, task: Task, settings: Settings, models: Models) -> Callable[[Actor], Agent]:
    if not design.critics:
        return lambda writer: writer
    critic, reflexion = Chooser(task, models["critic"], settings.votes), settings.reflexion
    moderator = models["moderator"] if "moderator" in design.roles else None
    panel = Panel(critic, moderator, design.critics, settings.generation.max_tokens)
    if design.parts.refine == "best-of-n":
        return lambda writer: BestOf(writer, panel, reflexion.drafts)
    return lambda writer: Reflexion(writer, panel, reflexion.rounds)
