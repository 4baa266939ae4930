"""A user's `Opponent` on columns, named as `module:name`."""

import inspect
from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, is_dataclass
from random import Random
from typing import Any

from negotiation.agents.counterparts.league import League
from negotiation.agents.plugins import Plugin
from negotiation.core.dialogue import Act
from negotiation.core.errors import UserError
from negotiation.core.seeds import derive_seed
from negotiation.core.spec import Fingerprint, unkeyed
from negotiation.game.columns import anywhere, negated
from negotiation.game.game import Opponent
from negotiation.game.interests import SLACK
from negotiation.game.personas import Persona
from negotiation.game.seats import Seats, are_the_same
from negotiation.game.table import Acts


def makes_an_opponent(plugin: Plugin) -> bool:
    """An `Opponent` class does, and so does a function of no parameters. A whole agent's factory takes a context."""
    return _is_a_kind(plugin.code) or not inspect.signature(plugin.code).parameters


def _is_a_kind(code: Any) -> bool:
    return isinstance(code, type) and issubclass(code, Opponent)


@dataclass(frozen=True)
class _Checked(Opponent):
    """It hands the user's code copies, so that no change in place reaches another game or branch, and it holds that
    code's acts to its limits."""

    plugin: Plugin
    own: Opponent

    @property
    def form(self) -> object:
        return self.plugin.name, self.own.form

    def _asked(self, method: str, seats: Seats, *more: object) -> Any:
        seats = copy(seats)
        own, seats.memory = deepcopy((self.own, seats.memory))
        with self.plugin.answerable():
            return getattr(own, method)(seats, *more)

    def remember(self, seats: Seats) -> Any:
        return self._asked("remember", seats)

    def cues(self, seats: Seats, act: Act) -> list[str]:
        return list(self._asked("cues", seats, act))

    def __call__(self, seats: Seats) -> Acts:
        if not isinstance(acts := self._asked("__call__", seats), Acts):
            raise UserError(f"{self.plugin.name} must return Acts, not {acts!r:.60}.")
        position = seats.position
        retreats = position.firm_concessions & seats.stands & (position.gain(acts.terms) > seats.asking + SLACK)
        is_illegal = negated(position.allows(acts.terms)) | (retreats & negated(are_the_same(acts.terms, seats.theirs)))
        if anywhere((acts.offers & is_illegal) | (acts.accepts & negated(seats.may_accept))):
            raise UserError(f"{self.plugin.name} made an act that is not legal. Make acts with the methods of Seats.")
        return acts


@dataclass(frozen=True)
class OwnOpponents(League):
    """The opponents that a user's class draws, or that a user's function returns."""

    plugin: Plugin = unkeyed()

    def also_rests_on(self) -> Fingerprint:
        return {"the counterpart's code": self.plugin.version}

    @property
    def plugins(self) -> Sequence[Plugin]:
        return [self.plugin]

    def opponent(self, persona: Persona, seed: int) -> _Checked:
        code = self.plugin.code
        with self.plugin.answerable():
            own: Any = code.drawn(persona, Random(derive_seed(seed, "opponent"))) if _is_a_kind(code) else code()
        if not (isinstance(own, Opponent) and is_dataclass(own) and own.__dataclass_params__.frozen):
            raise UserError(
                f"{self.plugin.name} must make an Opponent that is a frozen dataclass, and keeps any state by "
                "`remember`. The factory of a whole agent takes a context."
            )
        return _Checked(self.plugin, own)

    def described(self, persona: Persona, seed: int) -> tuple[str, str]:
        own = self.opponent(persona, seed).own
        return own.kind, repr(own)
