"""Dialogues with no model, on one core, beside NegMAS's alternating offers on the same cases."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.common import REPEATS, Runs, seconds
from negotiation.agents.counterparts.cases import Cases
from negotiation.agents.counterparts.league import League
from negotiation.agents.script import rewards_of_scripts
from negotiation.config import DataSettings
from negotiation.game.game import Case, Game, rewards_of
from negotiation.game.position import Position
from negotiation.game.schedules import Script
from negotiation.game.seats import MOVES
from negotiation.stages.data import load_split
from negotiation.tasks import load_task
from negotiation.tasks.generators import terms_bench_cases

_CASES, _PEERS_CASES, _IMAGINED = 1200, 300, 32
_SCRIPTS = [Script(opening / 10, concession / 20) for opening in range(7) for concession in range(1, 8)]


def _on_one_price(case: Case) -> object:
    """Whole prices from 0 to 100."""
    from negmas import make_issue
    from negmas.preferences import AffineFun

    def worths(position: Position) -> tuple[list[object], float]:
        at_0, at_100 = (position.gain({"price": price}) for price in (0.0, 100.0))
        return [AffineFun((at_100 - at_0) / 100, at_0)], 0.0

    return _mechanism(case, [make_issue(101, "price")], worths)


def _on_three_issues(case: Case) -> object:
    """Every option, and 21 prices between the two sides' best. Our players have every thousandth of a euro, but
    NegMAS sorts all packages, and so would be far slower on those. It has no limit on a single issue, so a value beyond
    one costs more than any package is worth."""
    from negmas import make_issue
    from negmas.preferences import TableFun

    prices = np.linspace(case.position.opening["price"], case.their_position.opening["price"], 21).tolist()
    values = {issue.name: list(issue.options) or prices for issue in case.position.issues}

    def worths(position: Position) -> tuple[list[object], float]:
        return [
            TableFun({each: weight * worth if (worth := interest.worth(each)) >= 0 else -2.0 for each in values[name]})
            for name, interest, weight in position.parts
        ], position.no_deal

    return _mechanism(case, [make_issue(own, name) for name, own in values.items()], worths)


def _mechanism(case: Case, issues: list[object], worths: Callable[[Position], tuple[list[object], float]]) -> object:
    """Two of NegMAS's time-based negotiators, with the case's interests and turn cap."""
    from negmas import AspirationNegotiator, SAOMechanism
    from negmas.preferences import LinearAdditiveUtilityFunction

    mechanism = SAOMechanism(issues=issues, n_steps=case.table.max_turns)
    for by_issue, no_deal in map(worths, (case.position, case.their_position)):
        worth = LinearAdditiveUtilityFunction(by_issue, outcome_space=mechanism.outcome_space, reserved_value=no_deal)
        mechanism.add(AspirationNegotiator(aspiration_type="linear"), ufun=worth)
    return mechanism


def _one_run(cases: Cases, batch: int, mechanism_of: Callable[[Case], object]) -> dict[str, float]:
    """Timed is all play from the first move to the outcome: for NegMAS `run`, in which its negotiators also rank the
    packages, and for our batches also the stacking of cases into arrays. Not timed, on either side, is making the cases
    with their utility functions and players, or the best possible gain that `se` is a share of."""
    mechanisms = list(map(mechanism_of, cases.drawn(_PEERS_CASES, batch)))
    spent = seconds(lambda: [each.run() for each in mechanisms])
    their_rounds_a_second = sum(each.current_step for each in mechanisms) / spent

    drawn, ended = cases.drawn(_CASES, batch), []
    alone = _CASES / seconds(lambda: ended.extend(Game.reset(case).played_out(Script()) for case in drawn))
    turns = sum(len(game.seats.own.turns) for game in ended) / _CASES
    # Its dialogues end at other turns, so it is taken at the length of ours.
    theirs = their_rounds_a_second / turns

    once = _CASES / seconds(lambda: rewards_of(drawn, Script()))
    tuning = _CASES * len(_SCRIPTS) / seconds(lambda: rewards_of_scripts(drawn, _SCRIPTS))

    roots = [cases.drawn(_IMAGINED, (batch, root)) for root in range(30)]
    moves = np.arange(len(MOVES))[:, None]
    spent = seconds(lambda: [rewards_of(each, Script(), len(moves), lambda seats: seats.move(moves)) for each in roots])
    return {
        "NegMAS, dialogues a second": theirs,
        "NegMAS, % of deals": 100 * sum(each.agreement is not None for each in mechanisms) / _PEERS_CASES,
        "rounds a dialogue": turns,
        "one at a time": alone / theirs,
        "in batches, each case once": once / theirs,
        "in batches, tuning": tuning / theirs,
        "in batches, a search": _IMAGINED * len(moves) * len(roots) / spent / theirs,
    }


def dialogue_speed() -> Runs:
    cases = Cases(load_task("terms-bench"), League("league"), terms_bench_cases("train"), 0)
    return (_one_run(cases, batch, _on_one_price) for batch in REPEATS)


def three_issue_speed() -> Runs:
    task = load_task(str(Path(__file__).parents[1] / "tests/tasks/parts/task.yaml"))
    cases = Cases(task, League("league"), load_split(task, DataSettings(), "train").scenarios, 0)
    return (_one_run(cases, batch, _on_three_issues) for batch in REPEATS)
