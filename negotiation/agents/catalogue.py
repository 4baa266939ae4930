"""The agents that `agents=[...]` can name, and what each needs."""

import difflib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from negotiation.agents.own import Factory, load_factory
from negotiation.config import Settings
from negotiation.config.design import DesignSettings
from negotiation.documents import read_yaml, validated
from negotiation.errors import UserError

_WRITER_ROLES = {"base": "actor", "warmed": "reference", "tuned": "policy", "joint": "joint", "dialogpt": "dialogpt"}
_PLANNER_FOLDERS = {"prodsp": "planner", "prodsp-no-ppo": "planner-supervised", "ppdpp": "ppdpp", "trip": "trip"}
_ADVISED = ("observer", "adviser", "advised")
_PLAN_PROMPTS = {
    "analysis": ("analysis", "analysed", "strategy_request"),
    "experts": (*_ADVISED, "experts"),
    "coach": (*_ADVISED, "coach"),
    "search": ("prior", "options", "strategy_request", "counterpart", "observer", "yes_or_no", "deal", "price"),
    "trip": (*_ADVISED, "mind", "strategy_request"),
}


@dataclass(frozen=True)
class AgentDesign:
    """`critics` is 0 where nothing refines. `simulates` says that its search needs models for the other side."""

    name: str
    parts: DesignSettings
    critics: int
    simulates: bool
    factory: Factory | None = None

    @property
    def writer(self) -> str:
        """The role of the model that speaks. The "reference" is the actor after any warm-up."""
        return f"designs.{self.name}.server" if self.parts.server else _WRITER_ROLES[self.parts.writer]

    @property
    def planner(self) -> str | None:
        """The folder of the run that holds its planner."""
        return _PLANNER_FOLDERS.get(self.parts.plan)

    @property
    def tags(self) -> bool:
        """Whether it writes under the policy prompt. A model that was tuned under that prompt always does."""
        return self.parts.plan not in ("none", "experts", "coach") or self.writer in ("policy", "reference", "joint")

    @property
    def roles(self) -> tuple[str, ...]:
        needs = {
            self.writer: True,
            "critic": self.critics > 0,
            "moderator": self.critics > 1 and self.parts.refine == "reflexion",
            "adviser": self.parts.plan in ("experts", "coach", "trip"),
            "counterpart": self.simulates,
            "judge": self.simulates,
        }
        return tuple(role for role, needed in needs.items() if needed)

    @property
    def prompts(self) -> tuple[str, ...]:
        planning = _PLAN_PROMPTS.get(self.parts.plan, ("plan", "strategy_request") if self.planner else ())
        refining = ("observer", "yes_or_no", "critic", "suggestion", "moderator", "rewrite") if self.critics else ()
        return ("policy" if self.tags else "standard", "over_limit", *planning, *refining)


@cache
def built_in_designs() -> dict[str, DesignSettings]:
    written = read_yaml(Path(__file__).with_name("built-in.yaml"))
    return {name: DesignSettings(**parts) for name, parts in written.items()}


def design_of(name: str, settings: Settings) -> AgentDesign:
    parts, reflexion = parts_of(name, settings), settings.reflexion
    refines = parts.refine == "best-of-n" or (parts.refine == "reflexion" and reflexion.rounds > 0)
    critics = (reflexion.critics if parts.critics is None else parts.critics) * refines
    simulates = parts.plan == "search" and settings.counterpart == "llm"
    return AgentDesign(name, parts, critics, simulates, load_factory(parts.factory) if parts.factory else None)


def parts_of(name: str, settings: Settings) -> DesignSettings:
    if taken := sorted(built_in_designs().keys() & settings.designs.keys()):
        raise UserError(f"designs.{taken[0]}: a built-in agent has that name. Choose another.")
    designs = built_in_designs() | settings.designs
    if name in designs:
        return designs[name]
    if "://" in name:
        url, _, model = name.partition("#")
        return validated(DesignSettings, {"server": {"base_url": url, "name": model or "default"}}, "agents")
    if ":" in name:
        return validated(DesignSettings, {"factory": name}, f"agents={name}")
    nearest = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, designs, n=1))
    raise UserError(f"There is no agent {name!r}.{nearest} The agents are {', '.join(designs)}.")
