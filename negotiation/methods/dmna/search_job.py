"""What a mining actor does with one root: search it, and make rows of the tree and its pairs."""

from dataclasses import dataclass

from negotiation.agents.actor import PolicyActor, policy_prompt
from negotiation.client.meter import Meter
from negotiation.config import SearchSettings
from negotiation.core.dialogue import Dialogue, Scenario
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Models
from negotiation.core.seeds import derive_seed, digest, random_for
from negotiation.core.stored_form import as_stored
from negotiation.counterparts.arena import Arena
from negotiation.counterparts.personas import Persona
from negotiation.evaluation.play import play
from negotiation.language.utterances import tagged
from negotiation.runtime.cluster import node_id
from negotiation.runtime.store.shards import Row
from negotiation.search.pairs import Candidate, Pair, mined
from negotiation.search.world import DialogueWorld


@dataclass(frozen=True)
class Root:
    """The prefix of a human dialogue, or a persona to play against first."""

    index: int
    scenario: Scenario
    start: Dialogue | Persona


@dataclass(frozen=True)
class SearchJob:
    arena: Arena
    search: SearchSettings
    seed: int

    async def __call__(self, root: Root, models: Models) -> tuple[Row, list[Row]]:
        task, meter = self.arena.task, Meter(models)
        seed = derive_seed(self.seed, "search", root.index)
        state_id = f"{root.index:06d}-{digest(seed, root.scenario.id)[:8]}"
        row: Row = {
            "state_id": state_id,
            "index": root.index,
            "node": node_id(),
            "pairs": 0,
            "messages": [],
            "tree": None,
        }
        row |= {"scenario_id": root.scenario.id, "listing": root.scenario.listing, "facts": root.scenario.facts}
        try:
            world = await self._world(root, meter.models, seed)
            row |= {"turn": task.turns(world.root), "messages": as_stored(world.root.messages)}
            tree = await world.searched(await world.root_value(seed), seed)
            found = await mined(tree, world, self.search, seed)
        except ItemStopped as stopped:
            return row | {"stop": stopped.reason, "usage": meter.usage}, []
        row |= {"stop": "searched", "usage": meter.usage, "tree": tree.as_data(), "pairs": len(found.pairs)}
        row |= {"dropped_pairs": found.dropped, "missing": tree.total_missing() + found.missing}
        siblings = [each.utterance for child in tree.children.values() for each in child.spoken()]
        row |= {"samples": len(siblings), "distinct_samples": len(set(siblings))}
        prompt = policy_prompt(task, task.view(world.root, task.agent))
        return row, [{"state_id": state_id, "prompt": prompt, **_pair_columns(pair)} for pair in found.pairs]

    async def _world(self, root: Root, models: Models, seed: int) -> DialogueWorld:
        arena, task, state = self.arena, self.arena.task, root.start
        if not isinstance(state, Dialogue):
            # The whole dialogue is played, and any of its turns taken, so that late and stalled ones get their share.
            player = PolicyActor(task, models["reference"], arena.generation, arena.votes)
            counterpart = await arena.meet(root.scenario, state, derive_seed(seed, "hidden"), models)
            opening, luck = task.opening(root.scenario), derive_seed(seed, "self-play")
            episode = await play(task, opening, player, counterpart, arena.referee(models), luck)
            if not episode.turns:
                raise ItemStopped(episode.stop)
            state = random_for(seed, "turn").choice(episode.dialogues(task.agent, task.counterpart)[:-1])
        exploring = arena.generation.model_copy(update={"temperature": self.search.temperature})
        writer = PolicyActor(task, models["reference"], exploring, arena.votes)
        return DialogueWorld(arena, models, state, writer, self.search)


def _pair_columns(pair: Pair) -> Row:
    def reply(candidate: Candidate) -> list[Row]:
        return [{"role": "assistant", "content": tagged(candidate.strategy, candidate.utterance)}]

    chosen, rejected = pair.chosen, pair.rejected
    return {"chosen": reply(chosen), "rejected": reply(rejected), "chosen_q": chosen.q, "rejected_q": rejected.q}
