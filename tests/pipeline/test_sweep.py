import csv
import json
import re
import signal
import subprocess
import sys

import pytest

import negotiation
from negotiation import UserError, load_settings
from negotiation.commands.sweeping import listed_points, sweep_calls
from negotiation.commands.trials import Trial
from negotiation.config.evaluation import SweepSettings
from tests.conftest import ROOT
from tests.processes import on_the_tests_ray


def test_what_a_setting_does_not_touch_is_shared():
    settings = load_settings(ROOT / "tune/grid.yaml", ["limit=2", "data.generated=0"])
    trials = [Trial(settings, values) for values in listed_points(settings.sweep, 0)]
    distinct = [len({trial.folders[stage] for trial in trials}) for stage in ("mine", "train")]
    assert (distinct, len({trial.folder for trial in trials})) == ([4, 8], 16)
    assert sum(label.startswith("mine") for label, _ in sweep_calls(settings)) == 4
    moved = Trial(settings, {**trials[0].values, "workers": 5, "models.default.concurrency": 1})
    assert moved.folder == trials[0].folder


def test_a_second_round_mines_from_the_tuned_policy_and_so_depends_on_beta():
    settings = load_settings(None, ["rounds=2", "limit=2"])
    one, other = (Trial(settings, {"dpo.beta": beta}).folders for beta in (0.1, 0.2))
    assert [one[stage] == other[stage] for stage in one] == [True, False, False, False, False]


def test_random_points_are_seeded_in_range_and_grow_as_a_prefix():
    space = {"ranges": {"dpo.beta": {"low": 0.01, "high": 1, "log": True}, "reflexion.critics": {"low": 0, "high": 2}}}
    few, many = (listed_points(SweepSettings(method="random", trials=count, **space), 0) for count in (3, 200))
    assert many[:3] == few and {each["reflexion.critics"] for each in many} == {0, 1, 2}
    assert 80 < sum(0.01 <= each["dpo.beta"] < 0.1 for each in many) < 120


@pytest.mark.ray
def test_optuna_chooses_on_validation_and_only_the_winner_meets_the_test_set(local_ray, server, on_server, tmp_path):
    common = ["agents=dmna-no-dpo", "counterpart=rules", "limit=4", "eval.quality=false", "sweep.method=optuna"]
    common += ["sweep.ranges.generation.temperature={low: 0.1, high: 1.0}", "sweep.grid.reflexion.critics=[0,1]"]
    result = negotiation.sweep(on_server(*common, "sweep.trials=2", "sweep.concurrent=2"))
    out = tmp_path / "run"
    splits = [json.loads(path.read_text())["protocol"]["split"] for path in sorted(out.glob("t*/*/metrics.json"))]
    assert splits == ["test", "valid", "valid"]
    best = load_settings(out / "best.yaml")
    assert best.generation.temperature == result["trials"][0]["values"]["generation.temperature"]
    assert (out / "trials.svg").read_text().count("Model calls") == 2
    with pytest.raises(UserError, match="holds a run"):
        negotiation.sweep(on_server(*common, f"out={result['test_folder']}"))

    more = negotiation.sweep(on_server(*common, "sweep.trials=3"))
    assert len(more["trials"]) == len(list((out / "trials").iterdir())) == 3
    assert all(trial in more["trials"] for trial in result["trials"])


@pytest.mark.ray
@pytest.mark.slow
def test_a_2x2x2x2_sweep_mines_4_times_and_trains_8_and_a_kill_repeats_nothing(local_ray, server, tiny_model, tmp_path):
    small = ["limit=2", "data.generated=0", "sweep.grid.search.simulations=[1,2]", "generation.max_tokens=4"]
    small += ["dpo.epochs=1", "eval.max_turns=1", "reflexion.rounds=1", "train.max_length=2048", f"out={tmp_path}"]
    command = [sys.executable, ROOT / "tune/sweep.py", ROOT / "tune/grid.yaml", *small]
    command += [f"models.default.name={tiny_model}", f"models.default.base_url={server.url}"]
    options = {"env": on_the_tests_ray(), "text": True}

    def made():
        files = [
            *tmp_path.glob("stages/*/pairs/*"),
            *tmp_path.glob("stages/*/policy/*"),
            *tmp_path.glob("trials/*/metrics.json"),
        ]
        return {path: path.stat().st_mtime_ns for path in files}

    with subprocess.Popen(command, stderr=subprocess.PIPE, **options) as first:
        assert any(line.startswith("Trial 5/16") for line in first.stderr)
        first.send_signal(signal.SIGKILL)
    before = made()
    second = subprocess.run(command, capture_output=True, **options)
    assert second.returncode == 0, second.stderr
    assert "Search algorithm" not in second.stdout
    assert "Already done: 5 of 16" in second.stderr and len(re.findall("^Trial ", second.stderr, re.M)) == 11
    assert len(before.items() - made().items()) <= 2 and {path.name for path, _ in before.items() - made().items()} <= {
        "metrics.json"
    }
    assert [len(list(tmp_path.glob(f"stages/{stage}-*"))) for stage in ("mine", "train")] == [4, 8]
    assert not list(tmp_path.rglob("superseded"))
    assert len(list(csv.DictReader((tmp_path / "trials.csv").open()))) == 16
    (winner,) = tmp_path.glob("test/*")
    with pytest.raises(UserError, match="shares its training"):
        negotiation.mine(load_settings(None, [f"out={winner}"]))
