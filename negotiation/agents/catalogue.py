"""The agents that `agents=[...]` can name, and what each needs."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from negotiation.agents.custom import Factory, load_factory
from negotiation.config import SearchSettings, Settings
from negotiation.config.design import DesignSettings
from negotiation.config.documents import read_yaml, validated
from negotiation.core.errors import UserError
from negotiation.core.spec import Fingerprint, Spec, keyed, unkeyed

_WRITER_ROLES = {"base": "actor", "dialogpt": "dialogpt"}
_ADVISED = ("observer", "adviser", "advised")
_PLAN_PROMPTS = {
    "none": (),
    "prompt": (),
    "analysis": ("analysis", "analysed", "strategy_request"),
    "experts": (*_ADVISED, "experts"),
    "coach": (*_ADVISED, "coach"),
    "search": ("prior", "options", "strategy_request", "counterpart", "observer", "yes_or_no", "deal", "price"),
}
_ONLY_FOR_MINING = ("states", "roots", "expand_root", "replies", "rechecks", "margin", "max_rejected")


@dataclass(frozen=True)
class Trained:
    """What a method makes, in a `folder` of the run: a writer, which has a model's `role`, or a planner."""

    folder: str
    stages: Sequence[str]
    """Those that it rests on, its own last."""
    role: str | None = None
    stand_in: str | None = None
    """The role that speaks for it in a run without it."""
    advised: bool = False
    """The planner also reads an adviser's inference."""


@dataclass(frozen=True, kw_only=True)
class AgentDesign(Spec):
    """`critics` is 0 where nothing refines. `imagined` are the roles that its search needs for the other side."""

    name: str = unkeyed()
    parts: DesignSettings = unkeyed()
    trained_writer: Trained | None = unkeyed()
    planner: Trained | None = unkeyed()
    factory: Factory | None = unkeyed()
    imagined: Sequence[str] = unkeyed()
    critics: int = keyed("reflexion.critics")
    guard_rewrites: int = keyed("eval.guard_rewrites")
    rounds: int | None = keyed("reflexion.rounds", default=True)
    drafts: int | None = keyed("reflexion.best_of", default=True)
    search: SearchSettings | None = keyed(but=_ONLY_FOR_MINING, default=True)
    chains: int | None = keyed("eval.chains", default=True)

    def also_rests_on(self) -> Fingerprint:
        # Its server is among a stage's models.
        parts = self.parts.model_dump(exclude={"server", "critics"})
        return {f"designs.{self.name}.{name}": part for name, part in parts.items()}

    @property
    def writer(self) -> str:
        """The role of the model that speaks."""
        if self.trained_writer and self.trained_writer.role:
            return self.trained_writer.role
        return f"designs.{self.name}.server" if self.parts.server else _WRITER_ROLES[self.parts.writer]

    @property
    def tags(self) -> bool:
        """Whether it writes under the policy prompt. A model that was tuned under that prompt always does."""
        return self.parts.plan not in ("none", "experts", "coach") or bool(self.trained_writer)

    @property
    def roles(self) -> tuple[str, ...]:
        needs = {
            self.writer: True,
            "critic": self.critics > 0,
            "moderator": self.critics > 1 and self.parts.refine == "reflexion",
            "adviser": "adviser" in self.prompts,
        }
        return (*(role for role, needed in needs.items() if needed), *self.imagined)

    @property
    def prompts(self) -> tuple[str, ...]:
        planning = _PLAN_PROMPTS.get(self.parts.plan, ("plan", "strategy_request"))
        if self.planner and self.planner.advised:
            planning = (*_ADVISED, "mind", "strategy_request")
        refining = ("observer", "yes_or_no", "critic", "suggestion", "moderator", "rewrite") if self.critics else ()
        return ("policy" if self.tags else "standard", "over_limit", *planning, *refining)


@cache
def built_in_designs() -> dict[str, DesignSettings]:
    written = read_yaml(Path(__file__).with_name("built-in.yaml"))
    return {name: DesignSettings(**parts) for name, parts in written.items()}


def design_of(name: str, settings: Settings, trained: Mapping[str, Trained], imagined: Sequence[str]) -> AgentDesign:
    """`trained` is what the methods make, by the names that a design gives them."""
    parts, reflexion = parts_of(name, settings), settings.reflexion
    writers = {name: each for name, each in trained.items() if each.role}
    planners = {name: each for name, each in trained.items() if not each.role}
    for part, known in (("plan", [*_PLAN_PROMPTS, *planners]), ("writer", [*_WRITER_ROLES, *writers])):
        if getattr(parts, part) not in known:
            raise UserError(f"designs.{name}.{part} must be one of {', '.join(known)}.")
    refines = parts.refine == "best-of-n" or (parts.refine == "reflexion" and reflexion.rounds > 0)
    critics = (reflexion.critics if parts.critics is None else parts.critics) * refines
    return AgentDesign(
        name=name,
        parts=parts,
        trained_writer=writers.get(parts.writer),
        planner=planners.get(parts.plan),
        factory=load_factory(parts.factory) if parts.factory else None,
        imagined=imagined if parts.plan == "search" else (),
        critics=critics,
        guard_rewrites=settings.eval.guard_rewrites,
        rounds=reflexion.rounds if critics and parts.refine == "reflexion" else None,
        drafts=reflexion.drafts if critics and parts.refine == "best-of-n" else None,
        search=settings.search if parts.plan == "search" else None,
        chains=settings.eval.chains if parts.plan == "coach" else None,
    )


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
