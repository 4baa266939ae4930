"""`negotiate tournament`: every agent against every agent, on both sides."""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from typing import Any
from urllib.parse import quote

from negotiation.commands.resolve import resolve, workspace_for
from negotiation.commands.results import publish_pooled, seeds_in
from negotiation.commands.running import Schedule
from negotiation.commands.settings import met_the_league, over_run
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.episode import Episode
from negotiation.core.errors import UserError
from negotiation.evaluation.comparison import compare, summarise
from negotiation.evaluation.metrics import own_metrics, use_metrics
from negotiation.evaluation.report.summary import PlayedAgent
from negotiation.evaluation.stage.stage import Evaluation
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.runtime.progress import say
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.setup import Setup


def _rounds(asked: Settings) -> dict[str, Setup]:
    """The rounds, by folder. In each, all the agents take one side against one of them."""
    if seeds := seeds_in(RunFolder(asked.out)):
        raise UserError(f"A tournament takes one run, such as out={asked.out.rstrip('/')}/seed-{seeds[0]}.")
    first = resolve(over_run(asked))
    task, agents = first.task, first.settings.agents
    if first.settings.acts == "text" or not task.has_a_deal or len(task.spec.sides) < 2:
        raise UserError(
            f"A tournament needs a deal by binding acts, and two `sides`. task={task.spec.name} lacks that here."
        )
    if len(agents) < 2:
        raise UserError("A tournament needs two `agents` or more.")
    # Where each case names the agent's role, the cases have both.
    sides = [first.settings.side] if task.spec.agent_fact else task.spec.sides
    # One `script` plays every round: the one that the run's own opponents tune.
    own: dict[str, Any] = {"agents": agents, "train_against": None, "eval.quality": False, "eval.show": None}
    own["validate_against"] = first.validating.population.counterpart

    rounds = {}
    for side, opponent in product(sides, agents):
        settings = with_values(over_run(asked), own | {"side": side, "counterpart": opponent})
        out = f"{settings.out.rstrip('/')}/tournament/{side or 'either'}/{quote(opponent, safe='')}"
        if own["validate_against"] != "league" and met_the_league(RunFolder(out), opponent):
            settings = with_values(settings, {"validate_against": "league"})
        rounds[out] = resolve(settings)
    return rounds


def tournament_calls(asked: Settings) -> list[tuple[str, dict[str, int]]]:
    return [
        (f"against {setup.settings.counterpart}: {label}", calls)
        for setup in _rounds(asked).values()
        for label, calls in Schedule(setup, [Evaluation.of(setup)], trains=False).estimate()
    ]


def tournament(asked: Settings) -> dict[str, Any]:
    """Plays every round, and returns what metrics.json in `tournament` under `out` holds."""
    rounds, run = _rounds(asked), RunFolder(asked.out)
    first = next(iter(rounds.values()))
    settings, further = first.settings, own_metrics(first.settings.eval)
    episodes, played = defaultdict[str, list[Episode]](list), defaultdict[str, list[PlayedAgent]](list)
    for number, (out, setup) in enumerate(rounds.items()):
        side, opponent = setup.settings.side, str(setup.settings.counterpart)
        say(f"Round {number + 1} of {len(rounds)}: as {side or 'either side'}, against {opponent}")
        # Weights for one side play the other too, by the same figures.
        with workspace_for(setup, out).working() as workspace:
            for stage in run.trained:
                workspace.folder.borrow(run, stage)
            (evaluation := Evaluation.of(setup)).run(workspace)
        folder, size = workspace.folder, evaluation.count
        for agent, own in read_episodes(folder).items():
            if agent in settings.agents:
                episodes[agent] += [_met(one, side, opponent, number * size) for one in own]
                played[agent].append(PlayedAgent(folder, agent))
    use_metrics(further)
    figures = compare(episodes, size * len(rounds), between_runs=True)
    metric = figures["ranking"]["metric"]
    figures["matrix"] = {
        agent: {
            other: summarise((one for one in own if one.persona_type == other), only=[metric]).get(metric)
            for other in episodes
        }
        for agent, own in episodes.items()
    }
    either = " or ".join(first.task.spec.roles)
    protocol = {"agent_role": either, "counterpart_role": either, "counterpart": "each of the agents"}
    target = RunFolder(f"{asked.out.rstrip('/')}/tournament")
    return publish_pooled(target, figures, played, episodes, [], settings.report.private, **protocol)


def _met(episode: Episode, side: str | None, opponent: str, earlier: int) -> Episode:
    """Numbers an episode within the whole tournament, and puts the opponent in the persona's place."""
    return replace(episode, index=earlier + episode.index, role=episode.role or side, persona_type=opponent, persona="")
