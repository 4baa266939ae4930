"""Tune the planner on a corpus, and score its next strategy on a held-out one.

    python benchmarks/planner_accuracy.py support train.txt test.txt results.jsonl "fraction=0.1 epochs=2" "epochs=1"

Each trailing argument is one trial's `planner.*` settings, and adds a line to the results. Give a validation file in
place of the test file while choosing settings.
"""

import argparse
import json
import tempfile
from pathlib import Path

from negotiation.agents.plans import plan_examples, planner_input
from negotiation.config import TrainSettings
from negotiation.config.planner import PlannerSettings
from negotiation.corpora import read_corpus
from negotiation.evaluation.corpus_metrics import strategy_metrics
from negotiation.planners.batched import BatchedPlanner
from negotiation.runtime.cluster import ray_session
from negotiation.seeds import random_for
from negotiation.tasks import load_task
from negotiation.training.planner.launch import train_planner


def examples_of(records, task, planner, seed):
    count = max(1, round(planner.fraction * len(records)))
    sample = random_for(seed, "dialogues").sample(records, len(records))[:count]
    return [
        example
        for record in sample
        for example in plan_examples(record.messages, task.agent, task.strategies, planner.lookahead)
    ]


def score(folder, records, role):
    """On every labelled message of the agent that does not open its dialogue, unmerged."""
    cases = [
        (planner_input(record.messages[:place], role), message.strategy)
        for record in records
        for place, message in enumerate(record.messages)
        if place > 0 and message.speaker == role and message.strategy
    ]
    histories, true = zip(*cases, strict=True)
    planner = BatchedPlanner(folder)
    probabilities = planner.first_step_probabilities(histories)
    return {"scored": len(cases), **strategy_metrics(true, probabilities, planner.strategies)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task")
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("trials", nargs="*", default=[""])
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    task, train, seed = load_task(arguments.task), TrainSettings(dtype=arguments.dtype), arguments.seed
    training, held_out = read_corpus(arguments.train).records, read_corpus(arguments.test).records
    trials = [PlannerSettings(**dict(pair.split("=", 1) for pair in trial.split())) for trial in arguments.trials]
    with ray_session():
        for planner in trials:
            with tempfile.TemporaryDirectory() as scratch:
                out, work = Path(scratch, "planner"), Path(scratch, "work")
                examples = examples_of(training, task, planner, seed)
                summary = train_planner(examples, [], task.strategies, out, work, planner, train, seed)
                result = {
                    "test": arguments.test.name,
                    **score(out, held_out, task.agent),
                    **{name: summary[name] for name in ("examples", "steps", "seconds", "dtype")},
                    "seed": seed,
                    "planner": planner.model_dump(),
                }
            with arguments.results.open("a") as results:
                print(json.dumps(result), file=results)


if __name__ == "__main__":
    main()
