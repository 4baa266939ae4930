"""ProDSP on moves, with the planner that needs no Ray and no model."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file

import negotiation
from negotiation import UserError, load_settings
from negotiation.cli import main
from negotiation.game.observation import Figures
from negotiation.game.opponents import Mirror
from negotiation.methods.prodsp.networks.storage import load_network
from negotiation.methods.prodsp.networks.tiny import TinyPlanner, config_in
from negotiation.runtime.store.folder import RunFolder

SHORT = ["task=terms-bench", "planner.name=tiny", "wording=template", "agents=[prodsp-no-ppo,prodsp]", "limit=200"]
SHORT += ["ppo.updates=20", "ppo.episodes=96", "ppo.validation_cases=100"]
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
    kept = load_file(tmp_path / "planner/model.safetensors")["head.weight"]
    assert [np.array_equal(kept, each["head.weight"]) for each in seen] == [False, True, False]
    assert summary(tmp_path)["validation"] == {"start": 0.1, "kept": 0.6, "step": 1, "measure": "se"}


async def test_it_plays_on_numpy_as_it_was_trained_on_torch(without_ray, tmp_path):
    run(tmp_path, *FEW)
    network, served = load_network(folder := tmp_path / "planner"), TinyPlanner(folder, config_in(folder))
    for figures in (Figures(1, 10, 0.4, None, 0, None, ()), Figures(7, 10, 0.4, 0.22, 0.03, -0.04, (0.02, 0.09, 0.09))):
        history = served.input_of(figures)
        (plan,), (log_prob,) = network.decode(network.tokenize([history]), [None])
        found = await served.plan(history, 0, greedy=True)
        assert (found.strategies, found.logprob) == ((served.strategies[plan[0]],), pytest.approx(log_prob, abs=1e-5))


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
