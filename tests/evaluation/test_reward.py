import pytest

from negotiation.config import RewardSettings
from negotiation.evaluation.reward import Played, paid_by_turn, paid_for_the_end, turn_quality

DEFAULT, PAPER = RewardSettings(), RewardSettings(form="paper")


def test_quality_is_a_weighted_mean_of_what_could_be_read():
    ratings = {"empathy": 5.0, "fluency": 2.0, "suggestion": None}
    assert turn_quality(ratings, None, DEFAULT) == 0.625
    assert turn_quality(ratings, 0.5, RewardSettings(weights={"empathy": 2, "fluency": 0}, rouge_weight=2)) == 0.75
    assert turn_quality({"empathy": None}, None, DEFAULT) is None


def test_rewards_worked_out_by_hand():
    assert paid_by_turn(Played([1.0, None, 0.5], 0.8), DEFAULT) == pytest.approx([-0.02, -0.045, 0.73])
    assert paid_by_turn(Played([1.0, None, 0.5], 0.8), PAPER) == [1.0, 0.75, 0.5]


def test_stalling_loses_by_default_and_wins_in_the_papers_form():
    def closing_minus_stalling(settings):
        return sum(paid_by_turn(Played([0.5] * 3, 0.6), settings)) - sum(
            paid_by_turn(Played([1.0] * 10, -0.1), settings)
        )

    assert closing_minus_stalling(DEFAULT) > 0 > closing_minus_stalling(PAPER)


def test_the_baselines_pay_a_tenth_a_turn_and_the_outcome_only_on_success():
    assert paid_for_the_end(Played([None] * 3, 0.6, True), RewardSettings(failure=-1)) == [-0.1, -0.1, 0.6]
    assert paid_for_the_end(Played([None] * 2, 0.6, False), RewardSettings(failure=-1)) == [-0.1, -1]
