"""`dialograph` and `fehed` on DialoGraph's label files: each turn's set of strategies, from the labels before it.

    python -m benchmarks.label_files seq_bag_strats_rj_train seq_bag_strats_rj_test "batch_size=128 balance=0.8"

The last argument holds `responder.*` settings. Each score is a line of JSON.
"""

import json
import sys
import tempfile

from benchmarks.planner_accuracy import odds_by, with_intervals
from negotiation.config import TrainSettings
from negotiation.config.training import ResponderSettings
from negotiation.methods.baselines.method import ResponderJob, load_responder
from negotiation.methods.baselines.responding import examples_of_labels
from negotiation.runtime.cluster import ray_session
from negotiation.runtime.store.storage import Place
from negotiation.tasks.corpora import read_corpus
from negotiation.tasks.corpora.published.dialograph import STRATEGIES


def examples_in(path):
    """And the dialogue of each."""
    found = [(each, record.id) for record in read_corpus(path).records for each in examples_of_labels(record.messages)]
    return tuple(zip(*found, strict=True))


def main(train, test, given=""):
    (training, _), (held_out, dialogues) = examples_in(train), examples_in(test)
    own = ResponderSettings(**dict(pair.split("=", 1) for pair in given.split()))

    def show(agent, odds):
        scores = with_intervals([each.strategies for each in held_out], odds, dialogues, STRATEGIES, sets=True)
        print(json.dumps({"agent": agent, "scored": len(held_out), **scores}), flush=True)

    show("every label", [[1.0] * len(STRATEGIES)] * len(held_out))
    with ray_session(), tempfile.TemporaryDirectory() as scratch:
        for agent in ("dialograph", "fehed"):
            out, work = Place.at(scratch) / agent, Place.at(scratch) / "work"
            ResponderJob(agent, tuple(training), tuple(STRATEGIES), own, TrainSettings(), seed=0).run(out, work)
            show(agent, odds_by(load_responder(out.on_disk()), [each.context for each in held_out]))


if __name__ == "__main__":
    main(*sys.argv[1:])
