import math
import random

import numpy as np
import pytest
import torch

from negotiation.config.training import PpoSettings
from negotiation.core.protocols import Plan, Step
from negotiation.methods.prodsp.experience import joined, targets_for
from negotiation.methods.prodsp.networks.network import Layout, PlannerNetwork
from negotiation.methods.prodsp.ppo import (
    clipped_loss,
    entropy,
    experience_of,
    explained_variance,
    kl_divergence,
)
from negotiation.stages.training.schedule import batches_by_length, class_weights, pace_at

NETWORK = PlannerNetwork(lambda texts, **_: {"input_ids": [[0]] * len(texts)}, Layout(("a", "b"), 1, 32), 1)


def step(reward=0.0, strategies=("a",), version=0):
    return Step("", Plan(strategies, -1.0, version), reward)


def targets(dialogues, values, reference, **ppo):
    found = targets_for(experience_of(dialogues, NETWORK, 0), np.array(values), np.array(reference), PpoSettings(**ppo))
    return [each.tolist() for each in found]


def gae(rewards, values, discount, gae_lambda):
    _, returns = targets([[*map(step, rewards)]], values, -1, discount=discount, gae_lambda=gae_lambda)
    return np.subtract(returns, values).tolist()


def test_gae_matches_values_worked_out_by_hand():
    # The errors are 0 + 0.9 × 0.2 − 0.5, −0.1 + 0.9 × 0.6 − 0.2 and 1 − 0.6; each carries back by 0.9 × 0.5.
    assert gae([0, -0.1, 1], [0.5, 0.2, 0.6], 0.9, 0.5) == pytest.approx([-0.32 + 0.45 * 0.42, 0.24 + 0.45 * 0.4, 0.4])


def test_gae_at_lambda_one_is_the_return_less_the_value():
    assert gae([1, 2, 4], [0.5, 7, -1], 0.5, 1) == pytest.approx([3 - 0.5, 4 - 7, 4 + 1])


def test_the_clipped_loss_matches_values_worked_out_by_hand():
    ratios = torch.tensor([1.1, 1.5, 0.5, 1.5, 0.5], requires_grad=True)
    losses = clipped_loss(ratios, torch.tensor([2.0, 2, 2, -1, -1]), clip=0.2)
    assert losses.tolist() == pytest.approx([-2.2, -2.4, -1, 1.5, 0.8])
    losses.sum().backward()
    # Only a move that has already gone far enough the right way loses its gradient.
    assert ratios.grad.tolist() == [-2, 0, -2, 1, 0]


def test_entropy_and_divergence_add_up_over_a_plans_places():
    even, skewed = torch.full((1, 2, 2), 0.5).log(), torch.tensor([[[0.5, 0.5], [0.2, 0.8]]]).log()
    assert entropy(even).tolist() == pytest.approx([2 * math.log(2)])
    assert kl_divergence(skewed, even).tolist() == pytest.approx([0.2 * math.log(0.4) + 0.8 * math.log(1.6)])


def test_explained_variance_is_a_number_even_when_returns_are_all_alike():
    assert [explained_variance(values, [0, 2]) for values in ([0, 2], [5, 5], [0.5, 1.5])] == [1, 0, 0.75]
    assert explained_variance([0.3], [1.0]) == 0


def test_a_dialogues_outcome_reaches_all_its_turns_and_no_other_dialogue():
    advantages, _ = targets([[step(), step(1)], [step(), step(-1)]], [0] * 4, [-1] * 4, gae_lambda=1)
    assert advantages == pytest.approx([1, 1, -1, -1])


def test_a_plan_likelier_than_under_the_reference_is_charged():
    advantages, returns = targets([[step(1)], [step(1)]], [0.25, 0.25], [-3, -1], kl_weight=0.1)
    assert (advantages, returns) == (pytest.approx([-1, 1]), pytest.approx([0.8, 1]))


def test_a_single_turn_has_no_advantage():
    assert targets([[step(1)]], [0], [-1]) == [[0], [1]]


def test_a_play_is_judged_against_the_others_of_its_case_however_they_arrive():
    whole = experience_of([[step(reward)] for reward in (0.9, 0.7, 0.3, 0.1)], NETWORK, 0)
    whole = whole._replace(case=np.array([0, 0, 1, 1]), play=np.array([0, 1, 0, 1]))

    def part(*turns):
        choices = whole.choices._make([*(each[[*turns]] for each in whole.choices[:3]), None])
        return whole._make([choices, *(each[[*turns]] for each in whole[1:])])

    advantages, returns = targets_for(joined([part(3, 0), part(2, 1)]), np.zeros(4), -1, PpoSettings())
    assert advantages.tolist() == pytest.approx([1, -1, 1, -1]) and returns.tolist() == [0.9, 0.7, 0.3, 0.1]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (step(version=2), "version 2"),
        (step(strategies=("z",)), "cannot have drawn"),
        (step(strategies=("a", "a")), "cannot have drawn"),
        (step(math.nan), "reward is nan"),
    ],
)
def test_a_sample_that_the_current_planner_did_not_draw_is_refused(bad, reason):
    with pytest.raises(ValueError, match=reason):
        experience_of([[step(), bad]], NETWORK, version=0)


def test_an_epoch_reads_each_example_once_with_little_padding():
    lengths = [index % 50 + 1 for index in range(1003)]
    batches = batches_by_length(lengths, 8, random.Random(0))
    assert sorted(index for batch in batches for index in batch) == list(range(1003)) and len(batches) == 126
    assert sum(len(batch) * max(lengths[index] for index in batch) for batch in batches) < 1.1 * sum(lengths)


def test_the_pace_rises_then_falls_and_wastes_no_step():
    assert [pace_at(step, 40) for step in (1, 2, 3, 40)] == pytest.approx([0.5, 1, 38 / 39, 1 / 39])
    assert pace_at(1, 1) == 1


def test_class_weights_run_from_none_to_equal_shares():
    assert class_weights([0, 0, 0, 1], 2, balance=0) == [1, 1]
    assert class_weights([0, 0, 0, 1], 2, balance=1) == pytest.approx([2 / 3, 2])
