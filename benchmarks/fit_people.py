"""Fit `counterpart=people` to CraigslistBargain, and say how well it predicts the dialogues that were held out.

python -m benchmarks.fit_people cocoa/test.json [negotiation/game/people.yaml]
"""

import math
import sys
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np
import yaml
from scipy.special import logit, softmax
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from benchmarks.people_corpus import ROLES, TASK, read_parts, shown, without_limits
from negotiation.agents.acts.seat import acts_in, empty_table
from negotiation.agents.counterparts.population import case_at
from negotiation.core.seeds import derive_seed
from negotiation.evaluation.intervals import difference, estimate
from negotiation.game.columns import where
from negotiation.game.game import Game, seats_after
from negotiation.game.interests import SLACK
from negotiation.game.people import ACTS, DEEPEST, FLOORS, Person, features_of, haggling_at, odds_of, score_of, share_of
from negotiation.game.seats import Seats

FIRST_BIDS = ((0.25, 0.5), (0.5, 0.6), (0.6, 0.7), (0.7, 0.8), (0.8, 1.0))
_ITERATIONS, _REPLAYS = 60, 200
_PHASES = ("before a bid", "after a bid")
_HEADER = "# By benchmarks/fit_people.py, from CraigslistBargain (He, Chen, Balakrishnan and Liang, 2018).\n"


@dataclass(frozen=True)
class Answers:
    """One role's answers in some dialogues, in order. Each array's last axis runs over the answers. What rests on the
    hidden floor has a row for each of `FLOORS`. `steps` are the counters' concessions, and NaN for other acts."""

    dialogues: np.ndarray
    listings: np.ndarray
    acts: np.ndarray
    steps: np.ndarray
    ways: np.ndarray
    is_acceptable: np.ndarray
    features: dict[str, np.ndarray]

    @classmethod
    def of(cls, role, dialogues):
        rows = [(place, *row) for place, each in enumerate(dialogues) for row in _answers_in(each, role)]
        *columns, features = zip(*rows, strict=True)
        by_name = {name: np.array([each[name] + 0 * FLOORS for each in features]).T for name in features[0]}
        return cls(*(np.array(each).T for each in columns), by_name)

    @property
    def counters(self):
        return self.acts == "counter"

    @property
    def has_bid(self):
        return self.features["after a bid"][0] > 0

    @property
    def shares(self):
        """The share of its way that each counter went. It is NaN for another act, and where it passes the floor."""
        is_possible = self.steps <= self.ways + SLACK
        return np.where(is_possible, np.clip(self.steps / np.maximum(self.ways, SLACK), 0.01, 0.99), np.nan)


def _answers_in(dialogue, role):
    """A row of `Answers` for each of the role's acts, from the table as `people` would have seen it."""
    scenario = without_limits(dialogue.scenario)
    said, position = list(acts_in(TASK, TASK.opening(scenario))), TASK.deal.position(scenario, role)
    # A few dialogues outlast the task's turns.
    empty = empty_table(TASK)._replace(max_turns=len(dialogue.acts))
    for speaker, act in zip(cycle(ROLES), dialogue.acts):
        if speaker == role:
            seats = seats_after(empty, said, role, position, Person(0, {}))
            table, step = haggling_at(seats, FLOORS), np.nan
            if act.kind == "offer":
                discount = 1 - act.terms["price"] / dialogue.list_price
                step = (discount if role == "seller" else DEEPEST - discount) - table.given
            name = {"offer": "counter", "talk": "hold"}.get(act.kind, act.kind)
            yield scenario.listing, name, step, table.way, table.is_acceptable, features_of(seats, table)
        said.append((speaker, act, True))


def likelihoods(own, answers):
    """For each floor and answer: the probability of the act, and that times the density of a counter's size."""
    features, shares = answers.features, answers.shares
    odds = odds_of(own, features, answers.is_acceptable)
    of_the_act = sum(odds[act] * (answers.acts == act) for act in ACTS)
    density = norm.pdf(logit(shares), score_of(own["share"], features), score_of(own["spread"], features))
    density = np.nan_to_num(density / (shares * (1 - shares) * answers.ways))
    return of_the_act, of_the_act * np.where(answers.counters, density, 1.0)


