"""Tune the planner on a corpus, and score its next strategy on held-out ones.

    python benchmarks/planner_accuracy.py support train.txt valid.txt test.txt "fraction=0.1 epochs=2" "fraction=0.1"

Each trailing argument is one trial's `planner.*` settings. Every trial is scored on the validation file, and only the
best of them on the test file. Each score is a line of JSON.
"""

import argparse
import json
import tempfile
from pathlib import Path

from negotiation.agents.plans import plan_examples, planner_input
from negotiation.config import TrainSettings
from negotiation.config.planner import PlannerSettings
from negotiation.core.seeds import random_for
from negotiation.corpora import read_corpus
from negotiation.engines.planners.batched import BatchedPlanner
from negotiation.evaluation.corpus_metrics import strategy_metrics
from negotiation.methods.planner.training.launch import train_planner
from negotiation.runtime.cluster import ray_session
from negotiation.runtime.store.storage import Place
from negotiation.tasks import load_task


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
    for split in ("train", "valid", "test"):
        parser.add_argument(split, type=Path)
    parser.add_argument("trials", nargs="*", default=[""])
    parser.add_argument("--by", default="accuracy", help="the validation metric that chooses among the trials")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    task, seed = load_task(arguments.task), arguments.seed
    training, valid, test = (read_corpus(path).records for path in (arguments.train, arguments.valid, arguments.test))
    with ray_session(), tempfile.TemporaryDirectory() as scratch:
        tried = []
        for number, trial in enumerate(arguments.trials):
            planner = PlannerSettings(**dict(pair.split("=", 1) for pair in trial.split()))
            out, work = Path(scratch, str(number)), Place.at(scratch) / "work"
            examples = examples_of(training, task, planner, seed)
            summary = train_planner(examples, [], task.strategies, Place.at(out), work, planner, TrainSettings(), seed)
            scores = score(out, valid, task.agent)
            cost = {name: summary[name] for name in ("examples", "seconds", "dtype")}
            print(json.dumps({"split": "valid", "trial": trial, **scores, **cost}), flush=True)
            tried.append((scores[arguments.by], trial, out))
        _, trial, out = max(tried)
        print(json.dumps({"split": "test", "trial": trial, **score(out, test, task.agent)}))


if __name__ == "__main__":
    main()
