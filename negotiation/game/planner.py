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

from negotiation.core.seeds import digest
from negotiation.core.spec import Fingerprint
from negotiation.game.belief import ROUNDING, TEMPERATURES, softmax
from negotiation.game.game import Opponent
from negotiation.game.interests import SLACK
from negotiation.game.rows import Array
from negotiation.game.seats import Seats
from negotiation.game.table import Acts

GENERALIST = Path(__file__).with_name("generalist.safetensors")
# The other side's gains whose odds the network is told: within its limit, above it, and three levels beyond.
_LEVELS = (-ROUNDING, 0.03, 0.35, 0.55, 0.75)
_WORTH_ASKING, _WORTH_ASKING_LAST = 1.04, 1.08
NEVER = 1e4
"""What is taken from the logit of a choice that is not allowed."""
ACCEPT, OFFER, STRATEGY, PLACES = range(4)
_TABLE_INPUTS, _PACKAGE_INPUTS, _TABLE_WIDTH, _WIDTH = 47, 37, 64, 48

Weights = Mapping[str, Any]


class Choices(NamedTuple):
    """What a planner chose at each row, from its `inputs`, and the log-probability of that plan. `values` are its own
    estimates of the reward, if it makes any."""

    inputs: Array
    plans: Array
    log_probs: Array
    values: Array | None = None


def inputs_at(seats: Seats) -> Array:
    """The network's inputs, with a row for each open table: those of the table, and then those of each candidate.

    The table's first is 1 where it must accept, -1 where it may not, and 0 where it chooses. A candidate's first says
    whether it may be offered, so a row can be filled up with zeros.
    """
    rows, belief, found = seats.rows, seats.belief, seats.candidates
    may_accept, liked = rows.of(seats.may_accept), belief.liked(found.terms)
    # An offer must ask for enough more than it could accept now to be worth the risk, most of all its last.
    worth_asking = rows.theirs.gains[-1] * (_WORTH_ASKING if seats.moves_left else _WORTH_ASKING_LAST) + SLACK
    allowed = found.legal & (~may_accept | (found.gains > worth_asking))
    if seats.position.manners and not seats.position.is_on_one_number:
        allowed &= ~((found.gains[:, None] > found.gains + SLACK) & (liked[:, None] > liked) & allowed[:, None]).any(0)
    must_accept = ~allowed.any(0) | rows.of(seats.bounds.must_accept) | (seats.answers_last and not seats.moves_left)
    allowed[0] |= ~allowed.any(0)
    table = _of_the_table(seats, np.where(may_accept, must_accept, -1))
    return np.concatenate([table, _of_packages(seats, allowed, liked).reshape(len(table), -1)], 1)


def _of_packages(seats: Seats, allowed: Array, liked: Array) -> Array:
    rows, belief, found = seats.rows, seats.belief, seats.candidates
    own, theirs, gains = rows.own, rows.theirs, belief.prior.gains(found.terms)
    # What they last asked for, and the best that they have refused.
    marks = (belief.asked[:, -1:] - 0.01, belief.refused[:, None] + 0.01)
    odds = [(gains >= level).astype(np.float32) @ belief.weights for level in (*_LEVELS, *marks)]
    expected = gains @ belief.weights
    made = (found.codes[:, None] == own.codes[1:]) & own.stands[1:]
    conceded = np.where(own.stands[-1], own.gains[-1], 1.0) - found.gains
    gap = theirs.stands[-1] * (found.gains - theirs.gains[-1])
    plain = [
        allowed,
        2 * found.gains - 1,
        2 * liked,
        theirs.stands[-1] * 3 * (liked - belief.liked({name: each[-1:] for name, each in theirs.terms.items()})),
        found.gains * expected[:, :, 1].T * 2,
        found.gains * odds[1][:, :, 1].T,
        2 * conceded,
        np.tanh(15 * conceded * rows.top / rows.position.span),
        gap,
        np.tanh(10 * gap),
        np.minimum(made.sum(1), 3) / 2,
        made[:, -1],
        ((found.codes[:, None] == theirs.codes) & theirs.stands).any(1),
    ]
    return np.concatenate([_inputs(plain).T, 2 * expected - 1, *odds], 2)


