"""GDP-Zero: a tree search at every turn, against counterparts that the agent imagines."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from negotiation.agents.actor import Guidance, PolicyActor
from negotiation.agents.acts.deciders import Choosing, Decision
from negotiation.agents.acts.player import Voice
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.deciding import labelled_decision
from negotiation.agents.search.mcts import SelectionRule, best_move
from negotiation.agents.search.world import DialogueWorld, MoveWorld, PlayedWorld
from negotiation.config import SearchSettings
from negotiation.core.dialogue import Dialogue
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Models
from negotiation.game.seats import View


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
                tried = ", ".join(f"{child.path[-1]} {child.visits}× {child.q:.2f}" for child in tree.visited())
                return Guidance(strategy=move[0], text=move[1], thoughts=f"Visits and values: {tried}")
        return None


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
    """The search over moves, as a decider. It imagines its own words only where the counterpart would read them."""

    decider: Choosing
    voice: Voice
    lookahead: Lookahead

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        is_read = self.lookahead.arena.population.reads_words
        voice = Voice(self.voice.task, self.voice.reader, self.voice.writer if is_read else None)
        if found := await self.lookahead.best(MoveWorld, dialogue, seed, self.decider, voice):
            return replace(labelled_decision(voice.task, view, str(found.strategy), seed), thoughts=found.thoughts)
        return await self.decider.decide(dialogue, view, seed)
