"""Fit `counterpart=fitted` to PersuasionForGood's labelled dialogues, and say how well it tells who agrees.

python -m benchmarks.fit_persuadee 300_dialog.xlsx > negotiation/agents/counterparts/persuadee.yaml
"""

import sys
from itertools import groupby
from pathlib import Path

import numpy as np
import yaml
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

from negotiation.agents.counterparts.fitted import features_of, kind_of
from negotiation.evaluation.intervals import auc
from negotiation.stages.data import read_records
from negotiation.tasks import load_task


def answers_in(path):
    """Each dialogue's id, features and kind of answer, up to the first yes or no."""
    task = load_task("donation")
    for record in read_records(task, Path(path)):
        turns, last = [list(run) for _, run in groupby(record.messages, key=lambda each: each.speaker)], None
        for number, (said, answer) in enumerate(zip(turns[::2], turns[1::2], strict=False), 1):
            strategy = task.as_turns(said)[0].strategy
            features = features_of(number, last, strategy if strategy in task.strategies else None)
            yield record.id, features, (last := kind_of(answer))
            if last in ("agrees", "refuses"):
                break


def fitted(path):
    """The weights; and the AUC of agreeing, over five folds by dialogue."""
    dialogues, features, kinds = zip(*answers_in(path), strict=True)
    names, model = DictVectorizer(sparse=False), LogisticRegression(C=10, fit_intercept=False, max_iter=5000, tol=1e-8)
    rows = names.fit_transform(features)
    beliefs = cross_val_predict(model, rows, kinds, groups=dialogues, cv=GroupKFold(5), method="predict_proba")
    weights = zip(model.fit(rows, kinds).classes_.tolist(), np.round(model.coef_, 2).tolist(), strict=True)
    agreeing = auc(
        beliefs[:, model.classes_.tolist().index("agrees")].tolist(), [each == "agrees" for each in kinds], dialogues
    )
    return {kind: dict(zip(names.feature_names_, own, strict=True)) for kind, own in weights}, agreeing


if __name__ == "__main__":
    weights, agreeing = fitted(sys.argv[1])
    print("# The log-odds of each kind of answer, by benchmarks/fit_persuadee.py from the labels of Wang et al.")
    print(yaml.safe_dump(weights, default_flow_style=None, width=118), end="")
    print(f"AUC of agreeing: {agreeing}", file=sys.stderr)