def beliefs(own, answers):
    """For each answer, the probability of each floor: given that person's earlier answers, and given all of them."""
    evidence = np.log(likelihoods(own, answers)[1] + 1e-30)
    before, after = np.empty_like(evidence), np.empty_like(evidence)
    for places in np.split(np.arange(len(answers.acts)), np.flatnonzero(np.diff(answers.dialogues)) + 1):
        so_far = evidence[:, places].cumsum(1)
        before[:, places], after[:, places] = so_far - evidence[:, places], so_far[:, -1:]
    return (softmax(np.log(own["floors"])[:, None] + each, axis=0) for each in (before, after))


def fitted(answers):
    """One role's coefficients, by expectation-maximisation over the hidden floors. The act is a multinomial regression,
    the log-odds of a counter's share a linear one, and the floors are a normal distribution that is cut off."""
    names, rows = list(answers.features), np.stack(list(answers.features.values()), axis=-1)
    # Most floors give an answer the same row, so the regression of the acts takes each only once.
    labels = np.broadcast_to([ACTS.index(each) for each in answers.acts], rows.shape[:2])
    distinct, places = np.unique(np.dstack([rows, labels]).reshape(labels.size, -1), axis=0, return_inverse=True)
    is_sized, is_first = ~np.isnan(answers.shares), np.diff(answers.dialogues, prepend=-1) > 0
    sized, log_odds = rows[is_sized], logit(answers.shares[is_sized])
    powers = np.column_stack([FLOORS, FLOORS**2]) / DEEPEST

    acts = LogisticRegression(C=1, fit_intercept=False, max_iter=1000, warm_start=True)
    own = {**{part: {} for part in (*ACTS, "share")}, "spread": dict.fromkeys(_PHASES, 1.0), "floors": 1 + 0 * FLOORS}
    for _ in range(_ITERATIONS):
        _, weights = beliefs(own, answers)
        acts.fit(distinct[:, :-1], distinct[:, -1], np.bincount(places.ravel(), weights.ravel()))
        shares = Ridge(alpha=3, fit_intercept=False).fit(sized, log_odds, weights[is_sized])
        errors = (log_odds - shares.predict(sized)) ** 2
        floors = PoissonRegressor(alpha=0, solver="newton-cholesky").fit(powers, weights[:, is_first].mean(1))
        linear = zip((*ACTS, "share"), (*acts.coef_, shares.coef_), strict=True)
        own = {part: dict(zip(names, each.round(2).tolist(), strict=True)) for part, each in linear}
        in_phase = {name: weights[is_sized] * sized[:, names.index(name)] for name in _PHASES}
        own["spread"] = {name: round(math.sqrt(np.average(errors, weights=each)), 2) for name, each in in_phase.items()}
        own["floors"] = np.maximum(1e-4, floors.predict(powers)).round(4).tolist()
    return own


def coefficients_of(dialogues):
    return {role: fitted(Answers.of(role, dialogues)) for role in ROLES}


def losses(own, fitting, tested):
    """By measure: the tested answers' listings, their losses under the fit, and those under the fitting answers' base
    rates or mean. These are taken apart before and after the buyer's first offer. Sums are in % of the list price."""
    belief, _ = beliefs(own, tested)
    odds = (belief * likelihoods(own, tested)[0]).sum(0)
    alike = fitting.has_bid == tested.has_bid[:, None]
    rates = (alike & (fitting.acts == tested.acts[:, None])).sum(1) / alike.sum(1)
    found = {"log loss of the next act": (tested.listings, -np.log(odds), -np.log(rates))}

    belief = belief * odds_of(own, tested.features, tested.is_acceptable)["counter"] * (tested.ways > 0)
    share = np.mean([share_of(own, tested.features, noise) for noise in norm.ppf(np.arange(0.025, 1, 0.05))], axis=0)
    expected = (belief * share * tested.ways).sum(0) / belief.sum(0)
    for name, has_bid in (("squared error of a counter", True), ("of an opening offer", False)):
        known, asked = (each.counters & (each.has_bid == has_bid) for each in (fitting, tested))
        errors = (100 * (guess - tested.steps[asked]) for guess in (expected[asked], fitting.steps[known].mean()))
        found[name] = (tested.listings[asked], *map(np.square, errors))
    return found


