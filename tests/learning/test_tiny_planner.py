"""ProDSP on moves, with the planner that needs no Ray and no model."""

import json

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import negotiation
from negotiation import UserError, load_settings
from negotiation.cli import main
from negotiation.commands.resolve import resolve
from negotiation.game.opponents import Mirror
from negotiation.game.planner import generalist
from negotiation.methods.prodsp.games import played, summed_up
from negotiation.methods.prodsp.networks.storage import load_network
from negotiation.methods.prodsp.networks.tiny import TinyPlanner, config_in
from negotiation.runtime.store.folder import RunFolder

SHORT = ["task=terms-bench", "planner.name=tiny", "wording=template", "agents=[prodsp-no-ppo,prodsp]", "limit=200"]
SHORT += ["planner.start=random", "ppo.updates=40", "ppo.episodes=96", "ppo.batch_size=128", "ppo.validation_cases=100"]
FEW = [*SHORT, "limit=4", "ppo.updates=2", "ppo.episodes=8", "ppo.validation_cases=20"]


def run(folder, *overrides):
    return negotiation.run(load_settings(None, [f"out={folder}", *overrides]))


def summary(folder):
    return RunFolder(str(folder)).stages["ppo"]["summary"]


def test_it_learns_from_its_rewards_and_not_from_shuffled_ones(without_ray, tmp_path):
    learned = run(tmp_path / "own", *SHORT, "agents=[random,prodsp]")
    run(tmp_path / "shuffled", *SHORT, "agents=prodsp", "limit=2", "ppo.shuffled=true")
    own, shuffled = ([step["se"] for step in summary(tmp_path / each)["history"]] for each in ("own", "shuffled"))
    assert np.mean(own[-5:]) > np.mean(own[:3]) + 0.2
    assert np.mean(shuffled[-5:]) < np.mean(shuffled[:3]) + 0.05
    assert learned["differences"][0]["metrics"]["se"]["low"] > 0.05
    assert learned["agents"]["prodsp"]["violations"]["mean"] == 0


def test_a_planner_that_got_worse_is_not_handed_over_and_the_run_says_so(without_ray, tmp_path, monkeypatch):
    falling = iter([0.5, 0.4, 0.3])
    monkeypatch.setattr("negotiation.methods.prodsp.games.Validation.__call__", lambda *_: lambda _: next(falling))
    metrics = run(tmp_path, *FEW)
    start, kept = (load_file(tmp_path / each / "model.safetensors") for each in ("planner-supervised", "planner"))
    assert all(np.array_equal(start[name], kept[name]) for name in start)
    assert "Training did not raise se on validation cases above 0.50, so planner/ holds its start." in metrics["notes"]


def test_the_best_update_is_kept_and_not_the_last(without_ray, tmp_path, monkeypatch):
    seen, marks = [], iter([0.1, 0.6, 0.3])

    def se(weights):
        seen.append({name: each.copy() for name, each in weights.items()})
        return next(marks)

    monkeypatch.setattr("negotiation.methods.prodsp.games.Validation.__call__", lambda *_: se)
    run(tmp_path, *FEW)
    kept = load_file(tmp_path / "planner/model.safetensors")["score.weight"]
    assert [np.array_equal(kept, each["score.weight"]) for each in seen] == [False, True, False]
    assert summary(tmp_path)["validation"] == {"start": 0.1, "kept": 0.6, "step": 1, "measure": "se"}


def test_it_plays_on_numpy_as_it_is_trained_on_torch(without_ray, tmp_path):
    run(tmp_path, *(asked := [*FEW, "task=haggle", "side=both"]))
    network, planner = load_network(folder := tmp_path / "planner"), TinyPlanner(folder, config_in(folder))
    cases = resolve(load_settings(None, [*asked, f"out={tmp_path}"])).cases_on("valid").cases.drawn(20)
    inputs, plans, log_probs, values = summed_up([played(dict(enumerate(cases)), planner, 2, seed=0)])[0].choices
    scores = network(inputs, torch.tensor(plans))
    assert scores.of(torch.tensor(plans)).sum(1).tolist() == pytest.approx(log_probs, abs=1e-4)
    assert scores.state.tolist() == pytest.approx(values, abs=1e-5) and set(plans[:, 0]) == {0, 1}


