"""GDP-Zero: a tree search at every turn, against counterparts that the agent imagines."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from negotiation.agents.actor import Guidance, PolicyActor
from negotiation.agents.acts.deciders import Choosing, Decision
from negotiation.agents.acts.player import Voice
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.counterparts.population import Population
from negotiation.agents.deciding import labelled_decision
from negotiation.agents.search.mcts import Node, SelectionRule, best_move
from negotiation.agents.search.package_world import PackageWorld
from negotiation.agents.search.world import DialogueWorld, MoveWorld, PlayedWorld
from negotiation.config import SearchSettings
from negotiation.core.dialogue import Dialogue
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Models
from negotiation.game.seats import View
from negotiation.tasks import Task


@dataclass(frozen=True)
class Lookahead:
    """What a search at play time is given."""

    arena: Arena
    models: Models
    settings: SearchSettings
    selection: SelectionRule | None

    async def best(
        self, kind: Callable[..., PlayedWorld], dialogue: Dialogue, seed: int, *parts: object
    ) -> Guidance | None:
        """The most visited move and its words, in a world of that kind. None if a model that it imagines with stops."""
        # Expanding the root is mining's way to more pairs, and no part of this method.
        plain = self.settings.model_copy(update={"expand_root": not self.settings.simulations})
        world, value = kind(self.arena, self.models, dialogue, plain, *parts, selection=self.selection), 0.0
        # The agent has to speak even where its own judge is at a loss, or takes the dialogue to be over.
        with suppress(ItemStopped):
            value = await world.root_value(seed)
        with suppress(ItemStopped):
            if move := best_move(tree := await world.searched(value, seed)):
                return Guidance(strategy=move[0], text=move[1], thoughts=_thoughts(tree))
        return None


def _thoughts(tree: Node[Any]) -> str:
    tried = ", ".join(f"{child.path[-1]} {child.visits}× {child.q:.2f}" for child in tree.visited())
    return f"Visits and values: {tried}"


@dataclass(frozen=True)
class SearchedGame:
    """The search of the game, as a decider. The planner is its prior and plays its rollouts, so it calls no model."""

    task: Task
    opponents: Population
    settings: SearchSettings
    selection: SelectionRule | None

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        known = self.task.view(dialogue, self.task.agent)
        world = PackageWorld(self.task, known, self.opponents, self.settings, seed, self.selection)
        if len(world.acts) == 1:
            return Decision(next(iter(world.acts.values())))
        tree = await world.searched(await world.root_value(seed), seed)
        return Decision(world.acts[world.move_to_play(tree)], thoughts=_thoughts(tree))


@dataclass(frozen=True)
class Searching:
    """The search over strategies, as the guide of a writer."""

    writer: PolicyActor
    lookahead: Lookahead

    async def guide(self, dialogue: Dialogue, seed: int) -> Guidance:
        exploring = self.writer.generation.model_copy(update={"temperature": self.lookahead.settings.temperature})
        writer = replace(self.writer, generation=exploring)
        return await self.lookahead.best(DialogueWorld, dialogue, seed, writer) or Guidance()


@dataclass(frozen=True)
class Searched:
    """The search over the menu with a tuned policy as its prior, as a decider. It imagines its own words only where
    the counterpart would read them."""

    decider: Choosing
    voice: Voice
    lookahead: Lookahead

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        is_read = self.lookahead.arena.population.reads_words
        voice = Voice(self.voice.task, self.voice.reader, self.voice.writer if is_read else None)
        if found := await self.lookahead.best(MoveWorld, dialogue, seed, self.decider, voice):
            return replace(labelled_decision(voice.task, view, str(found.strategy), seed), thoughts=found.thoughts)
        return await self.decider.decide(dialogue, view, seed)
