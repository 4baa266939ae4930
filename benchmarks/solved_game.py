"""The true value of a move, where the scripted writer bargains with the rules and the hidden state is known.

It is the clipped SL to expect if every later strategy is the best one, or `failure` without a deal. The writer's next
figure is uniform on a range, which is summed over at `_POINTS` points. Later small talk never helps, and is left out.
"""

from dataclasses import dataclass, field
from statistics import fmean

from negotiation.counterparts.rules import Heard, RuleCounterpart, hear
from negotiation.dialogue import Dialogue, Message, Verdict

_POINTS, _WIDEST_STEP = 6, 0.6
# Of two ways to the same deal, the shorter is better.
_A_TURN = 1e-4


@dataclass(frozen=True)
class SolvedGame:
    counterpart: RuleCounterpart
    failure: float
    _known: dict[object, float] = field(default_factory=dict)

    def value_of(self, dialogue: Dialogue, utterance: str) -> float:
        task = self.counterpart.task
        return self._after(hear(task, dialogue.then(Message(task.agent, utterance))))

    def _after(self, heard: list[Heard]) -> float:
        task, scenario = self.counterpart.task, self.counterpart.scenario
        reactions = list(self.counterpart.reactions(heard))
        reaction, theirs = reactions[-1]
        if reaction == "accept":
            return task.worth(scenario, Verdict("success", "exact", price=theirs)) - _A_TURN * len(heard)
        if reaction == "leave" or len(heard) >= task.max_turns:
            return self.failure
        mine = [task.price.aim_of(scenario, task.agent), *(each.offer for each in heard if each.offer)][-1]
        mood = self.counterpart.mood_after(heard)
        if (state := (len(heard), mine, theirs, mood)) not in self._known:
            shares = ((point + 0.5) / _POINTS * _WIDEST_STEP for point in range(_POINTS))
            offers = (task.price.rounded(mine + share * (theirs - mine), scenario) for share in shares)
            offering = fmean(self._after([*heard, Heard(offer, False, False, theirs)]) for offer in offers)
            self._known[state] = max(offering, self._after([*heard, Heard(theirs, True, False, theirs)]))
        return self._known[state]
