"""What a mining actor does with one root: search it, and make rows of the tree and its pairs."""

from dataclasses import dataclass
from random import Random
from typing import Any

from negotiation.agents.actor import LineActor, PolicyActor, policy_prompt
from negotiation.agents.acts.deciders import ByRule, Choosing
from negotiation.agents.acts.player import Player, Voice
from negotiation.agents.acts.reader import Reader
from negotiation.agents.builder import Builder
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.counterparts.league import as_an_agent
from negotiation.agents.counterparts.population import Population
from negotiation.agents.design import AgentDesign
from negotiation.agents.play import play
from negotiation.agents.search.mcts import Node, SelectionRule
from negotiation.agents.search.world import DialogueWorld, MoveWorld
from negotiation.config import SearchSettings
from negotiation.core.dialogue import Dialogue, Scenario
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Agent, Models
from negotiation.core.seeds import derive_seed, digest, random_for
from negotiation.core.spec import as_stored
from negotiation.game.personas import Persona
from negotiation.game.planner import generalist
from negotiation.game.schedules import exploring
from negotiation.language.utterances import tagged
from negotiation.llm.client.chat import Meter
from negotiation.methods.dmna.menu_world import MenuWorld
from negotiation.methods.dmna.tree_pairs import MinedPair, mined, ranked_moves
from negotiation.runtime.cluster import node_id
from negotiation.runtime.store.tables import Row

Searched = DialogueWorld | MoveWorld | MenuWorld


@dataclass(frozen=True)
class Root:
    """Where a search starts: the prefix of a human dialogue, or a turn of one to be played against a persona."""

    index: int
    scenario: Scenario
    start: Dialogue | Persona


@dataclass(frozen=True)
class SearchJob:
    """Searches from a root: among the moves of a `design` under binding acts, and otherwise among messages. Against
    opponents on columns, it searches the game against those that are `imagined`."""

    arena: Arena
    search: SearchSettings
    seed: int
    design: AgentDesign | None = None
    imagined: Population | None = None
    selection: SelectionRule | None = None
    lines: bool = False

    async def __call__(self, root: Root, models: Models) -> tuple[Row, list[Row]]:
        meter, seed = Meter(models), derive_seed(self.seed, "search", root.index)
        state_id = f"{root.index:06d}-{digest(seed, root.scenario.id)[:8]}"
        row: Row = {"state_id": state_id, "index": root.index, "pairs": 0, "messages": [], "tree": None}
        row |= {"scenario_id": root.scenario.id, "listing": root.scenario.listing, "facts": root.scenario.facts}
        row |= {"node": node_id()}
        try:
            world = await self._world(root, meter.models, seed)
            row |= {"turn": world.task.turns(world.root), "messages": as_stored(world.root.messages)}
            tree: Node[Any] = await world.searched(await world.root_value(seed), seed)
            if isinstance(world, MenuWorld):
                found = ranked_moves(tree, self.search)
            else:
                found = await mined(tree, world, self.search, seed)
        except ItemStopped as stopped:
            return row | {"stop": stopped.reason, "usage": meter.usage}, []
        row |= {"stop": "searched", "usage": meter.usage, "tree": tree.as_data(), "pairs": len(found.pairs)}
        row |= {"dropped_pairs": found.dropped, "missing": tree.total_missing() + found.missing}
        if not (self.design or self.lines):
            siblings = [each.utterance for child in tree.children.values() for each in child.spoken()]
            row |= {"samples": len(siblings), "distinct_samples": len(set(siblings))}
        return row, [{"state_id": state_id, **_pair_columns(world, pair)} for pair in found.pairs]

    async def _world(self, root: Root, models: Models, seed: int) -> Searched:
        arena = self.arena.seated(root.scenario)
        task, temperature = arena.task, self.search.temperature
        if self.imagined:
            player = Player(ByRule(exploring(generalist(), Random(seed))), Voice(task, Reader(task)))
            known = task.view(await self._state(arena, root, player, models, seed), task.agent)
            return MenuWorld(task, known, self.imagined, self.search, derive_seed(seed, "imagined"), self.selection)
        model = models["reference"]
        if self.design:
            voice = Builder(self.design, arena, models).voice()
            decider = Choosing(task, model, temperature, argues=voice.writer is not None, figures_only=True)
            state = await self._state(arena, root, Player(decider, voice), models, seed)
            return MoveWorld(arena, models, state, self.search, decider, voice, selection=self.selection)
        actor = LineActor if self.lines else PolicyActor
        state = await self._state(arena, root, actor(task, model, arena.generation, arena.votes), models, seed)
        sampling = arena.generation.model_copy(update={"temperature": temperature})
        sampler = actor(task, model, sampling, arena.votes)
        return DialogueWorld(arena, models, state, self.search, sampler, selection=self.selection)

    async def _state(self, arena: Arena, root: Root, player: Agent, models: Models, seed: int) -> Dialogue:
        """The root's dialogue. A whole one is played and any turn taken, so late and stalled ones get their share."""
        if isinstance(root.start, Dialogue):
            return root.start
        task, hidden = arena.task, derive_seed(seed, "hidden")
        opening = task.opening(task.completed(root.scenario, hidden))
        if self.imagined:
            counterpart = as_an_agent(task, arena.population.opponent(root.start, hidden))
        else:
            counterpart = await arena.meet(opening.scenario, root.start, hidden, models)
        episode = await play(task, opening, player, counterpart, arena.referee(models), derive_seed(seed, "self-play"))
        if not episode.turns:
            raise ItemStopped(episode.stop)
        stood, random = episode.dialogues(task.agent, task.counterpart)[:-1], random_for(seed, "turn")
        # Every dialogue has a first turn, and in figures they all look alike.
        return random.choices(stood, range(1, len(stood) + 1))[0] if self.design else random.choice(stood)


def _pair_columns(world: Searched, pair: MinedPair) -> Row:
    task, both = world.task, (pair.chosen, pair.rejected)
    if isinstance(world, DialogueWorld):
        prompt = policy_prompt(task, task.view(world.root, task.agent))
        replies = [tagged(each.strategy, each.utterance) for each in both]
    else:
        prompt, replies = world.as_a_choice([each.strategy for each in both])
    chosen, rejected = ([{"role": "assistant", "content": reply}] for reply in replies)
    return {"prompt": prompt, "chosen": chosen, "rejected": rejected, "chosen_q": both[0].q, "rejected_q": both[1].q}
