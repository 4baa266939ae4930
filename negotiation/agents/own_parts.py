"""A user's own decider, writer, refiner and selection rule, in the forms that the built-in ones have."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from negotiation.agents.actor import Actor
from negotiation.agents.acts.deciders import Decision
from negotiation.agents.plugins import Plugin, result_of
from negotiation.agents.reflexion import Drafter
from negotiation.agents.search.selection import Arm
from negotiation.agents.search.tree import Node
from negotiation.core.dialogue import Act, Dialogue
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Move
from negotiation.core.seeds import derive_seed
from negotiation.game.menu import View


def _refused(plugin: Plugin, wanted: str, returned: object) -> UserError:
    return UserError(f"{plugin.setting}={plugin.name} must return {wanted}, not {returned!r:.60}.")


@dataclass(frozen=True)
class _Own:
    plugin: Plugin

    @cached_property
    def _function(self) -> Any:
        return self.plugin.made()


class OwnDecider(_Own):
    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        menu = view.menu()
        chosen = await result_of(self._function(dialogue, dict(menu), view.figures, seed))
        if not isinstance(chosen, str | Act):
            raise _refused(self.plugin, "a move of the menu or an Act", chosen)
        return Decision(menu.get(chosen), choice=chosen) if isinstance(chosen, str) else Decision(chosen)


class OwnWords(_Own):
    async def __call__(self, dialogue: Dialogue, act: Act | None, strategy: str | None, note: str, seed: int) -> str:
        if not isinstance(words := await result_of(self._function(dialogue, act, strategy, note, seed)), str):
            raise _refused(self.plugin, "text", words)
        return words


@dataclass(frozen=True)
class OwnActor(Actor):
    """Without binding acts, a user's writer writes the whole message."""

    words: OwnWords = field(kw_only=True)

    async def draft(self, dialogue: Dialogue, seed: int, note: str = "") -> Move:
        strategy, note = self.guidance.strategy, f"{self.guidance.note}\n\n{note}".strip()
        if not (text := (await self.words(dialogue, None, strategy, note, seed)).strip()):
            raise ItemStopped("agent_silent")
        return Move(text, strategy)


@dataclass(frozen=True)
class OwnRefiner(_Own):
    drafter: Drafter

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        """It can only choose among drafts, each of which has passed the checks of any other."""
        drafts: list[Move] = []

        async def draft(own_seed: int, note: str = "") -> Move:
            is_the_first = own_seed == seed and not note
            made = self.drafter.act(dialogue, seed) if is_the_first else self.drafter.draft(dialogue, own_seed, note)
            drafts.append(move := await made)
            return move

        if (chosen := await result_of(self._function(dialogue, draft, seed))) not in drafts:
            raise _refused(self.plugin, "one of its drafts", chosen)
        return drafts[drafts.index(chosen)]


class OwnSelection(_Own):
    def __call__(self, node: Node[Any], priors: Mapping[str, float], value: float, seed: int) -> str:
        visited = {child.path[-1]: child for child in node.visited()}
        arms = [
            Arm(move, child.visits, child.q, prior) if (child := visited.get(move)) else Arm(move, 0, value, prior)
            for move, prior in priors.items()
        ]
        with self.plugin.answerable():
            chosen = self._function(list(arms), derive_seed(seed, node.path, node.visits))
        if chosen not in arms:
            raise _refused(self.plugin, "one of its arms", chosen)
        return arms[arms.index(chosen)].move
