"""An agent inside a program: acts in and acts out, with no words, server or model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from negotiation.agents.acts.seat import table_in
from negotiation.agents.design import FIXED_SHARES
from negotiation.core.dialogue import LEAVE, Act, Fact, Message, Scenario, Terms
from negotiation.core.errors import UserError
from negotiation.game.issues import valid_terms
from negotiation.game.planner import generalist
from negotiation.game.schedules import Fixed
from negotiation.game.seats import Rule, View
from negotiation.game.table import Table
from negotiation.tasks import Task, load_task


class Negotiator:
    """One side of one negotiation.

    `facts` are the public ones and this side's own. With `out`, the `agent` and by default the task and side are those
    of that run folder or export. Every agent that can play here is deterministic, so `seed` only fixes the guesses.
    """

    def __init__(
        self,
        task: str | None = None,
        side: str | None = None,
        *,
        facts: Mapping[str, Fact],
        seed: int = 0,
        out: str | None = None,
        agent: str = "generalist",
    ) -> None:
        rule: Rule | None = None
        if out:
            played, rule = _of_a_run(str(out), agent, task, side)
        elif task is None:
            raise UserError("Give a task, or the out of a run.")
        else:
            played = _loaded(task, side, Path(task).read_bytes() if Path(task).is_file() else b"")
        if not played.has_a_deal:
            raise UserError(f"A Negotiator plays only a task with a deal, and {played.spec.name} has none.")
        scenario = played.checked(Scenario("facts", "facts", dict(facts)), agent_only=True)
        self._task = played = played.seated(scenario)
        # A limit that is made up would bind whoever runs it.
        if absent := [name for name in played.deal.limit_facts(played.agent) if name not in scenario.facts]:
            raise UserError(f"The facts lack {absent[0]}, which says how far the {played.agent} may go.")
        self._dialogue = played.view(played.opening(scenario), played.agent)
        self._position = played.position(scenario, seed)
        if rule is None and agent in FIXED_SHARES:
            rule = Fixed(FIXED_SHARES[agent])
        elif rule is None and agent != "generalist":
            raise UserError(f"agent={agent} needs the out of the run that made it.")
        self._rule = rule or generalist()

    @property
    def _table(self) -> Table:
        return table_in(self._task, self._dialogue)

    @property
    def is_over(self) -> bool:
        return not self._table.is_open

    @property
    def deal(self) -> Terms | None:
        """The terms, once they are agreed."""
        return self._table.terms

    def answer(self, act: Act | None) -> Act:
        """Hears the other side's act, and returns its own. `None` asks it to open.

        Once the negotiation is over, it returns `accept` with the deal's terms, or else `leave`.
        """
        task, dialogue = self._task, self._dialogue
        has_begun = len(dialogue.messages) > len(task.spec.opening)
        if act is None and has_begun:
            raise UserError("The negotiation has begun, so give the other side's act. Act('talk') makes no offer.")
        if act is not None:
            dialogue = dialogue.then(Message(task.counterpart, "", act=self._checked(act)))
            self._dialogue = dialogue if has_begun else replace(dialogue, opening=len(dialogue.messages))
        if not (table := self._table).is_open:
            return LEAVE if table.terms is None else Act("accept", table.terms)
        view = View(table, task.agent, self._position)
        own = view.legal(self._rule(view.seats).act) or view.fallback
        self._dialogue = self._dialogue.then(Message(task.agent, "", act=own))
        return own

    def _checked(self, act: Act) -> Act:
        if not isinstance(act, Act) or act.kind not in ("offer", "accept", "leave", "talk"):
            raise UserError(f"Give an Act whose kind is offer, accept, leave or talk, not {act!r:.60}.")
        names_terms = act.kind == "offer" or (act.kind == "accept" and bool(act.terms))
        terms = valid_terms(self._position.issues, act.terms) if names_terms else None
        standing = self._table.sides[self._task.agent].offer
        if act.kind == "accept" and not self.is_over and (standing is None or terms not in (None, standing)):
            raise UserError("They can accept only the terms that the agent has offered last.")
        return Act(act.kind, terms or {})


@lru_cache(maxsize=32)
def _loaded(task: str, side: str | None, content: bytes) -> Task:
    """A task, read once for each `content` of its file."""
    loaded = load_task(task, side, binding=True)
    return loaded.with_manners(not loaded.is_built_in)


def _of_a_run(out: str, agent: str, task: str | None, side: str | None) -> tuple[Task, Rule | None]:
    """A run's task, and the rule that its agent plays by. None stands for one that needs nothing of the run."""
    from negotiation.runtime.store.folder import RunFolder

    if not (folder := RunFolder(out)).has("run.json"):
        raise UserError(f"{out} is neither a run folder nor an exported agent.")
    return _stored(out, agent, task, side, folder.place("run.json").read())


@lru_cache(maxsize=32)
def _stored(out: str, agent: str, task: str | None, side: str | None, manifest: bytes) -> tuple[Task, Rule | None]:
    """What `_of_a_run` returns, loaded once for each `manifest`."""
    from negotiation.commands.serve import script_of
    from negotiation.commands.trained import as_evaluated, require_trained
    from negotiation.config import Settings
    from negotiation.runtime.store.folder import RunFolder

    folder, given = RunFolder(out), {name: each for name, each in (("task", task), ("side", side)) if each}
    setup = as_evaluated(Settings(out=out, wording="template", **given), agent, folder)
    require_trained(setup, agent, folder)
    design, played = setup.designs[agent], setup.task.by_acts()
    if design.parts.plan == "generalist":
        return played, None
    if design.parts.plan in FIXED_SHARES:
        return played, Fixed(FIXED_SHARES[design.parts.plan])
    load = design.planner and design.planner.load
    rule = (
        load(folder.place(design.planner.folder).on_disk())
        if design.planner and load
        else script_of(setup, agent, folder)
    )
    if not callable(rule):
        raise UserError(f"{agent} needs a model to decide. A Negotiator plays a tiny planner, generalist or script.")
    return played, rule
