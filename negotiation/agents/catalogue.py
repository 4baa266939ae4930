"""The agents that `agents=[...]` can name, and what each needs."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from negotiation.agents.acts.deciders import DECIDING_PROMPTS
from negotiation.agents.acts.reader import needs_a_model
from negotiation.agents.acts.writer import WORDING_PROMPTS
from negotiation.agents.judges.critics import CRITICS_VERSION
from negotiation.agents.own_parts import OwnSelection
from negotiation.agents.plugins import Plugin, is_a_plugin, load_plugin, load_plugins
from negotiation.config import SearchSettings, Settings
from negotiation.config.design import DesignSettings
from negotiation.config.documents import read_yaml, validated
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest
from negotiation.core.spec import Fingerprint, Spec, keyed, unkeyed
from negotiation.tasks import Task

_WRITER_ROLES = {"base": "actor", "dialogpt": "dialogpt"}
_ADVISED = ("observer", "adviser", "advised")
_PLAN_PROMPTS = {
    "none": (),
    "prompt": (),
    "always-ask": (),
    "analysis": ("analysis", "analysed", "strategy_request"),
    "experts": (*_ADVISED, "experts"),
    "coach": (*_ADVISED, "coach"),
    "search": ("prior", "options", "strategy_request", "counterpart", "observer", "yes_or_no", "deal", "price"),
}
FIXED_SHARES = {f"fixed-{percent}": percent / 100 for percent in (1, 10, 30)}
_CODED = ("script", "random", *FIXED_SHARES)
_ONLY_FOR_MINING = ("states", "roots", "expand_root", "wave", "rechecks", "margin", "max_rejected", "rollouts")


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
    prose: bool = False
    """It is tuned to write whole messages, and not to pick moves."""
    speaks: bool = False
    """The planner writes the message too."""
    infers: bool = field(default=False, compare=False)
    """It asks a chat model for commonsense."""
    load: Callable[[Path], Any] | None = field(default=None, compare=False, repr=False)
    """Loads the planner from its folder."""


@dataclass(frozen=True, kw_only=True)
class AgentDesign(Spec):
    """`critics` is 0 where nothing refines. `imagined` are the roles that its search needs for the other side.

    Under `binding` acts its `writer` only decides, in `prose` or from the menu, and the role `worder` puts the act
    into words.
    """

    name: str = unkeyed()
    parts: DesignSettings = unkeyed()
    trained_writer: Trained | None = unkeyed()
    planner: Trained | None = unkeyed()
    plugins: Mapping[str, Plugin] = unkeyed()
    """By part."""
    imagined: Sequence[str] = unkeyed()
    critics: int = keyed("reflexion.critics")
    guard_rewrites: int | None = keyed("eval.guard_rewrites", default=True)
    examples: bool | None = keyed("reflexion.examples", default=True)
    rounds: int | None = keyed("reflexion.rounds", default=True)
    drafts: int | None = keyed("reflexion.best_of", default=True)
    search: SearchSettings | None = keyed(but=_ONLY_FOR_MINING, default=True)
    chains: int | None = keyed("eval.chains", default=True)
    binding: bool = unkeyed()
    prose: bool = unkeyed()
    worder: str | None = unkeyed()
    has_a_reader: bool = unkeyed()
    lines: str | None = keyed("the lines that it says", default=True)
    """Without a deal: a digest of the task's lines, where it says those and no model writes."""

    def also_rests_on(self) -> Fingerprint:
        # Its server and its model are among a stage's models, and its arguments are part of its `code`.
        apart = {"server", "model", "search", "arguments", "critics"}
        parts = self.parts.model_dump(exclude={*apart, *["decider"] * (not self.binding)})
        own = (
            {"wording": "model" if self.worder else "template", "decides in prose": self.prose} if self.binding else {}
        )
        # A single critic has always had every aspect.
        panel = {"the version of the critics": CRITICS_VERSION} if self.critics > 1 else {}
        return {f"designs.{self.name}.{name}": part for name, part in parts.items()} | own | panel

    @property
    def factory(self) -> Plugin | None:
        return self.plugins.get("factory")

    @property
    def selection(self) -> OwnSelection | None:
        return OwnSelection(self.plugins["selection"]) if "selection" in self.plugins else None

    @property
    def code(self) -> str | None:
        """The versions of the user's own."""
        return ", ".join(filter(None, (each.version for each in self.plugins.values()))) or None

    @property
    def refines(self) -> bool:
        return bool(self.critics) or "refine" in self.plugins

    @property
    def speaks(self) -> bool:
        return bool(self.planner and self.planner.speaks)

    @property
    def _calls_its_writer(self) -> bool:
        if self.speaks or (self.lines and (self.planner or self.parts.plan == "always-ask")):
            return False
        return self.prose or not (self.is_coded or self.planner)

    @property
    def is_coded(self) -> bool:
        """No model decides for it."""
        return self.parts.plan in _CODED or "decider" in self.plugins

    @property
    def is_a_policy(self) -> bool:
        """It decides under the prompt that DPO teaches, as does that policy's control."""
        return self.parts.writer == "tuned" or (self.parts.writer == "warmed" and not self.search)

    @property
    def has_own_words(self) -> bool:
        return (
            not (self.binding or self.lines)
            or self.speaks
            or bool(self.worder or self.parts.server or self.plugins.keys() & {"factory", "writer"})
            or self.writer == "dialogpt"
        )

    @property
    def writer(self) -> str:
        """The role of the model that speaks."""
        # Under binding acts, a trained model goes on deciding, and the design's own has only the words.
        if self.parts.model and not (self.binding and self.trained_writer):
            return f"designs.{self.name}.model"
        if self.trained_writer and self.trained_writer.role:
            return self.trained_writer.role
        return f"designs.{self.name}.server" if self.parts.server else _WRITER_ROLES.get(self.parts.writer, "actor")

    @property
    def tags(self) -> bool:
        """Whether it writes under the policy prompt. A model that was tuned under that prompt always does."""
        return self.parts.plan not in ("none", "experts", "coach") or bool(self.trained_writer)

    @property
    def roles(self) -> tuple[str, ...]:
        needs = {
            self.writer: self._calls_its_writer,
            "commonsense": self.planner and self.planner.infers,
            "critic": self.critics > 0,
            "moderator": self.critics > 1 and self.parts.refine == "reflexion",
            "adviser": "adviser" in self.prompts,
            "reader": self.has_a_reader,
        }
        roles = [role for role, needed in needs.items() if needed]
        return tuple(dict.fromkeys([*roles, *filter(None, [self.worder]), *self.imagined]))

    @property
    def prompts(self) -> tuple[str, ...]:
        planning = _PLAN_PROMPTS.get(self.parts.plan, ("plan", "strategy_request"))
        if self.planner and self.planner.advised:
            planning = (*_ADVISED, "mind", "strategy_request")
        planning += ("commonsense",) * bool(self.planner and self.planner.infers)
        refining = ("observer", "yes_or_no", "critic", "suggestion", "moderator", "rewrite") if self.critics else ()
        in_prose = ("policy" if self.tags else "standard", *planning, *refining)
        if not self.binding:
            return ("over_limit", *in_prose)
        if self.is_coded:
            return (*WORDING_PROMPTS, *refining) if self.worder or "writer" in self.plugins else ()
        return (*DECIDING_PROMPTS, "moves", "advice", "name_terms", *WORDING_PROMPTS, *in_prose)