def test_it_starts_from_the_generalist_and_meets_the_crowd_unless_told_otherwise(without_ray, tmp_path):
    asked = [
        "planner.name=tiny",
        "agents=prodsp",
        "limit=2",
        "ppo.updates=1",
        "ppo.episodes=8",
        "ppo.validation_cases=4",
    ]
    for name, more, met in (("usual", [], "crowd"), ("named", ["counterpart=timed"], "timed")):
        metrics = run(tmp_path / name, *asked, *more)
        assert RunFolder(str(tmp_path / name)).stages["ppo"]["fingerprint"]["counterpart"] == met
        assert run(tmp_path / name, *asked, *more) == metrics
    start = load_file(tmp_path / "usual/planner-supervised/model.safetensors")
    assert all(np.array_equal(start[name], each) for name, each in generalist().weights.items())
    with pytest.raises(UserError, match="this run has tiny from random weights"):
        run(tmp_path / "usual", *asked, "planner.start=random")


@pytest.mark.ray
def test_actors_play_the_games_that_the_trainer_would(local_ray, tmp_path):
    for workers in (1, 2):
        negotiation.train(
            load_settings(None, [*FEW, "ppo.episodes=128", f"workers={workers}", f"out={tmp_path}/{workers}"])
        )
    alone, shared = (summary(tmp_path / workers)["history"] for workers in "12")
    assert [step["nodes"] for step in shared] == [1, 1] and "nodes" not in alone[0]
    for name in ("se", "samples", "loss"):
        assert [step[name] for step in shared] == pytest.approx([step[name] for step in alone], abs=1e-4)


def test_a_kind_that_is_left_out_is_met_by_neither_the_planner_nor_the_script(without_ray, tmp_path, monkeypatch):
    met, answer = [], Mirror.__call__
    monkeypatch.setattr(Mirror, "__call__", lambda *both: met.append(True) or answer(*both))

    def meetings(opponents, out):
        """How often `mirror` moved while the planner trained, and while the script was tuned."""
        met.clear()
        negotiation.train(settings := load_settings(None, [*asked, f"train_against={opponents}", f"out={out}"]))
        in_training = len(met)
        assert negotiation.commands.resolve.resolve(settings).script_tuning.script
        return in_training, len(met) - in_training

    asked = [*FEW, "task=bargain", "counterpart=mirror", f"out={tmp_path}"]
    assert meetings("reactive+timed+rules", tmp_path) == (0, 0) and all(meetings("timed+mirror", tmp_path / "with"))
    with pytest.raises(UserError, match=r"planner was made with counterpart = reactive\+timed\+rules"):
        negotiation.train(load_settings(None, [*asked, "train_against=league"]))


@pytest.mark.parametrize("opponent", ["prodsp", "script"])
def test_it_trains_against_any_agent_and_itself(without_ray, tmp_path, opponent):
    metrics = run(tmp_path, *FEW, f"train_against={opponent}")
    assert [step["episodes"] for step in summary(tmp_path)["history"]] == [8, 8]
    assert metrics["protocol"]["counterpart"] == "reactive"
    assert run(tmp_path, *FEW, f"train_against={opponent}") == metrics


@pytest.mark.ray
def test_a_run_ends_with_a_worded_dialogue_and_the_command_to_chat(local_ray, server, tmp_path, capsys):
    asked = ["run", *FEW, f"out={tmp_path}", "eval.show=prodsp", f"models.default.base_url={server.url}"]
    for _ in range(2):
        before = len(server.bodies)
        with pytest.raises(SystemExit):
            main(asked)
        printed = capsys.readouterr().out
        assert "(prodsp): Here is my " in printed and "we have a deal" in printed
        assert printed.endswith(f" chat out={tmp_path} agents=prodsp wording=model serve.scenario=sample\n")
    assert len(server.bodies) == before
    assert "Here is my" not in json.dumps(list(RunFolder(str(tmp_path)).shards("episodes/prodsp").rows()), default=str)
