"""The agents that `agents=[...]` can name, and what each needs."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import cache
from pathlib import Path

from negotiation.agents.acts.reader import needs_a_model
from negotiation.agents.design import (
    CODED_PLANS,
    FIXED_SHARES,
    PLAN_PROMPTS,
    WRITER_ROLES,
    ActsDesign,
    AgentDesign,
    Trained,
)
from negotiation.agents.plugins import is_a_plugin, load_plugin, load_plugins
from negotiation.config import SearchSettings, Settings
from negotiation.config.design import DesignSettings
from negotiation.config.documents import read_yaml, validated
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest
from negotiation.game.seats import MENU_VERSION
from negotiation.tasks import Task


@cache
def built_in_designs() -> dict[str, DesignSettings]:
    written = read_yaml(Path(__file__).with_name("built-in.yaml"))
    return {name: DesignSettings(**parts) for name, parts in written.items()}


def design_of(name: str, settings: Settings, trained: Mapping[str, Trained], imagined: Sequence[str]) -> AgentDesign:
    """The named agent's design, in prose. `trained` is what the methods make, by the names that designs use."""
    parts, reflexion = parts_of(name, settings), settings.reflexion
    writers = {name: each for name, each in trained.items() if each.role}
    planners = {name: each for name, each in trained.items() if not each.role}
    for part, known in (("plan", [*PLAN_PROMPTS, *CODED_PLANS, *planners]), ("writer", [*WRITER_ROLES, *writers])):
        if getattr(parts, part) not in known and not (part == "writer" and is_a_plugin(parts.writer)):
            raise UserError(f"designs.{name}.{part} must be one of {', '.join(known)}.")
    if parts.plan in planners and planners[parts.plan].speaker and parts != DesignSettings(plan=parts.plan):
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
    )


def _search_of(parts: DesignSettings, settings: Settings) -> SearchSettings:
    own = parts.search.model_dump(exclude_unset=True) if parts.search else {}
    return validated(
        SearchSettings, settings.search.model_dump() | ({"arguments": {}} if "selection" in own else {}) | own, "search"
    )


def under_binding_acts(
    design: AgentDesign, settings: Settings, task: Task, worded: bool, learned_acts: bool
) -> AgentDesign:
    """The design as it plays by acts. Without `worded`, nobody will read its messages.

    Unless it `learned_acts`, it was trained in prose, and still decides in prose.
    """
    parts, trained = design.parts, design.trained_writer
    whole = bool(parts.factory or parts.server) or parts.writer == "dialogpt" or design.speaks
    prose = not design.is_coded and (
        whole or not learned_acts or bool(trained and trained.prose and not design.planner)
    )
    prose = prose or parts.decider == "prose"
    by_default = bool(parts.model or design.opponents or (design.refines and design.plugins)) or not (
        design.is_coded or parts.server or parts.writer == "dialogpt" or design.speaks
    )
    worder, is_worded = None, worded and (settings.wording == "model" or (settings.wording == "auto" and by_default))
    if is_worded and "writer" not in design.plugins:
        warmed = learned_acts and parts.writer in ("warmed", "tuned")
        worder = "writer" if settings.models.writer else "reference" if warmed else "actor"
        worder = f"designs.{design.name}.model" if parts.model else worder
    has_words = bool(worder) or "writer" in design.plugins
    has_a_reader = (prose or bool(worder)) and needs_a_model(task, settings)
    shared = {each.name: getattr(design, each.name) for each in fields(design)}
    design = replace(ActsDesign(**shared), prose=prose, worder=worder, has_a_reader=has_a_reader, guard_rewrites=None)
    has_packages = not task.deal.has_one_price and design.parts.plan not in ("script", "generalist", *FIXED_SHARES)
    has_its_own = prose or design.opponents or (design.planner and design.planner.has_its_own_menu)
    design = replace(design, menu=MENU_VERSION if has_packages and not has_its_own else None)
    unrefined = {part: each for part, each in design.plugins.items() if part != "refine"}
    return design if has_words else replace(design, critics=0, rounds=None, drafts=None, plugins=unrefined)


def saying_lines(design: AgentDesign, settings: Settings, task: Task, worded: bool) -> AgentDesign:
    """The design as it plays a task without a deal. For a counterpart that reads no words, a planner says set lines."""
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
