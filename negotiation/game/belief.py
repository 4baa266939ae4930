"""A belief about the other side: guesses at its interests, reweighted by each of its offers and refusals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from negotiation.game.position import Package, Position
from negotiation.game.rows import Array, Rows

GUESSES = 48
TEMPERATURES = np.array([0.08, 0.2, 1.0], np.float32)
"""There are three beliefs. Each takes an offer to be drawn by a softmax of its maker's gain, at one of these."""

# A limit holds on each issue. So that gains can still be added up, a value beyond it costs more than all are worth.
_BEYOND_A_LIMIT = np.float32(3)
# Gains are in float32, which rounds a value at its limit to either side.
ROUNDING = 1e-5
# The odds of an offer that has nothing to do with its maker's gain, beside those of an average one.
_WHIM = 0.02
# A repeated offer says less than a new one, and each new one less than the one before.
_REPEATED, _LATER = 0.2, 0.8
# Few refuse what gives them this share of their best.
_GOOD_ENOUGH = 0.8
# The most, in log odds, that one kind of evidence counts against a guess. A stranger may not behave as modelled.
_MOST_DOUBT = 5.0
# In choosing a package, a value beyond a limit costs only this, so that a doubtful guess does not outweigh the rest.
_DISLIKE = np.float32(0.6)


@dataclass(frozen=True)
class Prior:
    """Guesses at the other side's interests, for each of some tables. Every array has shape [table, ..., guess].

    A guess's gains are shares of its own top. `worths` has each issue's part in them: for each option, or else at its
    `origin` and for each unit beyond that. `log_odds` are 0, or -inf at a place that holds no guess. `log_means` are
    the normalisers of the softmax, for each issue and temperature.
    """

    worths: Mapping[str, Array]
    origins: Mapping[str, Array]
    no_deal: Array
    log_odds: Array
    log_means: Array

    @classmethod
    def of(cls, guesses: Sequence[Position]) -> Self:
        """The prior at one table, under which these guesses are equally likely."""
        count, guesses = len(guesses[:GUESSES]), [guesses[place % len(guesses)] for place in range(GUESSES)]
        batch = Position.stacked(guesses)
        scale, worths, origins, spread = np.where(batch.top > 0, batch.top, 1.0), {}, {}, {}
        for place, (name, interest, weight) in enumerate(batch.parts):
            # A guess of no weight on an issue still has its limit there.
            share = np.maximum(weight, 1e-3) / scale
            if options := interest.issue.options:
                spread[name] = np.arange(len(options))[:, None]
                own = interest.worth(spread[name])
                table = own * weight / scale - _BEYOND_A_LIMIT * (own < 0)
            else:
                ends = [end for each in guesses for end in (each.parts[place][1].opening, each.parts[place][1].worst)]
                low, width = min(ends), max(ends) - min(ends) or 1.0
                spread[name], origins[name] = np.linspace(low, low + width, 9)[:, None], np.array([low])
                at_low, at_high = interest.worth(np.array([[low], [low + width]])) * share
                table = np.stack([at_low, (at_high - at_low) / width])
            worths[name] = table[None].astype(np.float32)
        no_deal = (batch.no_deal / scale)[None].astype(np.float32)
        log_odds = np.where(np.arange(GUESSES) < count, 0, -np.inf)[None].astype(np.float32)
        unscaled = cls(worths, origins, no_deal, log_odds, no_deal)
        # The softmax over packages is a product of one for each issue.
        log_means = [
            np.logaddexp.reduce(unscaled.worth(name, values) / TEMPERATURES[:, None, None], 1) - np.log(len(values))
            for name, values in spread.items()
        ]
        return cls(worths, origins, no_deal, log_odds, np.array([log_means], np.float32))

    @classmethod
    def stacked(cls, priors: Sequence[Self]) -> Self:
        """The priors of a batch. An issue may have more options at some tables than at others."""
        worths = {}
        for name in priors[0].worths:
            tables = [each.worths[name][0] for each in priors]
            worths[name] = np.zeros((len(priors), max(map(len, tables)), GUESSES), np.float32)
            for place, table in enumerate(tables):
                worths[name][place, : len(table)] = table
        origins = {name: np.concatenate([each.origins[name] for each in priors]) for name in priors[0].origins}
        others = zip(*((each.no_deal, each.log_odds, each.log_means) for each in priors), strict=True)
        return cls(worths, origins, *map(np.concatenate, others))

    def take(self, tables: Array) -> Self:
        """The priors at some tables. A single prior holds at them all."""

        def taken(array: Array) -> Array:
            return array.take(tables, 0, mode="clip")

        by_issue = ({name: taken(each) for name, each in part.items()} for part in (self.worths, self.origins))
        return type(self)(next(by_issue), next(by_issue), *map(taken, (self.no_deal, self.log_odds, self.log_means)))

    def worth(self, name: str, values: Array) -> Array:
        """An issue's part in each guess's gain, as [table, value, guess], for values of shape [value, table]."""
        table = self.worths[name]
        if name not in self.origins:
            return np.asarray(table[np.arange(len(table))[:, None], values.T])
        worth = table[:, :1] + table[:, 1:] * (values - self.origins[name]).T[:, :, None].astype(np.float32)
        return np.asarray(worth - _BEYOND_A_LIMIT * (worth < -ROUNDING))

    def gains(self, terms: Package) -> Array:
        """Each guess's gain, with shape [table, package, guess], for packages of shape [package, table]."""
        gains = -self.no_deal[:, None]
        for name, values in terms.items():
            gains = gains + self.worth(name, values)
        return np.asarray(np.clip(gains, -0.5, 1.5, out=gains))