@cache
def built_in_designs() -> dict[str, DesignSettings]:
    written = read_yaml(Path(__file__).with_name("built-in.yaml"))
    return {name: DesignSettings(**parts) for name, parts in written.items()}


def design_of(name: str, settings: Settings, trained: Mapping[str, Trained], imagined: Sequence[str]) -> AgentDesign:
    """`trained` is what the methods make, by the names that a design gives them."""
    parts, reflexion = parts_of(name, settings), settings.reflexion
    writers = {name: each for name, each in trained.items() if each.role}
    planners = {name: each for name, each in trained.items() if not each.role}
    for part, known in (("plan", [*_PLAN_PROMPTS, *_CODED, *planners]), ("writer", [*_WRITER_ROLES, *writers])):
        if getattr(parts, part) not in known and not (part == "writer" and is_a_plugin(parts.writer)):
            raise UserError(f"designs.{name}.{part} must be one of {', '.join(known)}.")
    if parts.plan in planners and planners[parts.plan].speaks and parts != DesignSettings(plan=parts.plan):
        raise UserError(f"designs.{name}: plan={parts.plan} writes its own messages, and takes no other part.")
    refines = parts.refine == "best-of-n" or (parts.refine == "reflexion" and reflexion.rounds > 0)
    critics = (reflexion.critics if parts.critics is None else parts.critics) * refines
    named = {part: getattr(parts, part) for part in ("factory", "decider", "writer", "refine")}
    own = {f"designs.{name}.{part}": each for part, each in named.items() if is_a_plugin(each)}
    plugins = {
        key.rpartition(".")[2]: each for key, each in load_plugins(own, parts.arguments, f"designs.{name}").items()
    }
    search = _search_of(parts, settings) if parts.plan == "search" else None
    if search and (rule := load_plugin("search", "selection", search.selection, search.arguments)):
        plugins["selection"] = rule
    return AgentDesign(
        name=name,
        parts=parts,
        trained_writer=writers.get(parts.writer),
        planner=planners.get(parts.plan),
        plugins=plugins,
        imagined=imagined if parts.plan == "search" else (),
        critics=critics,
        guard_rewrites=settings.eval.guard_rewrites,
        examples=reflexion.examples if critics else None,
        rounds=reflexion.rounds if critics and parts.refine == "reflexion" else None,
        drafts=reflexion.drafts if critics and parts.refine == "best-of-n" else None,
        search=search,
        chains=settings.eval.chains if parts.plan == "coach" else None,
        binding=False,
        prose=True,
        worder=None,
        has_a_reader=False,
    )


