"""The true value of a move, where the scripted writer bargains with the rules and the hidden state is known.

It is the clipped SL to expect if every later strategy is the best one, or `failure` without a deal. The writer's next
figure is uniform on a range, which is summed over at `_POINTS` points. Later small talk never helps, and is left out.
"""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from statistics import fmean
from typing import Any

from negotiation.agents.counterparts.rules import Heard, RuleCounterpart, hear
from negotiation.core.dialogue import Dialogue, Message, Verdict

_POINTS, _WIDEST_STEP = 6, 0.6
# Of two ways to the same deal, the shorter is better.
_A_TURN = 1e-4


class _Midway(RuleCounterpart):
    """The same rules, going on from `mood` instead of reading the whole dialogue again."""

    mood: Any
    _price, _holds_anchor, _start, _range = (
        cached_property(getattr(RuleCounterpart, name).fget) for name in ("_price", "_holds_anchor", "_start", "_range")
    )

    def mood_after(self, heard: Sequence[Heard]) -> Any:
        return self._feeling(heard[0], self.mood)[1] if heard else self.mood


class SolvedGame:
    def __init__(self, counterpart: RuleCounterpart, failure: float) -> None:
        self._counterpart, self._failure = counterpart, failure
        self._task, self._scenario = counterpart.task, counterpart.scenario
        self._rules = _Midway(**vars(counterpart))
        self._rounded = partial(self._task.outcome.rounded, scenario=self._scenario)
        self._best = cache(self._best)

    def value_of(self, dialogue: Dialogue, utterance: str) -> float:
        *earlier, latest = hear(self._task, dialogue.then(Message(self._task.agent, utterance)))
        return self._after(latest, *self._position(earlier))

    def value_of_offering(self, dialogue: Dialogue) -> float:
        """Before the writer has drawn its figure."""
        theirs = self._task.outcome.offers_by(self._task.counterpart, dialogue)[-1]
        return self._offering(theirs, *self._position(hear(self._task, dialogue)))

    def _position(self, heard: list[Heard]) -> tuple[int, float, Any]:
        aim = self._task.outcome.aim_of(self._scenario, self._task.agent)
        mine = [aim, *(each.offer for each in heard if each.offer)][-1]
        return len(heard) + 1, mine, self._counterpart.mood_after(heard)

    def _after(self, said: Heard, turn: int, mine: float, mood: Any) -> float:
        self._rules.mood = mood
        ((reaction, theirs),) = self._rules.reactions([said])
        if reaction == "accept":
            deal = Verdict("success", "exact", price=theirs)
            return self._task.outcome.worth(self._scenario, self._task.agent, deal) - _A_TURN * turn
        if reaction == "leave" or turn >= self._task.max_turns:
            return self._failure
        return self._best(theirs, turn + 1, said.offer or mine, self._rules.mood_after([said]))

    def _best(self, theirs: float, turn: int, mine: float, mood: Any) -> float:
        accepting = self._after(Heard(theirs, True, False, theirs), turn, mine, mood)
        return max(accepting, self._offering(theirs, turn, mine, mood))

    def _offering(self, theirs: float, turn: int, mine: float, mood: Any) -> float:
        shares = ((point + 0.5) / _POINTS * _WIDEST_STEP for point in range(_POINTS))
        offers = (self._rounded(mine + share * (theirs - mine)) for share in shares)
        return fmean(self._after(Heard(offer, False, False, theirs), turn, mine, mood) for offer in offers)
