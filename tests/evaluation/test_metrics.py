import re

import pytest

from negotiation import load_settings
from negotiation.agents.judges.checks import check_critics, check_judge
from negotiation.agents.judges.choice import Chooser
from negotiation.agents.judges.critics import Panel
from negotiation.agents.judges.outcome import Judging
from negotiation.config import VoteSettings
from negotiation.core.dialogue import Dialogue, Scenario, Verdict
from negotiation.core.episode import Episode, Turn
from negotiation.core.protocols import Draft
from negotiation.evaluation.comparison import beyond_noise, compare
from negotiation.evaluation.stage.stored import priced
from tests.fake_model import FakeModel, saying
from tests.samples import BUYER, DONATION, SUPPORT


def turn(rating=4.0, drafts=0, verdict=True, text="How about $5?"):
    tried = tuple(Draft(text, None, (), "Mend it." if left else None) for left in reversed(range(drafts)))
    found = Verdict("open", "votes") if verdict else None
    return Turn(text, "counter", drafts=tried, reply="No.", verdict=found, quality={"empathy": rating}, seconds=2.0)


def episode(index, success, sl, *turns, persona="calm"):
    used = {"calls": 2 * len(turns), "prompt_tokens": 900 * len(turns), "completion_tokens": 100 * len(turns)}
    stop = {True: "success", False: "turn_cap", None: "verdict_unreadable"}[success]
    opening, scores = Dialogue(Scenario(str(index), str(index), {})), {} if sl is None else {"sl": sl}
    return Episode(opening, turns, stop, 10, scores, index=index, persona_type=persona, agent_usage={"policy": used})


EPISODES = [
    episode(0, True, 1.5, turn(5.0, drafts=3), turn(3.0, drafts=1)),
    episode(1, True, -0.3, turn(), turn(text="how about $5"), turn(text="How about $6?"), turn(None)),
    episode(2, False, 0.0, turn(1.0), persona="tense"),
    episode(3, None, None, turn(None, verdict=False)),
]


def test_means_worked_out_by_hand():
    figures = compare({"a": [priced(each, {"policy": (1.0, 11.0)}) for each in EPISODES]})
    assert {name: (round(each["mean"], 4), each["n"]) for name, each in figures["agents"]["a"].items()} == {
        "sr": (0.6667, 3),
        "at": (5.3333, 3),
        "at_success": (3, 2),
        "sl": (0.4, 3),
        "sl_clipped": (0.3333, 3),
        "empathy": (3, 3),
        "repeats": (0.25, 4),
        "ref": (0.5, 4),
        "calls_per_turn": (2, 4),
        "tokens_per_turn": (1000, 4),
        "seconds_per_turn": (2, 4),
        "cost_per_turn": (0.002, 4),
        "unreadable": (0.2812, 4),
    }
    assert {kind: each["sr"]["mean"] for kind, each in figures["personas"]["a"].items()} == {"calm": 1, "tense": 0}
    assert [figures["counts"]["a"][name] for name in ("missing", "unreadable", "answers")] == [1, 3, 16]


def test_money_is_given_only_where_prices_are():
    assert (
        "cost_per_turn"
        not in compare({"a": [priced(each, {"critic": (1.0, 1.0)}) for each in EPISODES]})["agents"]["a"]
    )


def test_pairing_finds_a_small_steady_gain_that_the_separate_intervals_hide():
    before = [episode(index, True, index / 20, turn()) for index in range(20)]
    after = [episode(index, True, index / 20 + 0.02, turn()) for index in reversed(range(1, 20))]
    figures = compare({"before": before, "after": after})
    (difference,) = figures["differences"]
    assert (difference["agent"], difference["baseline"]) == ("after", "before")
    assert difference["metrics"]["sl"] == pytest.approx(
        {"mean": 0.02, "low": None, "high": None, "n": 19, "of": 20, "alike": 19}
    )
    assert beyond_noise(difference["metrics"]["sl"])
    assert figures["agents"]["after"]["sl"]["low"] < figures["agents"]["before"]["sl"]["mean"]


def oracle(cases, answer):
    """A model that has been given the answers."""

    def look_up(request, sample):
        lines = request.messages[-1]["content"].splitlines()
        spoken = [found[1] for line in lines if (found := re.fullmatch(r"[A-Z]\w+: (.*)", line))]
        # A judge of prices is shown only the last three messages.
        known = (case for case in cases if list(case.said[-3:]) == spoken[-len(case.said[-3:]) :])
        return answer(next(known))

    return FakeModel(look_up)


@pytest.mark.parametrize(
    ("task", "yes", "no"),
    [(BUYER, "Yes, a deal at ${}", "No deal"), (DONATION, "donates", "neutral"), (SUPPORT, "solved", "same")],
)
async def test_the_known_cases_pass_a_right_judge_and_fail_one_that_always_says_the_same(task, yes, no):
    def check(model):
        return check_judge(Judging.of(load_settings()).judge(task, model))

    right = oracle(task.spec.checks.judge, lambda case: yes.format(case.price) if case.success else no)
    cases = 18 if task is BUYER else 12
    assert await check(right) == {"right": cases, "cases": cases, "passed": True}
    assert await check(saying(no)) == {"right": cases // 2, "cases": cases, "passed": False}
    assert (await check(saying("Hm")))["right"] == 0


@pytest.mark.parametrize("task", [BUYER, DONATION, SUPPORT])
async def test_the_known_cases_do_the_same_for_critics(task):
    def check(model):
        return check_critics(Panel(Chooser(task, model, VoteSettings()), None, 3, 0))

    assert (await check(oracle(task.spec.checks.critic, lambda case: "Yes" if case.good else "No")))["right"] == 12
    assert await check(saying("Yes")) == {"right": 6, "cases": 12, "passed": False}
    assert (await check(saying("Hm")))["right"] == 0