def _of_the_table(seats: Seats, accepting: Array) -> Array:
    rows, belief, manners = seats.rows, seats.belief, seats.rows.position.manners
    own, theirs, left = rows.own, rows.theirs, seats.moves_left
    heard, stands, room = theirs.stands[-1], own.stands[-1], rows.top / rows.position.span
    # Concessions as shares of the whole range, the latest last.
    their_steps, own_steps = (np.diff(each.gains, axis=0) * room for each in (theirs, own))
    their_steps, own_steps = (np.pad(each, ((2, 0), (0, 0))) for each in (their_steps, -own_steps))
    idle = [(np.cumsum(each[::-1] > 0.002, 0) == 0).sum(0) for each in (their_steps, own_steps)]
    turns = len(seats.own.turns)
    gains = np.stack([belief.asked[:, 0], belief.asked[:, -1], belief.refused], 1) @ belief.weights
    plain = [
        accepting,
        rows.position.has_a_fine_scale,
        manners is not None,
        manners.target / rows.top if manners else 1,
        np.clip(rows.of(seats.bounds.offer) / rows.top, 0, 1),
        *(left == each for each in range(3)),
        2 / (1 + left),
        2 * turns / max(1, turns + left) - 1,
        2 / (1 + turns),
        seats.answers_last,
        rows.position.is_on_one_number,
        rows.position.has_few_packages,
        room,
        heard,
        accepting >= 0,
        np.log1p(left) / 2,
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


def new_weights(seed: int) -> dict[str, Array]:
    """Random weights, under which every move is about as likely as any other."""
    shapes = {
        "table": (_TABLE_INPUTS, _TABLE_WIDTH),
        "package": (_PACKAGE_INPUTS, _WIDTH),
        "context": (_TABLE_WIDTH, _WIDTH),
        "hidden": (_WIDTH, _WIDTH),
        "score": (_WIDTH, 1),
        "offer": (_PACKAGE_INPUTS, _TABLE_WIDTH),
        "state": (_TABLE_WIDTH, _TABLE_WIDTH),
        "whole": (_TABLE_WIDTH, _TABLE_WIDTH),
        "accept": (_TABLE_WIDTH, 2),
        "value": (_TABLE_WIDTH, 1),
    }
    random, weights = np.random.default_rng(seed % 2**64), {}
    for name, (inputs, outputs) in shapes.items():
        scale = (0.1 if outputs <= 2 else 1.0) / np.sqrt(inputs)
        weights[f"{name}.weight"] = (scale * random.standard_normal((inputs, outputs))).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(outputs, np.float32)
    # The context's bias serves both, at a fraction of the cost.
    del weights["package.bias"]
    return with_strategies(weights, 0)


def with_strategies(weights: Weights, count: int) -> dict[str, Array]:
    """The weights with a new head for so many strategies, which are all equally likely."""
    head = np.zeros((_TABLE_WIDTH, max(1, count)), np.float32)
    return {**weights, "strategy.weight": head, "strategy.bias": head[0].copy()}


def forward(
    weights: Weights, inputs: Any, relu: Callable[[Any], Any], softmax: Callable[[Any], Any]
) -> tuple[list[Any], Any]:
    """The logits at each place of a plan, and the value. It takes numpy's arrays or torch's alike.

    A plan has three places: whether to accept, the candidate to offer otherwise, and the strategy that argues it.
    """

    def layer(name: str, inputs: Any) -> Any:
        outputs = inputs @ weights[f"{name}.weight"]
        outputs += weights[f"{name}.bias"]
        return outputs

    # The candidates of all the rows go through each layer as one matrix. They are most of the work.
    rows, seen = len(inputs), inputs[:, _TABLE_INPUTS:].reshape(-1, _PACKAGE_INPUTS)
    table = relu(layer("table", inputs[:, :_TABLE_INPUTS]))
    packages = relu((seen @ weights["package.weight"]).reshape(rows, -1, _WIDTH) + layer("context", table)[:, None])
    packages = relu(layer("hidden", packages.reshape(-1, _WIDTH)))
    offers = (layer("score", packages) + NEVER * (seen[:, :1] - 1)).reshape(rows, -1)
    # Whether to accept depends on what it would offer otherwise.
    offered = (softmax(offers)[:, None] @ seen.reshape(rows, -1, _PACKAGE_INPUTS))[:, 0]
    whole = relu(layer("whole", relu(layer("offer", offered) + layer("state", table))))
    accept = layer("accept", whole)
    accept[:, 1] += NEVER * inputs[:, 0]
    return [accept, offers, layer("strategy", whole)], layer("value", whole)[:, 0]


def chosen(weights: Weights, inputs: Array, draws: Array | None) -> Choices:
    """Samples a plan at each row by three uniform `draws`, or without them takes the likeliest."""
    logits, values = forward(weights, inputs, lambda each: np.maximum(each, 0, out=each), softmax)
    plans, log_probs = np.zeros((len(inputs), PLACES), int), np.zeros(len(inputs))
    for place, odds in enumerate(map(softmax, logits)):
        if draws is None:
            picks = odds.argmax(1)
        else:
            sums = odds.cumsum(1)
            picks = (sums > draws[:, place, None] * sums[:, -1:]).argmax(1)
        counts = plans[:, 0] == 0 if place == OFFER else True
        plans[:, place] = picks * counts
        log_probs += np.log(odds[np.arange(len(odds)), picks]) * counts
    return Choices(inputs, plans, log_probs, values)


def acting(seats: Seats, plans: Array) -> Acts:
    """The act of each row's plan."""
    offer = seats.offering_one_of(seats.candidates.terms, plans[:, OFFER])
    return seats.accepting(seats.rows.to_columns(plans[:, ACCEPT] > 0, False), offer)


@dataclass(frozen=True)
class PackagePlanner(Opponent):
    """The planner with some weights, as a rule for either seat. It makes its likeliest move."""

    weights: Weights

    kind = "planner"

    @property
    def form(self) -> object:
        return id(self.weights)

    def __call__(self, seats: Seats) -> Acts:
        return acting(seats, chosen(self.weights, inputs_at(seats), None).plans)


@cache
def generalist_fingerprint() -> Fingerprint:
    """What results that the shipped weights took part in rest on."""
    return {"the version of generalist": digest(GENERALIST.read_bytes())}


@cache
def generalist() -> PackagePlanner:
    """The planner whose weights ship. `python -m negotiation.methods.prodsp.generalist` makes them."""
    return PackagePlanner(load_file(GENERALIST))
