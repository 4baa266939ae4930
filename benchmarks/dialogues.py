"""Dialogues with no model, on one core, beside NegMAS's alternating offers on the same cases."""

from benchmarks.common import REPEATS, Runs, seconds
from negotiation.counterparts.batch import rewards_after, rewards_of_scripts
from negotiation.counterparts.cases import Cases
from negotiation.counterparts.league import League
from negotiation.deals.bout import Bout
from negotiation.deals.schedules import Script
from negotiation.tasks import load_task
from negotiation.tasks.terms_bench import terms_bench_cases

_CASES, _RIVALS_CASES, _IMAGINED = 1200, 300, 32
_SCRIPTS = [Script(opening / 10, concession / 20) for opening in range(7) for concession in range(1, 8)]


def _mechanism(bout: Bout) -> object:
    """Two of its time-based negotiators, with the bout's limits and turn cap, on whole prices from 0 to 100."""
    from negmas import AspirationNegotiator, SAOMechanism, make_issue
    from negmas.preferences import AffineFun, LinearAdditiveUtilityFunction

    mechanism = SAOMechanism(issues=[make_issue(101, "price")], n_steps=bout.table.max_turns)
    for position in (bout.position, bout.their_position):
        at_0, at_100 = (position.gain({"price": price}) for price in (0.0, 100.0))
        worth = LinearAdditiveUtilityFunction(
            [AffineFun((at_100 - at_0) / 100, at_0)], outcome_space=mechanism.outcome_space, reserved_value=0.0
        )
        mechanism.add(AspirationNegotiator(aspiration_type="linear"), ufun=worth)
    return mechanism


def _one_run(cases: Cases, batch: int) -> dict[str, float]:
    """Making the cases is not timed, on either side. Each way gets them afresh, since opponents keep their luck."""
    mechanisms = list(map(_mechanism, cases.bouts(_RIVALS_CASES, batch)))
    spent = seconds(lambda: [each.run() for each in mechanisms])
    their_rounds_a_second = sum(each.current_step for each in mechanisms) / spent

    bouts, ended = cases.bouts(_CASES, batch), []
    alone = _CASES / seconds(lambda: ended.extend(bout.played_out(Script()) for bout in bouts))
    turns = sum(len(bout.table.sides[bout.role].turns) for bout in ended) / _CASES
    # Its dialogues end at other turns, so it is taken at the length of ours.
    theirs = their_rounds_a_second / turns

    bouts = cases.bouts(_CASES, batch)
    tuning = _CASES * len(_SCRIPTS) / seconds(lambda: rewards_of_scripts(bouts, _SCRIPTS))

    roots = [cases.bouts(_IMAGINED, (batch, root)) for root in range(30)]
    menus = [list(imagined[0].view.menu().values()) for imagined in roots]
    spent = seconds(lambda: [rewards_after(*each, Script()) for each in zip(roots, menus, strict=True)])
    return {
        "NegMAS, dialogues a second": theirs,
        "NegMAS, % of deals": 100 * sum(each.agreement is not None for each in mechanisms) / _RIVALS_CASES,
        "rounds a dialogue": turns,
        "one at a time": alone / theirs,
        "in batches, tuning": tuning / theirs,
        "in batches, a search": _IMAGINED * sum(map(len, menus)) / spent / theirs,
    }


def dialogue_speed() -> Runs:
    cases = Cases(load_task("terms-bench"), League("league"), terms_bench_cases("train"), 0)
    return (_one_run(cases, batch) for batch in REPEATS)
