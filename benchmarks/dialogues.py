"""Dialogues with no model, on one core, beside NegMAS's alternating offers on the same cases."""

import numpy as np

from benchmarks.common import REPEATS, Runs, seconds
from negotiation.agents.script import rewards_of_scripts
from negotiation.counterparts.cases import Cases
from negotiation.counterparts.league import League
from negotiation.game.game import Case, Game, rewards_of
from negotiation.game.schedules import Script
from negotiation.game.seats import MOVES
from negotiation.tasks import load_task
from negotiation.tasks.terms_bench import terms_bench_cases

_CASES, _RIVALS_CASES, _IMAGINED = 1200, 300, 32
_SCRIPTS = [Script(opening / 10, concession / 20) for opening in range(7) for concession in range(1, 8)]


def _mechanism(case: Case) -> object:
    """Two of its time-based negotiators, with the case's limits and turn cap, on whole prices from 0 to 100."""
    from negmas import AspirationNegotiator, SAOMechanism, make_issue
    from negmas.preferences import AffineFun, LinearAdditiveUtilityFunction

    mechanism = SAOMechanism(issues=[make_issue(101, "price")], n_steps=case.table.max_turns)
    for position in (case.position, case.their_position):
        at_0, at_100 = (position.gain({"price": price}) for price in (0.0, 100.0))
        worth = LinearAdditiveUtilityFunction(
            [AffineFun((at_100 - at_0) / 100, at_0)], outcome_space=mechanism.outcome_space, reserved_value=0.0
        )
        mechanism.add(AspirationNegotiator(aspiration_type="linear"), ufun=worth)
    return mechanism


def _one_run(cases: Cases, batch: int) -> dict[str, float]:
    """Making the cases is not timed, on either side. Each way gets them afresh, since opponents keep their luck."""
    mechanisms = list(map(_mechanism, cases.drawn(_RIVALS_CASES, batch)))
    spent = seconds(lambda: [each.run() for each in mechanisms])
    their_rounds_a_second = sum(each.current_step for each in mechanisms) / spent

    drawn, ended = cases.drawn(_CASES, batch), []
    alone = _CASES / seconds(lambda: ended.extend(Game.reset(case).played_out(Script()) for case in drawn))
    turns = sum(len(game.seats.own.turns) for game in ended) / _CASES
    # Its dialogues end at other turns, so it is taken at the length of ours.
    theirs = their_rounds_a_second / turns

    drawn = cases.drawn(_CASES, batch)
    tuning = _CASES * len(_SCRIPTS) / seconds(lambda: rewards_of_scripts(drawn, _SCRIPTS))

    roots = [cases.drawn(_IMAGINED, (batch, root)) for root in range(30)]
    moves = np.arange(len(MOVES))[:, None]
    spent = seconds(lambda: [rewards_of(each, Script(), len(moves), lambda seats: seats.move(moves)) for each in roots])
    return {
        "NegMAS, dialogues a second": theirs,
        "NegMAS, % of deals": 100 * sum(each.agreement is not None for each in mechanisms) / _RIVALS_CASES,
        "rounds a dialogue": turns,
        "one at a time": alone / theirs,
        "in batches, tuning": tuning / theirs,
        "in batches, a search": _IMAGINED * len(moves) * len(roots) / spent / theirs,
    }


def dialogue_speed() -> Runs:
    cases = Cases(load_task("terms-bench"), League("league"), terms_bench_cases("train"), 0)
    return (_one_run(cases, batch) for batch in REPEATS)
