"""python -m benchmarks [NAME ...]

It prints each figure as it comes, and at the end the table of docs/performance.md. Nothing else should be using the
machine. `engine`, `dpo-text`, `dpo-moves` and `rollouts` download small models.
"""

import sys

from benchmarks import (
    dialogues,
    endpoint,
    engine,
    fan_out,
    growth,
    haggle,
    ppo,
    replicas,
    scoring,
    search_cost,
    training,
)
from benchmarks.goals import GOALS, HEADER, Figures, figure
from negotiation.runtime.cluster import ray_session

BENCHMARKS = {
    "dialogues": dialogues.dialogue_speed,
    "three-issues": dialogues.three_issue_speed,
    "haggle": haggle.random_play,
    "scoring": scoring.scoring_time,
    "search": search_cost.search_cost,
    "replicas": replicas.cache_on_replicas,
    "engine": engine.mining_speed,
    "dpo-text": training.dpo_on_text,
    "dpo-moves": training.dpo_on_moves,
    "ppo": ppo.games_a_second,
    "endpoint": endpoint.added_latency,
    "late-turns": endpoint.late_turns,
    "episodes": growth.ten_times_the_episodes,
    "conversations": growth.ten_times_the_conversations,
    "busy": fan_out.server_busy,
    "actors": fan_out.four_actors,
    "cpu": fan_out.cpu_per_call,
    "rollouts": fan_out.rollouts,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - BENCHMARKS.keys():
        sys.exit(f"There is no benchmark {min(unknown)}. They are {', '.join(BENCHMARKS)}.")
    rows = []
    with ray_session():
        for name in names or BENCHMARKS:
            runs = list(BENCHMARKS[name]())
            figures: Figures = {each: [run[each] for run in runs] for each in runs[0]}
            for each, values in figures.items():
                print(f"{name}: {each}: {figure(values)}", flush=True)
            rows += [goal.row(name, figures) for goal in GOALS[name]]
    print("", HEADER, *rows, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
