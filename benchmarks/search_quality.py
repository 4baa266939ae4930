"""Does search find good moves, and are its pairs right?

    python -m benchmarks.search_quality eval.split=valid limit=100 data.generated=1000

Each state is a random turn of a scripted dialogue about a listing of its own. The search is not told the hidden state.
"""

import asyncio
import sys
from dataclasses import replace
from statistics import fmean

from benchmarks.solved_game import SolvedGame
from negotiation import Settings, load_settings
from negotiation.agents.counterparts.rules import RuleCounterpart
from negotiation.agents.play import play
from negotiation.agents.scripted import ScriptedWriter
from negotiation.agents.search.mcts import best_move
from negotiation.agents.search.world import DialogueWorld
from negotiation.commands.resolve import resolve
from negotiation.core.dialogue import Dialogue
from negotiation.core.seeds import derive_seed, random_for
from negotiation.evaluation.intervals import estimate
from negotiation.evaluation.report.labels import figure
from negotiation.game.personas import assigned_persona
from negotiation.game.temperament import Temperament
from negotiation.methods.dmna.tree_pairs import mined
from negotiation.stages.data import stable_order
from negotiation.stages.setup import Setup

SIMULATIONS = (5, 10, 20, 50)
_UTTERANCES = 12


async def solved_state(setup: Setup, scenarios: list, index: int) -> tuple[Dialogue, SolvedGame, int]:
    """With the game against its hidden counterpart, and its seed."""
    task, settings, seed = setup.task, setup.settings, derive_seed(setup.settings.seed, index)
    scenario = scenarios[index % len(scenarios)]
    persona = assigned_persona(index, len(scenarios), settings.seed, held_out=settings.eval.split == "test")
    real = RuleCounterpart(task, scenario, Temperament.drawn(persona, seed))
    episode = await play(task, task.opening(scenario), ScriptedWriter(task), real, setup.arena.referee({}), seed)
    state = random_for(seed).choice(episode.dialogues(task.agent, task.counterpart)[:-1])
    return state, SolvedGame(real, settings.search.failure_value), seed


async def study_state(
    setup: Setup, scenarios: list, index: int, simulations: tuple[int, ...]
) -> tuple[dict[str, float], list[float]]:
    """The true value of each way of choosing a strategy, and by how much each mined pair is truly right."""
    task, settings, writer = setup.task, setup.settings, ScriptedWriter(setup.task)
    state, game, seed = await solved_state(setup, scenarios, index)
    truth = {
        name: fmean([game.value_of(state, await writer.write(state, name, each)) for each in range(_UTTERANCES)])
        for name in task.strategies
    }
    # Exactly, since the best of several sampled means would lie above the true optimum.
    truth |= {name: game.value_of_offering(state) for name, move in task.spec.script.items() if "offer" in move.act}
    prior = await writer.prior(state, seed)
    values = {
        "optimum": max(truth.values()),
        "random": fmean(truth.values()),
        "prior only": truth[max(prior, key=prior.get)],
    }

    world = DialogueWorld(setup.arena, {}, state, settings.search, writer)
    start = await world.root_value(seed)
    for count in simulations:
        tree = await replace(world, settings=settings.search.model_copy(update={"simulations": count})).searched(
            start, seed
        )
        values[f"K = {count}"] = truth[best_move(tree)[0]]
    kept = (await mined(await world.searched(start, seed), world, settings.search, seed)).pairs
    return values, [
        game.value_of(state, each.chosen.utterance) - game.value_of(state, each.rejected.utterance) for each in kept
    ]


def study(settings: Settings, simulations: tuple[int, ...] = SIMULATIONS) -> dict[str, dict]:
    setup = resolve(settings.model_copy(update={"counterpart": "rules", "acts": "text"}))
    scenarios = stable_order(setup.data(settings.eval.split).split.scenarios, settings.seed)
    states = [asyncio.run(study_state(setup, scenarios, index, simulations)) for index in range(settings.limit or 100)]
    listings = [str(index % len(scenarios)) for index in range(len(states))]
    figures = {name: estimate([values[name] for values, _ in states], listings) for name in states[0][0]}
    pairs = [(gap, listing) for (_, gaps), listing in zip(states, listings, strict=True) for gap in gaps]
    for name, holds in {
        "pairs right": lambda gap: gap > 0,
        "pairs wrong by over 0.02": lambda gap: gap < -0.02,
    }.items():
        figures[name] = estimate([float(holds(gap)) for gap, _ in pairs], [listing for _, listing in pairs], True)
    return figures


def gap_closed(figures: dict[str, dict], name: str) -> float:
    best, chance = figures["optimum"]["mean"], figures["random"]["mean"]
    return (figures[name]["mean"] - chance) / (best - chance)


if __name__ == "__main__":
    results = study(load_settings(None, sys.argv[1:]))
    for way, result in results.items():
        closed = f"n = {result['n']}" if way.startswith("pairs") else f"{gap_closed(results, way):.0%} of the gap"
        print(f"{way}: {figure('unreadable', result)}, {closed}")
