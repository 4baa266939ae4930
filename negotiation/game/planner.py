"""The package planner: a small network that scores candidate packages under a belief, and decides when to accept.

Every input is a share, so one set of weights plays any deal. It plays on numpy alone.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from negotiation.game.belief import ROUNDING, TEMPERATURES, Belief, Prior
from negotiation.game.candidates import Candidates, candidates
from negotiation.game.game import Opponent
from negotiation.game.interests import SLACK
from negotiation.game.rows import Array, Rows
from negotiation.game.seats import Seats
from negotiation.game.table import Acts

GENERALIST = Path(__file__).with_name("generalist.safetensors")
# The other side's gains whose odds the network is told: within its limit, above it, and three levels beyond.
_LEVELS = (-ROUNDING, 0.03, 0.35, 0.55, 0.75)
_NEVER = 1e4

Weights = Mapping[str, Any]


class Observation(NamedTuple):
    """What the network sees at each row: `packages` [row, package, input], and `table` [row, input].

    Of the packages, it may offer those that are `allowed`. `accepting` is 1 where it must accept, -1 where it may not,
    and 0 where it chooses.
    """

    packages: Any
    table: Any
    allowed: Any
    accepting: Any


def observe(rows: Rows, prior: Prior) -> tuple[Observation, Candidates]:
    belief = Belief(prior, rows)
    found, seats, offered = candidates(rows, belief.liking), rows.seats, rows.theirs.gains[-1]
    # No offer asks for less than it could accept now.
    allowed = found.legal & (~rows.may_accept | (found.gains > offered + SLACK))
    must_accept = ~allowed.any(0) | (seats.answers_last and not seats.moves_left)
    allowed[0] |= ~allowed.any(0)
    packages = _of_packages(rows, belief, found)
    accepting = np.where(rows.may_accept, must_accept, -1).astype(np.float32)
    return Observation(packages, _of_the_table(rows, belief), allowed.T.astype(np.float32), accepting), found


def _of_packages(rows: Rows, belief: Belief, found: Candidates) -> Array:
    own, theirs, gains = rows.own, rows.theirs, belief.prior.gains(found.terms)
    # What they last asked for, and the best that they have refused.
    marks = (belief.asked[:, -1:] - 0.01, belief.refused[:, None] + 0.01)
    odds = [(gains >= level).astype(np.float32) @ belief.weights for level in (*_LEVELS, *marks)]
    expected = gains @ belief.weights
    made = (found.codes[:, None] == own.codes[1:]) & own.stands[1:]
    conceded = np.where(own.stands[-1], own.gains[-1], 1.0) - found.gains
    plain = [
        2 * found.gains - 1,
        found.gains * expected[:, :, 1].T * 2,
        found.gains * odds[1][:, :, 1].T,
        2 * conceded,
        np.tanh(15 * conceded * rows.top / rows.position.span),
        theirs.stands[-1] * (found.gains - theirs.gains[-1]),
        np.minimum(made.sum(1), 3) / 2,
        made[:, -1],
        ((found.codes[:, None] == theirs.codes) & theirs.stands).any(1),
    ]
    return np.concatenate([2 * expected - 1, *odds, _inputs(plain).T], 2)


def _of_the_table(rows: Rows, belief: Belief) -> Array:
    seats, own, theirs, left = rows.seats, rows.own, rows.theirs, rows.seats.moves_left
    heard, stands, room = theirs.stands[-1], own.stands[-1], rows.top / rows.position.span
    # Concessions as shares of the whole range, the latest last.
    their_steps, own_steps = (np.diff(each.gains, axis=0) * room for each in (theirs, own))
    their_steps, own_steps = (np.pad(each, ((2, 0), (0, 0))) for each in (their_steps, -own_steps))
    idle = [(np.cumsum(each[::-1] > 0.002, 0) == 0).sum(0) for each in (their_steps, own_steps)]
    turns = len(seats.own.turns)
    gains = np.stack([belief.asked[:, 0], belief.asked[:, -1], belief.refused], 1) @ belief.weights
    plain = [
        *(left == each for each in range(3)),
        2 / (1 + left),
        2 * turns / max(1, turns + left) - 1,
        2 / (1 + turns),
        seats.answers_last,
        rows.position.is_on_one_number,
        rows.position.has_few_packages,
        room,
        heard,
        rows.may_accept,
        *(heard * each for each in (theirs.gains[0], 2 * theirs.gains[-1], np.tanh(theirs.gains[-1] * room * 4))),
        np.where(heard, theirs.gains.max(0), -1),
        stands,
        *(stands * each for each in (own.gains[0], own.gains[-1])),
        *(np.tanh(12 * each) for each in (*their_steps[-3:], *own_steps[-2:])),
        *(4 * each.sum(0) for each in (their_steps, own_steps)),
        *(np.minimum(each, min(turns, 4)) / 2 for each in idle),
        np.minimum(belief.is_new.sum(0), 6) / 3,
    ]
    sureness = np.sqrt((belief.weights**2).sum(1))
    inputs = _inputs(np.broadcast_arrays(*plain)).T
    return np.concatenate([inputs, gains.reshape(len(gains), 3 * len(TEMPERATURES)), 2 * sureness], 1)


def _inputs(columns: Any) -> Array:
    return np.clip(np.array(columns, np.float32), -3, 3)


def forward(weights: Weights, seen: Observation, softmax: Callable[[Any], Any]) -> tuple[Any, Any, Any]:
    """The logits of the packages, the logit of accepting, and the value. It takes numpy's arrays or torch's alike."""

    def layer(name: str, inputs: Any) -> Any:
        return inputs @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    table = layer("table", seen.table).clip(0)
    packages = (layer("package", seen.packages) + layer("context", table)[:, None]).clip(0)
    packages = layer("hidden", packages).clip(0)
    logits = layer("score", packages)[:, :, 0] + _NEVER * (seen.allowed - 1)
    # Whether to accept depends on what it would offer otherwise.
    whole = (layer("offer", (softmax(logits)[:, None] @ packages)[:, 0]) + layer("state", table)).clip(0)
    accept, value = layer("heads", whole).T
    return logits, accept + _NEVER * seen.accepting, value


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def acting(rows: Rows, found: Candidates, chosen: Array, accepts: Array) -> Acts:
    """The act that accepts at some rows, and offers the chosen package at the others."""
    return rows.seats.accepting(rows.to_columns(accepts, False), rows.offering(found.terms, chosen))


@dataclass(frozen=True)
class PackagePlanner(Opponent):
    """The planner with its prior at some tables, as a rule for either seat. It makes its likeliest move."""

    weights: Weights
    prior: Prior

    kind = "planner"

    @property
    def form(self) -> object:
        return id(self.weights)

    def __call__(self, seats: Seats) -> Acts:
        seen, found = observe(rows := Rows(seats), self.prior)
        logits, accept, _ = forward(self.weights, seen, softmax)
        return acting(rows, found, logits.argmax(1), accept > 0)


@cache
def generalist_weights() -> Weights:
    """The weights that ship, which `python -m negotiation.methods.prodsp.generalist` makes."""
    return dict(load_file(GENERALIST))
