"""The launchers, for tests that have plain paths."""

from pathlib import Path

from negotiation.runtime.storage import Place
from negotiation.training import launch
from negotiation.training.planner import launch as planner_launch


def taking_paths(train):
    return lambda *given, **named: train(
        *(Place.at(each) if isinstance(each, Path) else each for each in given), **named
    )


train_dpo, train_supervised = taking_paths(launch.train_dpo), taking_paths(launch.train_supervised)
train_planner, train_ppo = taking_paths(planner_launch.train_planner), taking_paths(planner_launch.train_ppo)
