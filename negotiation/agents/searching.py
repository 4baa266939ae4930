"""GDP-Zero: a tree search at every turn, against counterparts that the agent imagines."""

from contextlib import suppress
from dataclasses import dataclass, replace

from negotiation.agents.actor import Guidance, PolicyActor
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.search.mcts import best_move
from negotiation.agents.search.selection import SelectionRule
from negotiation.agents.search.world import DialogueWorld
from negotiation.config import SearchSettings
from negotiation.core.dialogue import Dialogue
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Models


@dataclass(frozen=True)
class Searching:
    writer: PolicyActor
    arena: Arena
    settings: SearchSettings
    models: Models
    selection: SelectionRule | None = None

    async def guide(self, dialogue: Dialogue, seed: int) -> Guidance:
        # Expanding the root is mining's way to more pairs, and no part of this method.
        plain = self.settings.model_copy(update={"expand_root": not self.settings.simulations})
        exploring = self.writer.generation.model_copy(update={"temperature": plain.temperature})
        world = DialogueWorld(
            self.arena,
            self.models,
            dialogue,
            plain,
            replace(self.writer, generation=exploring),
            selection=self.selection,
        )
        value = 0.0
        # The agent has to speak even where its own judge is at a loss, or takes the dialogue to be over.
        with suppress(ItemStopped):
            value = await world.root_value(seed)
        try:
            tree = await world.searched(value, seed)
        except ItemStopped:
            # A model that it imagines with has stopped. Its writer has not, and answers without the search.
            return Guidance()
        if (move := best_move(tree)) is None:
            return Guidance()
        tried = ", ".join(f"{child.path[-1]} {child.visits}× {child.q:.2f}" for child in tree.visited())
        return Guidance(strategy=move[0], text=move[1], thoughts=f"Visits and values: {tried}")