class Belief:
    """The prior after the offers at some rows. It is a function of the acts, and of no fact of the other side's.

    `weights` has shape [row, guess, temperature]. `asked` holds each guess's gain from their offers, and `refused` from
    the best of ours, with shapes [row, offer, guess] and [row, guess].
    """

    def __init__(self, rows: Rows) -> None:
        self.prior = prior = rows.position.prior()
        own, theirs = rows.own, rows.theirs
        self._is_small = rows.position.is_on_one_number or rows.position.has_few_packages
        self.asked, offered = prior.gains(theirs.terms), prior.gains(own.terms)
        made, heard = own.stands.T[:, :, None], theirs.stands.T[:, :, None]
        self.refused = np.where(made, offered, np.float32(-0.5)).max(1)

        is_earlier = np.tri(len(theirs.codes), k=-1, dtype=bool)[:, :, None] & theirs.stands
        self.is_new = theirs.stands & ~(is_earlier & (theirs.codes == theirs.codes[:, None])).any(1)
        counts = theirs.stands * np.where(self.is_new, 1, _REPEATED) * _LATER ** (self.is_new.cumsum(0) - 1.0)
        self._theirs, self._counts, temperatures = (
            theirs.terms,
            counts.T[:, None].astype(np.float32),
            TEMPERATURES[:, None],
        )
        worths = (self.asked + prior.no_deal[:, None])[:, :, None]
        log_odds = self._evidence(worths / temperatures - prior.log_means.sum(1)[:, None])

        # Few offer what is beyond their limit, ask for more than before, or refuse more than they then ask for.
        is_beyond = (heard & (self.asked < -ROUNDING)).any(1)
        rise = (np.diff(self.asked[:, 1:], axis=1) * heard[:, 1:-1]).max(1, initial=0)
        hoped = np.minimum(np.where(heard, self.asked, np.float32(1)), np.float32(_GOOD_ENOUGH))
        passed_up = ((offered - hoped) * made)[:, 1:].max(1, initial=0)
        for doubt in (rise / 2, 2 * passed_up):
            log_odds -= np.minimum(doubt[:, None] / temperatures, _MOST_DOUBT)
        log_odds += (prior.log_odds - np.float32(2 * _MOST_DOUBT) * is_beyond)[:, None]
        self.weights = np.ascontiguousarray(softmax(log_odds).transpose(0, 2, 1))

    def _evidence(self, log_odds: Array) -> Array:
        """The log-likelihood of their offers, from each one's log odds. Those have shape [row, offer, ...]."""
        each = np.log(np.exp(np.minimum(log_odds, 20)) + np.float32(_WHIM))
        return np.asarray((self._counts @ each.reshape(*each.shape[:2], -1)).reshape(len(each), *each.shape[2:]))

    @cached_property
    def _by_issue(self) -> dict[str, Array]:
        """Weights for the guesses on each issue alone, with shape [row, guess, 1]. On many issues no one guess is right
        on all of them, so each issue's are weighed by the offers on that issue."""
        found, prior = {}, self.prior
        for place, (name, values) in enumerate(self._theirs.items()):
            log_odds = prior.worth(name, values) / TEMPERATURES[0] - prior.log_means[:, place, :1]
            found[name] = softmax(self._evidence(log_odds) + prior.log_odds)[:, :, None]
        return found

    def liking(self, name: str, values: Array) -> Array:
        """Their expected gain from values of one issue. Both have shape [value, row]."""
        weights = self.weights[:, :, 1:2]
        weights = weights if self._is_small else (weights + self._by_issue[name]) / 2
        worths = self.prior.worth(name, values)
        worths += (_BEYOND_A_LIMIT - _DISLIKE) * (worths < -_BEYOND_A_LIMIT / 2)
        return np.asarray((worths @ weights)[:, :, 0].T)

    def liked(self, terms: Package) -> Array:
        """Their expected gain from packages of shape [package, row]."""
        return np.asarray(sum(self.liking(name, values) for name, values in terms.items()))


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))
