"""Whole runs under Ray Train and DeepSpeed. Each start is slow, so each run is checked for several things."""

import asyncio
import json
import math
import subprocess
import sys

import numpy as np
import pytest

from negotiation.agents.guidance import PlanExample
from negotiation.config import TrainSettings
from negotiation.config.training import PlannerSettings, PpoSettings
from negotiation.core.errors import UserError
from negotiation.methods.prodsp.networks.storage import BatchedPlanner, load_network
from tests.tiny_planner import save_tiny_planner
from tests.training.places import train_planner, train_ppo
from tests.training.planner.games import LATER, START, STRATEGIES, Patience, play_once

PPO = PpoSettings(updates=20, learning_rate=3e-2, value_learning_rate=2e-2, kl_weight=0.005)
# One update has no games, and one has too few to give the second worker any.
EPISODES = (64, 0, 1, *[64] * 17)
TWO_WORKERS = TrainSettings(workers=2)


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    return save_tiny_planner(tmp_path_factory.mktemp("start"), STRATEGIES, lookahead=2)


@pytest.fixture(scope="module")
def undisturbed(local_ray, start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    summary = train_ppo(start, Patience(start, EPISODES), folder / "planner", folder / "work", PPO, TWO_WORKERS, seed=0)
    return folder / "planner", summary


def greedy_moves(folder):
    return [step.plan.strategies[0] for step in asyncio.run(play_once(BatchedPlanner(folder), 0, greedy=True))]


@pytest.mark.ray
def test_ppo_on_two_workers_finds_the_best_plan_though_the_greedy_move_is_wrong(undisturbed):
    out, summary = undisturbed
    first, *_, last = summary["history"]
    assert greedy_moves(out) == ["wait", "close"]
    assert first["reward"] < 0.4 and last["reward"] > 0.8 and last["patient"] > 0.9
    assert first["kl"] == pytest.approx(0, abs=1e-6) and last["kl"] > 0.5 and last["entropy"] < first["entropy"]
    assert max(row.get("explained_variance", 0) for row in summary["history"]) > 0.1


@pytest.mark.ray
def test_each_update_starts_from_the_probabilities_that_the_rollouts_had(undisturbed):
    errors = [row["first_ratio_error"] for row in undisturbed[1]["history"] if row["samples"]]
    assert len(errors) == 19 and max(errors) < 1e-4


@pytest.mark.ray
def test_the_history_is_plain_json_and_an_empty_update_has_no_figures(undisturbed):
    summary = json.loads(json.dumps(undisturbed[1], allow_nan=False))
    assert (summary["steps"], summary["workers"], summary["dtype"]) == (20, 2, "float32")
    assert summary["history"][1] == {"step": 2, "episodes": 0, "samples": 0}
    assert 0 < max(row.get("clip_fraction", 0) for row in summary["history"]) <= 1


@pytest.mark.ray
@pytest.mark.slow
def test_a_run_that_failed_resumes_and_ends_like_an_undisturbed_one(undisturbed, start, tmp_path, capfd):
    rest = tmp_path / "planner", tmp_path / "work", PPO, TWO_WORKERS, 0
    with pytest.raises(UserError, match=r"^The server is gone\.$"):
        train_ppo(start, Patience(start, EPISODES[:5]), *rest)
    assert not (tmp_path / "planner").exists()
    capfd.readouterr()

    summary = train_ppo(start, Patience(start, EPISODES), *rest)
    assert capfd.readouterr().err.startswith("PPO: 5/20 updates")
    assert summary["history"] == undisturbed[1]["history"]
    found, expected = load_network(tmp_path / "planner").weights(), load_network(undisturbed[0]).weights()
    assert all(np.array_equal(found[name], expected[name]) for name in expected)


@pytest.mark.ray
def test_supervised_tuning_under_zero_3_starts_at_the_plain_loss_and_learns_the_plans(local_ray, start, tmp_path):
    taught = [PlanExample(START, ("wait", "close")), PlanExample(LATER, ("close",)), PlanExample("you", ("grab",))]
    planner = PlannerSettings(name=str(start / "base"), lookahead=2, epochs=30, learning_rate=2e-2, balance=0)
    train = TrainSettings(workers=2, zero_stage=3, dtype="float32")
    out = tmp_path / "planner"
    summary = train_planner(taught, taught[1:2], STRATEGIES, out, tmp_path / "work", planner, train, seed=0)

    first, *_, last = json.loads(json.dumps(summary, allow_nan=False))["history"]
    assert (summary["steps"], summary["examples"], last["step"], last["valid_accuracy"]) == (30, 3, 30, 1)
    untuned = BatchedPlanner(start)
    closes, grabs = untuned.first_step_probabilities([LATER, "you"])
    draws = (asyncio.run(untuned.plan(START, seed)) for seed in range(1000))
    whole = next(plan.logprob for plan in draws if plan.strategies == ("wait", "close"))
    assert first["loss"] == pytest.approx(-(whole + math.log(closes[2] * grabs[0])) / 3, rel=1e-4)
    assert asyncio.run(BatchedPlanner(out).plan(START, 0, greedy=True)).strategies == ("wait", "close")
    assert greedy_moves(out) == ["wait", "close"]


def test_what_can_be_refused_without_a_cluster_is(tmp_path):
    places, train = (tmp_path / "out", tmp_path / "work"), TrainSettings()
    with pytest.raises(UserError, match="no labelled messages"):
        train_planner([], [], STRATEGIES, *places, PlannerSettings(), train, seed=0)
    with pytest.raises(UserError, match="'shrug', which is not one"):
        train_planner([PlanExample("", ("shrug",))], [], STRATEGIES, *places, PlannerSettings(), train, seed=0)
    with pytest.raises(UserError, match="no weights"):
        train_ppo(tmp_path, Patience(tmp_path, ()), *places, PPO, train, seed=0)


def test_the_driver_imports_no_deep_learning_library():
    script = "import sys, negotiation.methods.prodsp.ppo_stage; print({'torch', 'transformers'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
