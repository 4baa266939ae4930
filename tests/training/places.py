"""The launchers, for tests that have plain paths."""

from pathlib import Path

from negotiation.methods.dmna import dpo as dpo_launch
from negotiation.methods.prodsp import ppo_job as planner_launch
from negotiation.methods.warmup import method as warmup_launch
from negotiation.runtime.store.storage import Place


def taking_paths(train):
    return lambda *given, **named: train(
        *(Place.at(each) if isinstance(each, Path) else each for each in given), **named
    )


train_dpo, train_supervised = taking_paths(dpo_launch.train_dpo), taking_paths(warmup_launch.train_supervised)
train_planner, train_ppo = taking_paths(planner_launch.train_planner), taking_paths(planner_launch.train_ppo)
