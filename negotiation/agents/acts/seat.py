"""A dialogue as a table, from the seat of a task's agent."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from negotiation.core.dialogue import Act, Dialogue, Scenario, Verdict
from negotiation.game.frontier import BargainingRange
from negotiation.game.seats import MOVES, SHARES, View
from negotiation.game.table import Said, Table, said_in
from negotiation.tasks import Task


def empty_table(task: Task) -> Table:
    return Table.empty(task.spec.roles, task.max_turns, task.last_word)


def acts_in(task: Task, dialogue: Dialogue) -> Iterator[Said]:
    return said_in(dialogue, task.free_messages(dialogue))


def table_in(task: Task, dialogue: Dialogue) -> Table:
    return empty_table(task).after_all(acts_in(task, dialogue))


def view_in(task: Task, dialogue: Dialogue) -> View:
    return View(table_in(task, dialogue), task.agent, task.position(dialogue.scenario))


def range_in(task: Task, scenario: Scenario) -> BargainingRange:
    """The bargaining range of a scenario that holds both sides' facts."""
    return BargainingRange(task.deal.position(scenario, task.agent), task.deal.position(scenario, task.counterpart))


@dataclass(frozen=True)
class TableReferee:
    """The referee under binding acts, which reads the outcome from the game's table."""

    task: Task

    async def verdict(self, dialogue: Dialogue, seed: int) -> Verdict:
        return verdict_of(self.task, dialogue.scenario, table_in(self.task, dialogue))


def verdict_of(task: Task, scenario: Scenario, table: Table) -> Verdict:
    if table.terms is not None:
        return replace(task.deal.deal_on(scenario, table.terms, task.agent), terms=table.terms)
    return Verdict("failure" if table.status == "left" else "open", "exact")


def strategies_for(task: Task, act: Act, view: View) -> list[str]:
    """The strategies that can argue this act. A task's script says which strategies go with which acts."""
    kind = "accept" if act.terms and act.terms == view.theirs else act.kind
    return _arguing(
        task, kind, has_offered=any(each.kind == "offer" for each in view.own.turns), opens=not view.own.turns
    )


def _arguing(task: Task, kind: str, has_offered: bool, opens: bool) -> list[str]:
    named = task.outcome.names.closing_strategy
    closing = [name for name in task.strategies if name == named or (not named and name in ("agree", "accept"))]
    if kind in ("accept", "leave"):
        return closing * (kind == "accept")
    script, others = task.spec.script, [name for name in task.strategies if name not in closing]
    acts = ["offer" if has_offered else "first-offer"] if kind == "offer" else ["talk", *["open"] * opens]
    return [name for name in others if name not in script or script[name].act in acts] or others


def label_of(move: str, strategy: str | None) -> str:
    """How searches and planners name a move with its strategy."""
    return f"{move}/{strategy}" if strategy else move


def parts_of(label: str) -> tuple[str, str | None]:
    move, _, strategy = label.partition("/")
    return move, strategy or None


def legal_labels(task: Task, view: View, argued: bool) -> list[str]:
    """The legal moves, each with every strategy that fits it where moves are `argued` in words."""
    return [
        label_of(move, strategy)
        for move, act in view.menu().items()
        for strategy in (argued and strategies_for(task, act, view)) or [""]
    ]


def all_labels(task: Task, argued: bool) -> list[str]:
    if not argued:
        return list(MOVES)
    return list(
        dict.fromkeys(
            label_of(move, strategy)
            for move in MOVES
            for kind in (("offer", "accept") if move in SHARES else (move,))
            for later in (False, True)
            for strategy in _arguing(task, kind, later, not later) or [""]
        )
    )