def replayed(dialogues, coefficients, completed=without_limits):
    """Each dialogue's prices, as shares of the list price and NaN without a deal, in many games against the seller.

    The buyer makes its own offers in order, and accepts a price that is no higher than its next one. A record ends
    where its own seller made it end, so from there the fitted buyer plays on.
    """
    seeds = np.random.default_rng(0).integers(2**31, size=(2, _REPLAYS, len(dialogues)))
    seller, buyer = (Person(each, coefficients) for each in seeds)
    game = Game.batch([case_at(TASK, TASK.opening(completed(each.scenario)), seller) for each in dialogues])
    memory, bids = None, [iter(each.bids) for each in dialogues]
    while game.is_under_way:
        memory = buyer.remember(Seats(game.table, game.role, game.position, memory))
        seats, bid = Seats(game.table, game.role, game.position, memory), np.array([next(each, 0) for each in bids])
        own = seats.accepting(seats.theirs["price"] <= bid, seats.offering({"price": bid}))
        game = game.step(where(bid > 0, own, buyer(seats)))
    return np.where(game.table.agreed, game.table.terms["price"] / [each.list_price for each in dialogues], np.nan).T


def with_a_drawn_limit(scenario):
    return TASK.completed(scenario, derive_seed(scenario.id))


def deals_and_prices(prices, listings):
    """The share of deals and their mean price, from a row of prices for each dialogue."""
    prices, listings = np.array(prices, dtype=float), np.array(listings)
    dealt = ~np.isnan(prices)
    return (
        estimate(dealt.mean(1).tolist(), listings.tolist(), proportion=True),
        estimate(prices[dealt].tolist(), listings[dealt.nonzero()[0]].tolist()),
    )


def print_predictions(coefficients, fitting, tested):
    print("| Role | Measure | Answers | Fitted | Base rates, or the mean | Difference |")
    for role in ROLES:
        found = losses(coefficients[role], Answers.of(role, fitting), Answers.of(role, tested))
        for name, (listings, own, base) in found.items():
            gain = difference((own - base).tolist(), listings.tolist())
            print(f"| {role} | {name} | {len(own)} | {own.mean():.3f} | {base.mean():.3f} | {shown(gain, 3)} |")


def print_replays(coefficients, tested):
    print("| First offer | Dialogues | Deals: people | replayed | with drawn limits | Price: the same three |")
    for low, high in FIRST_BIDS:
        own = [each for each in tested if each.bids and low <= each.bids[0] / each.list_price < high]
        listings = [each.scenario.listing for each in own]
        theirs = deals_and_prices([[each.price] for each in own], listings)
        ours = deals_and_prices(replayed(own, coefficients), listings)
        limited = deals_and_prices(replayed(own, coefficients, with_a_drawn_limit), listings)
        cells = [shown(each) for three in zip(theirs, ours, limited, strict=True) for each in three]
        print(f"| {low} to {high} | {len(own)} | {' | '.join(cells)} |")


def main(path, out=None):
    fitting, held_out = read_parts(path)
    coefficients = coefficients_of(fitting)
    if out:
        Path(out).write_text(
            _HEADER + yaml.safe_dump(coefficients, default_flow_style=None, width=118, sort_keys=False)
        )
    print(f"Fitted on {len(fitting)} dialogues, and scored on {len(held_out)} of other listings.")
    print_predictions(coefficients, fitting, held_out)
    print_replays(coefficients, held_out)


if __name__ == "__main__":
    main(*sys.argv[1:])
