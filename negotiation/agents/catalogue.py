"""The agents that `agents=[...]` can name."""

import difflib
from dataclasses import dataclass

from negotiation.agents.actor import Actor, PolicyActor
from negotiation.agents.guard import Guarded
from negotiation.agents.prodsp import Planned
from negotiation.agents.reflexion import Reflexion
from negotiation.config import Settings
from negotiation.errors import UserError
from negotiation.judges.choice import Chooser
from negotiation.judges.critics import Panel
from negotiation.protocols import Agent, Models, Planner
from negotiation.tasks import Task


@dataclass(frozen=True)
class AgentDesign:
    """`writer` is the role of the model that speaks: the stock "actor", the "reference" that DPO starts from (the
    actor after any warm-up), or the tuned "policy". `planner` is the folder of the run that holds its planner."""

    writer: str
    prompt: str
    critics: int
    planner: str | None = None

    @property
    def roles(self) -> tuple[str, ...]:
        return (self.writer, "critic", "moderator")[: 1 + min(self.critics, 2)]

    @property
    def prompts(self) -> tuple[str, ...]:
        reflexion = ("observer", "options", "critic", "suggestion", "moderator", "rewrite") if self.critics else ()
        return (self.prompt, "over_limit", *reflexion, *(("plan", "strategy_request") if self.planner else ()))

    def build(self, task: Task, settings: Settings, models: Models, planner: Planner | None = None) -> Agent:
        actor = Actor(task, models[self.writer], settings.generation)
        if self.prompt == "policy":
            actor = PolicyActor(task, models[self.writer], settings.generation, settings.votes)
        agent: Agent = actor
        if self.planner:
            assert planner and isinstance(actor, PolicyActor)
            agent = Planned(planner, actor)
        if self.critics:
            critic = Chooser(task, models["critic"], settings.votes)
            moderator = models["moderator"] if self.critics > 1 else None
            panel = Panel(critic, moderator, self.critics, settings.generation.max_tokens)
            agent = Reflexion(actor, panel, settings.reflexion.rounds)
        return Guarded(agent, actor, settings.eval.guard_rewrites)


def design_of(name: str, settings: Settings) -> AgentDesign:
    reflects = settings.reflexion.rounds > 0
    critics = settings.reflexion.critics if reflects else 0
    designs = {
        "standard": AgentDesign("actor", "standard", 0),
        "dmna": AgentDesign("policy", "policy", critics),
        "dmna-no-dpo": AgentDesign("reference", "policy", critics),
        "dmna-no-reflexion": AgentDesign("policy", "policy", 0),
        "dmna-one-critic": AgentDesign("policy", "policy", int(reflects)),
        "prodsp": AgentDesign("reference", "policy", 0, "planner"),
        "prodsp-no-ppo": AgentDesign("reference", "policy", 0, "planner-supervised"),
    }
    if name not in designs:
        nearest = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, designs, n=1))
        raise UserError(f"There is no agent {name!r}.{nearest} The agents are {', '.join(designs)}.")
    return designs[name]
