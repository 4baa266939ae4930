"""What PPO learns from in one update: the turns that were played, as arrays, and their advantages."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from negotiation.config.training import PpoSettings
from negotiation.game.planner import Choices
from negotiation.game.rows import Array

NO_SPREAD = 1e-8


class Experience(NamedTuple):
    """Some turns. Each is number `step` of one `play` of a `case`."""

    choices: Choices
    rewards: Array
    case: Array
    play: Array
    step: Array


def joined(parts: Sequence[Experience]) -> Experience:
    """All the turns, each episode's together. Their order does not depend on how the work was shared out."""
    _, *columns = zip(*parts, strict=True)
    rewards, case, play, step = map(np.concatenate, columns)
    order = np.lexsort((step, play, case))
    inputs, *others = zip(*(each.choices for each in parts), strict=True)
    whole = np.zeros((len(order), *max(each.shape[1:] for each in inputs)), inputs[0].dtype)
    for own, places in zip(inputs, np.split(order.argsort(), np.cumsum([*map(len, inputs)])[:-1]), strict=True):
        # A row with fewer candidates is filled up with zeros.
        whole.reshape(len(whole), -1)[places, : prod(own.shape[1:])] = own.reshape(len(own), -1)
    choices = Choices(whole, *(np.concatenate(each)[order] for each in others if each[0] is not None))
    return Experience(choices, *(each[order] for each in (rewards, case, play, step)))


def targets_for(played: Experience, values: Array, reference: Array, ppo: PpoSettings) -> tuple[Array, Array]:
    """Each turn's advantage and return, by generalised advantage estimation. `reference` has the log-probability of
    each plan under the planner that training started from."""
    # Over the planner's own samples, the charge averages `kl_weight` times its KL divergence from the reference.
    rewards = played.rewards - ppo.kl_weight * (played.choices.log_probs - reference)
    goes_on = np.append(played.step[1:] > 0, False)
    advantages = rewards + ppo.discount * goes_on * np.roll(values, -1) - values
    for step in reversed(range(played.step.max())):
        (turns,) = np.nonzero(goes_on & (played.step == step))
        advantages[turns] += ppo.discount * ppo.gae_lambda * advantages[turns + 1]
    returns = values + advantages
    # What the other plays of a case made at the same step owes nothing to this choice, and holds the case's luck.
    group = played.case * (played.step.max() + 1) + played.step
    count, total = np.bincount(group)[group], np.bincount(group, advantages)[group]
    advantages -= (total - advantages) / np.maximum(count - 1, 1)
    # Over the whole batch: within one dialogue, normalising would erase its outcome.
    return (advantages - advantages.mean()) / (advantages.std() + NO_SPREAD), returns
