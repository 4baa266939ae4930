"""PPO for the package planner, on the game's arrays."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import logsigmoid

from negotiation.game.belief import Prior
from negotiation.game.game import Case, Game, batches
from negotiation.game.planner import Observation, Weights, acting, forward, observe, softmax
from negotiation.game.rows import Array, Rows
from negotiation.methods.prodsp.ppo import clipped_loss

_WIDTH, _TABLE_WIDTH = 48, 64
# Each case is played so often, and an advantage is taken beyond those of its other plays. That takes its draws out.
PLAYS = 6
_LAMBDA, _CLIP, _MINIBATCHES, _VALUE_WEIGHT, _MAX_GRAD_NORM = 0.85, 0.2, 8, 2.0, 0.5


class Turns(NamedTuple):
    """Some turns that were played, with a row for each."""

    seen: Observation
    chosen: Array
    accepts: Array
    log_prob: Array
    advantage: Array
    target: Array


def new_weights(case: Case, prior: Prior, random: np.random.Generator) -> dict[str, Array]:
    """Random weights, under which every move is about as likely as any other. Any case shows the inputs' sizes."""
    seen, _ = observe(Rows(Game.reset(case).seats), prior)
    shapes = {
        "table": (seen.table.shape[-1], _TABLE_WIDTH),
        "package": (seen.packages.shape[-1], _WIDTH),
        "context": (_TABLE_WIDTH, _WIDTH),
        "hidden": (_WIDTH, _WIDTH),
        "score": (_WIDTH, 1),
        "offer": (_WIDTH, _TABLE_WIDTH),
        "state": (_TABLE_WIDTH, _TABLE_WIDTH),
        "heads": (_TABLE_WIDTH, 2),
    }
    weights = {}
    for name, (inputs, outputs) in shapes.items():
        scale = (0.1 if outputs <= 2 else 1.0) / np.sqrt(inputs)
        weights[f"{name}.weight"] = (scale * random.standard_normal((inputs, outputs))).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(outputs, np.float32)
    return weights


def rollouts(
    weights: Weights, cases: Sequence[Case], priors: Sequence[Prior], random: np.random.Generator
) -> Iterator[tuple[list[Turns], Array]]:
    """Plays each case several times, with moves drawn from the policy. Yields each batch's turns and rewards."""
    for places, game in batches(cases):
        prior, shape = Prior.stacked([priors[place] for place in places]), (PLAYS, len(places))
        game, steps = game._replace(table=game.table._replace(is_open=np.broadcast_to(game.table.is_open, shape))), []
        while game.is_under_way:
            seen, found = observe(rows := Rows(game.seats), prior)
            logits, accept, value = forward(weights, seen, softmax)
            chosen = (logits + random.gumbel(size=logits.shape)).argmax(1)
            accepts = accept + random.logistic(size=accept.shape) > 0
            log_prob = _log_prob(*map(torch.from_numpy, (logits, accept, chosen, accepts))).numpy()
            steps.append((game.table.is_open, value, partial(Turns, seen, chosen, accepts, log_prob)))
            game = game.step(acting(rows, found, chosen, accepts))
        rewards, turns = np.broadcast_to(game.reward, shape), []
        # Generalised advantage estimates, from the last turn back. A table that has closed is worth its reward.
        later_value, later_advantage = rewards, np.zeros(shape)
        for is_open, value, played in reversed(steps):
            values = rewards.copy()
            values[is_open] = value
            advantage = is_open * (later_value - values + _LAMBDA * later_advantage)
            others = (advantage.sum(0) - advantage) / np.maximum(is_open.sum(0) - 1, 1)
            turns.append(played((advantage - others)[is_open], (values + advantage)[is_open]))
            later_value, later_advantage = values, advantage
        yield turns, rewards


def _log_prob(logits: torch.Tensor, accept: torch.Tensor, chosen: torch.Tensor, accepts: torch.Tensor) -> torch.Tensor:
    offered = logits.log_softmax(1).gather(1, chosen[:, None])[:, 0]
    return torch.where(accepts, logsigmoid(accept), logsigmoid(-accept) + offered)


class PackageLearner:
    """The planner's weights with their optimiser. `weights` are views of the tensors, so they follow each step."""

    def __init__(self, weights: Weights) -> None:
        self._tensors = {name: torch.tensor(each, requires_grad=True) for name, each in weights.items()}
        self.weights = {name: each.detach().numpy() for name, each in self._tensors.items()}
        self._optimizer = torch.optim.Adam(self._tensors.values(), betas=(0.9, 0.99), fused=True)

    def update(self, turns: Sequence[Turns], rate: float, entropy_weight: float, random: np.random.Generator) -> float:
        """Takes one pass over the turns, and returns the policy's mean entropy."""
        most = max(each.seen.allowed.shape[1] for each in turns)
        seen = [
            torch.from_numpy(np.concatenate([_padded(array, most) if is_by_package else array for array in arrays]))
            for is_by_package, *arrays in zip((True, False, True, False), *(each.seen for each in turns), strict=True)
        ]
        chosen, accepts, before, advantage, target = (
            torch.from_numpy(np.concatenate(arrays)) for arrays in zip(*(each[1:] for each in turns), strict=True)
        )
        advantage, entropies = (advantage / (advantage.std() + 1e-8)).float(), []
        self._optimizer.param_groups[0]["lr"] = rate
        for some in torch.from_numpy(random.permutation(len(chosen))).chunk(_MINIBATCHES):
            own = Observation(*(each[some] for each in seen))
            logits, accept, value = forward(self._tensors, own, lambda logits: logits.detach().softmax(1))
            ratios = (_log_prob(logits, accept, chosen[some], accepts[some]) - before[some]).exp()
            log_odds, odds = logits.log_softmax(1), accept.sigmoid()
            entropy = -(odds * logsigmoid(accept) + (1 - odds) * logsigmoid(-accept))
            # The offer's entropy is not weighed by the odds of offering, which would pay it never to accept.
            entropy = entropy - (log_odds.exp() * log_odds).sum(1) * (own.accepting < 1)
            loss = clipped_loss(ratios, advantage[some], _CLIP) - entropy_weight * entropy
            self._optimizer.zero_grad()
            (loss + _VALUE_WEIGHT * (value - target[some].float()).square()).mean().backward()
            torch.nn.utils.clip_grad_norm_(self._tensors.values(), _MAX_GRAD_NORM)
            self._optimizer.step()
            entropies.append(entropy.mean().item())
        return float(np.mean(entropies))


def _padded(array: Array, packages: int) -> Array:
    if (missing := packages - array.shape[1]) == 0:
        return array
    return np.concatenate([array, np.zeros((len(array), missing, *array.shape[2:]), array.dtype)], 1)