def _search_of(parts: DesignSettings, settings: Settings) -> SearchSettings:
    own = parts.search.model_dump(exclude_unset=True) if parts.search else {}
    return validated(
        SearchSettings, settings.search.model_dump() | ({"arguments": {}} if "selection" in own else {}) | own, "search"
    )


def under_binding_acts(design: AgentDesign, settings: Settings, task: Task, worded: bool = True) -> AgentDesign:
    """`task` is as the agent was trained. One that learned in prose still decides in prose. Without `worded`, nobody
    will read its messages."""
    parts, trained = design.parts, design.trained_writer
    whole = bool(parts.factory or parts.server) or parts.writer == "dialogpt" or design.speaks
    prose = not design.is_coded and (
        whole or not task.binding or bool(trained and trained.prose and not design.planner)
    )
    prose = prose or parts.decider == "prose"
    by_default = bool(parts.model or (design.refines and design.plugins)) or not (
        design.is_coded or parts.server or parts.writer == "dialogpt" or design.speaks
    )
    worder, is_worded = None, worded and (settings.wording == "model" or (settings.wording == "auto" and by_default))
    if is_worded and "writer" not in design.plugins:
        warmed = task.binding and parts.writer in ("warmed", "tuned")
        worder = "writer" if settings.models.writer else "reference" if warmed else "actor"
        worder = f"designs.{design.name}.model" if parts.model else worder
    has_words = bool(worder) or "writer" in design.plugins
    has_a_reader = (prose or bool(worder)) and needs_a_model(task, settings)
    design = replace(design, binding=True, prose=prose, worder=worder, has_a_reader=has_a_reader, guard_rewrites=None)
    unrefined = {part: each for part, each in design.plugins.items() if part != "refine"}
    return design if has_words else replace(design, critics=0, rounds=None, drafts=None, plugins=unrefined)


def saying_lines(design: AgentDesign, settings: Settings, task: Task, worded: bool) -> AgentDesign:
    """Without a deal. A planner's words are not written for a counterpart that reads none."""
    lines, plan = task.spec.serving.lines, design.parts.plan
    if plan == "always-ask" and task.outcome.names.closing_strategy not in lines:
        raise UserError(f"{design.name} needs a task with an ask_strategy and a line for it, such as donation.")
    wanted = settings.wording == "template" or (
        settings.wording == "auto" and (plan == "always-ask" or (design.planner and not worded))
    )
    if not (wanted and lines and design.tags) or design.speaks or design.plugins.keys() - {"selection"}:
        return design
    return replace(design, lines=digest(lines, task.spec.serving.notices), critics=0, rounds=None, drafts=None)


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
