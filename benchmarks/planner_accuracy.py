"""Tune the planner on a corpus, and score its next strategy on held-out ones, beside the majority class.

    python -m benchmarks.planner_accuracy support train.txt valid.txt test.txt "fraction=0.1 epochs=2" "fraction=0.1"

Each trailing argument is one trial's `planner.*` settings or, if it has `agent=NAME`, the `responder.*` settings of
that baseline. Every trial is scored on the validation file. Only the best of them is scored on the test file, or with
--all each of them. Each score is a line of JSON.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from negotiation import Dialogue, Scenario
from negotiation.agents.guidance import plan_examples, planner_input
from negotiation.config import TrainSettings
from negotiation.config.training import PlannerSettings, ResponderSettings
from negotiation.evaluation.corpus_metrics import intervals_of, strategy_metrics
from negotiation.llm.engines.batcher import MAX_BATCH
from negotiation.llm.engines.weights import find_weights
from negotiation.methods.baselines.method import ResponderJob, load_responder
from negotiation.methods.baselines.responding import Context, examples_in
from negotiation.methods.prodsp.networks import load_planner
from negotiation.methods.prodsp.supervised import PlannerJob
from negotiation.runtime.cluster import ray_session
from negotiation.runtime.store.storage import Place
from negotiation.stages.cases import share_of
from negotiation.tasks import load_task
from negotiation.tasks.corpora import read_corpus


def dialogue_of(record, length=None):
    return Dialogue(record.scenario or Scenario(record.id, record.id, {}), record.messages[:length])


def trained(trial, records, task, out, seed):
    """Returns its summary, and the function from dialogues to the odds of each strategy."""
    given, rest = dict(pair.split("=", 1) for pair in trial.split()), (out, out / ".." / "work")
    if agent := given.pop("agent", None):
        own = ResponderSettings(**given)
        examples = [
            each
            for record in share_of(records, task, seed, own.fraction)
            for each in examples_in(task, dialogue_of(record))
        ]
        summary = ResponderJob(agent, tuple(examples), task.strategies, own, TrainSettings(), seed).run(*rest)
        return summary, lambda dialogues: odds_by(
            load_responder(out.on_disk()), [Context.of(task, each) for each in dialogues]
        )
    own = PlannerSettings(**given)
    examples = [
        each
        for record in share_of(records, task, seed, own.fraction)
        for each in plan_examples(record.messages, task, own.lookahead)
    ]
    start = find_weights(own.name).base
    summary = PlannerJob(tuple(examples), (), task.strategies, start, own, TrainSettings(), seed).run(*rest)
    return summary, lambda dialogues: load_planner(out.on_disk()).first_step_probabilities(
        [planner_input(each.messages, task) for each in dialogues]
    )


def odds_by(responder, contexts):
    batches = (contexts[first : first + MAX_BATCH] for first in range(0, len(contexts), MAX_BATCH))
    return [list(reply.probabilities.values()) for batch in batches for reply in responder.replies(batch, write=False)]


def with_intervals(true, odds, listings, strategies, sets=False):
    def scores(places):
        return strategy_metrics([true[each] for each in places], [odds[each] for each in places], strategies, sets)

    intervals = intervals_of(scores, listings)
    return {
        name: [round(100 * each, 1) for each in (value, *intervals.get(name, ()))]
        for name, value in scores(range(len(true))).items()
    }


def score(predict, records, task):
    """On every labelled message of the agent that does not open its dialogue, unmerged."""
    cases = [
        (dialogue_of(record, place), message.strategy)
        for record in records
        for place, message in enumerate(record.messages)
        if place > 0 and message.speaker == task.agent and message.strategy in task.strategies
    ]
    dialogues, true = zip(*cases, strict=True)
    odds = predict([task.view(each, task.agent) for each in dialogues])
    return {
        "scored": len(cases),
        **with_intervals(true, odds, [each.scenario.listing for each in dialogues], task.strategies),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task")
    for split in ("train", "valid", "test"):
        parser.add_argument(split, type=Path)
    parser.add_argument("trials", nargs="*", default=[""])
    parser.add_argument("--by", default="accuracy", help="the validation metric that chooses among the trials")
    parser.add_argument("--all", action="store_true", help="the trials were fixed beforehand: skip the validation file")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    task, seed = load_task(arguments.task), arguments.seed
    training, valid, test = (read_corpus(path).records for path in (arguments.train, arguments.valid, arguments.test))
    counts = Counter(each.strategy for record in training for each in record.messages if each.speaker == task.agent)
    usual = [counts[name] for name in task.strategies]
    print(json.dumps({"split": "test", "trial": "the majority", **score(lambda each: [usual] * len(each), test, task)}))
    with ray_session(), tempfile.TemporaryDirectory() as scratch:
        tried = []
        for number, trial in enumerate(arguments.trials):
            summary, predict = trained(trial, training, task, Place.at(scratch) / str(number), seed)
            split, scores = "test" if arguments.all else "valid", score(predict, test if arguments.all else valid, task)
            cost = {name: summary[name] for name in ("examples", "seconds", "dtype")}
            print(json.dumps({"split": split, "trial": trial, **scores, **cost}), flush=True)
            tried.append((scores[arguments.by][0], trial, predict))
        if not arguments.all:
            _, trial, predict = max(tried)
            print(json.dumps({"split": "test", "trial": trial, **score(predict, test, task)}))


if __name__ == "__main__":
    main()
