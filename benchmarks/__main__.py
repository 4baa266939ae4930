"""python -m benchmarks [NAME ...]

Nothing else should be using the machine. `engine`, `dpo` and `rollouts` download small models; the others use the
tests' fake model.
"""

import sys
from statistics import median

from benchmarks import endpoint, engine, fan_out, growth, search_cost, training
from negotiation.runtime.cluster import ray_session

BENCHMARKS = {
    "search": search_cost.search_cost,
    "busy": fan_out.server_busy,
    "actors": fan_out.four_actors,
    "cpu": fan_out.cpu_per_call,
    "rollouts": fan_out.rollouts,
    "mining-growth": growth.ten_times_the_searches,
    "growth": growth.ten_times_the_pairs_and_episodes,
    "dpo": training.dpo_speed,
    "engine": engine.mining_speed,
    "endpoint": endpoint.added_latency,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - BENCHMARKS.keys():
        sys.exit(f"There is no benchmark {min(unknown)}. They are {', '.join(BENCHMARKS)}.")
    with ray_session():
        for name in names or BENCHMARKS:
            runs = list(BENCHMARKS[name]())
            for figure in runs[0]:
                values = [run[figure] for run in runs]
                print(f"{name}: {figure}: {median(values):.4g} ({min(values):.4g} to {max(values):.4g})", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
