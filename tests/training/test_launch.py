"""Whole runs under Ray Train and DeepSpeed. Each start is slow, so each run is checked for several things."""

import json
import math
import subprocess
import sys

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from negotiation.config import DpoSettings, TrainSettings, WarmupSettings
from negotiation.core.errors import UserError
from negotiation.runtime import resources
from tests.training.places import train_dpo, train_supervised
from tests.training.samples import (
    PAIRS,
    dialogue,
    gradients,
    plain_token_log_probs,
    relative_error,
    save_adapter,
    stock_loss,
)

# Steps of four states, so that the fifth leaves one of two workers with nothing.
ONE_WORKER = DpoSettings(epochs=2, learning_rate=2e-3, batch_size=2, accumulation=2)
TWO_WORKERS = ONE_WORKER.model_copy(update={"accumulation": 1})


def exact(**changes):
    """The longest prompt in PAIRS is over this length."""
    return TrainSettings(**{"dtype": "float32", "max_length": 220, **changes})


def adapter_weights(folder):
    weights = load_file(folder / "adapter_model.safetensors")
    return torch.cat([weights[name].flatten() for name in sorted(weights)])


@pytest.fixture(scope="module")
def adapter(tiny_model, tmp_path_factory):
    return save_adapter(tiny_model, tmp_path_factory.mktemp("adapter"))


@pytest.fixture(scope="module")
def one_worker(local_ray, adapter, tmp_path_factory):
    """A finished run, which also left a checkpoint from before its last step."""
    folder = tmp_path_factory.mktemp("one-worker")
    train = exact(checkpoint_seconds=0)
    summary = train_dpo(PAIRS, str(adapter), folder / "policy", folder / "work", ONE_WORKER, train, seed=3)
    return folder, summary


def assert_same_training(out, summary, one_worker, adapter):
    folder, expected = one_worker
    start = adapter_weights(adapter)
    assert relative_error(adapter_weights(out) - start, adapter_weights(folder / "policy") - start) < 1e-3
    # Adam hides a wrongly scaled gradient, and its norm does not.
    for name in ("loss", "margin", "grad_norm", "learning_rate"):
        found = [step[name] for step in summary["history"]]
        assert found == pytest.approx([step[name] for step in expected["history"]], rel=1e-3, abs=1e-4), name


@pytest.mark.ray
def test_dpo_continues_the_adapter_with_the_start_as_its_reference(one_worker, adapter):
    folder, summary = one_worker
    counts = {name: summary[name] for name in ("steps", "examples", "states", "truncated", "workers", "dtype")}
    assert counts == {"steps": 4, "examples": 11, "states": 5, "truncated": 3, "workers": 1, "dtype": "float32"}
    first, *_, last = json.loads(json.dumps(summary))["history"]
    assert (first["step"], first["margin"], first["learning_rate"]) == (1, 0, 2e-3)
    assert first["loss"] == pytest.approx(math.log(2))
    assert last["loss"] < first["loss"] and last["accuracy"] > 0.5
    assert last["learning_rate"] == pytest.approx(2e-3 * (1 + math.cos(math.pi * 3 / 4)) / 2)
    saved = folder / "policy" / "adapter_model.safetensors"
    assert load_file(saved).keys() == load_file(adapter / saved.name).keys()
    assert not any(path.is_dir() for path in saved.parent.iterdir())
    assert sorted(path.name for path in folder.iterdir()) == ["policy", "work"]


@pytest.mark.ray
def test_the_policy_loads_in_a_new_process_with_plain_peft(one_worker, tmp_path):
    script = """
import sys
from peft import AutoPeftModelForCausalLM
from transformers import AutoTokenizer
model = AutoPeftModelForCausalLM.from_pretrained(sys.argv[1])
ids = AutoTokenizer.from_pretrained(sys.argv[1])("Would you take $120?", return_tensors="pt").input_ids
tuned = model(ids).logits
with model.disable_adapter():
    print((tuned - model(ids).logits).abs().max().item())
"""
    command = [sys.executable, "-c", script, one_worker[0] / "policy"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert float(printed.split()[-1]) > 0.01


@pytest.mark.ray
@pytest.mark.usefixtures("cold_workers")
def test_two_workers_make_the_update_of_one_whatever_the_order_of_rows(one_worker, adapter, tmp_path, capfd):
    out = tmp_path / "policy"
    summary = train_dpo(PAIRS[::-1], str(adapter), out, tmp_path / "work", TWO_WORKERS, exact(workers=2), seed=3)
    assert_same_training(out, summary, one_worker, adapter)
    printed = capfd.readouterr()
    assert printed.out == ""
    assert {line.partition(":")[0] for line in printed.err.splitlines()} == {"DPO reference", "DPO"}
    assert "DPO: 4/4 steps" in printed.err


@pytest.mark.ray
def test_the_stock_path_under_zero_3_makes_the_same_update(one_worker, adapter, tmp_path):
    stock = TWO_WORKERS.model_copy(update={"one_pass": False})
    out = tmp_path / "policy"
    summary = train_dpo(PAIRS, str(adapter), out, tmp_path / "work", stock, exact(workers=2, zero_stage=3), seed=3)
    assert not summary["one_pass"]
    assert_same_training(out, summary, one_worker, adapter)


@pytest.mark.ray
def test_the_same_call_resumes_from_the_last_checkpoint(one_worker, adapter, tmp_path, capfd):
    out = tmp_path / "policy"
    summary = train_dpo(PAIRS, str(adapter), out, one_worker[0] / "work", ONE_WORKER, exact(), seed=3)
    assert capfd.readouterr().err.startswith("DPO: 3/4 steps")
    assert_same_training(out, summary, one_worker, adapter)


@pytest.mark.ray
def test_full_tuning_merges_the_adapter_and_follows_trls_gradient(local_ray, adapter, tmp_path):
    pairs, out = PAIRS[1:5], tmp_path / "policy"
    dpo = DpoSettings(epochs=1, learning_rate=1e-4, accumulation=1)
    train = exact(tuning="full", workers=2, zero_stage=3, gradient_checkpointing=True)
    summary = train_dpo(pairs, str(adapter), out, tmp_path / "work", dpo, train, seed=0)
    assert (summary["states"], summary["workers"]) == (1, 2)

    start = AutoPeftModelForCausalLM.from_pretrained(adapter).merge_and_unload().requires_grad_(True)
    reference = AutoPeftModelForCausalLM.from_pretrained(adapter).merge_and_unload()
    loss, _ = stock_loss(start, AutoTokenizer.from_pretrained(adapter), pairs, tmp_path, ref_model=reference)
    gradient = gradients(start, loss())
    assert summary["history"][0]["grad_norm"] == pytest.approx(gradient.norm().item(), rel=1e-3)

    tuned = AutoModelForCausalLM.from_pretrained(out)
    assert not (out / "adapter_config.json").exists() and tuned.config.use_cache
    moved = torch.cat([(new - old).flatten() for new, old in zip(tuned.parameters(), start.parameters(), strict=True)])
    # Adam's first step moves each weight by the learning rate, against its gradient.
    clear = gradient.abs() > 1e-4
    assert relative_error(moved[clear], -1e-4 * gradient[clear].sign()) < 0.01


@pytest.mark.ray
def test_the_warm_up_starts_at_the_plain_loss_and_lowers_it(local_ray, tiny_model, tmp_path, monkeypatch):
    dialogues, out = [dialogue(4, 100), dialogue(1, 35), dialogue(2, 7000)], tmp_path / "warm"
    monkeypatch.chdir(tiny_model.parent)
    warmup = WarmupSettings(epochs=5, learning_rate=1e-2, batch_size=3)
    summary = train_supervised(dialogues, tiny_model.name, out, tmp_path / "work", warmup, TrainSettings(), seed=0)
    assert (summary["steps"], summary["examples"], summary["states"], summary["truncated"]) == (5, 7, 3, 0)
    assert json.loads((out / "adapter_config.json").read_text())["base_model_name_or_path"] == str(tiny_model)

    def plain_loss(model):
        tokenizer = AutoTokenizer.from_pretrained(out)
        turns = [turn for turns in dialogues for turn in turns]
        scores = [plain_token_log_probs(model, tokenizer, turn["prompt"], turn["completion"]) for turn in turns]
        return -torch.cat(scores).mean().item()

    before = plain_loss(AutoModelForCausalLM.from_pretrained(tiny_model))
    # The tolerance is bfloat16's, which `auto` picks on some processors.
    assert summary["history"][0]["loss"] == pytest.approx(before, rel=0.01)
    assert plain_loss(AutoPeftModelForCausalLM.from_pretrained(out)) < before - 0.5


@pytest.mark.ray
def test_a_model_that_cannot_be_loaded_is_the_users_error(local_ray, tmp_path):
    with pytest.raises(UserError, match=r"^Cannot load the model nobody/nothing: [^\n]+$"):
        train_dpo(PAIRS, "nobody/nothing", tmp_path / "policy", tmp_path / "work", ONE_WORKER, exact(), seed=0)
    assert [path.name for path in tmp_path.iterdir()] == ["work"]


@pytest.mark.ray
def test_more_gpus_than_the_cluster_has_is_the_users_error(local_ray, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "SECONDS_FOR_NODES_TO_JOIN", 0)
    train = exact(device="gpu", workers=12)
    with pytest.raises(UserError, match=r"train\.workers=12 needs 12 GPU"):
        train_dpo(PAIRS, str(tiny_model), tmp_path / "policy", tmp_path / "work", ONE_WORKER, train, seed=0)


def test_what_can_be_refused_without_a_cluster_is(tiny_model, tmp_path):
    places = tmp_path / "out", tmp_path / "work"
    with pytest.raises(UserError, match="no pairs"):
        train_dpo([], str(tiny_model), *places, ONE_WORKER, exact(), seed=0)
    with pytest.raises(UserError, match="no dialogues"):
        train_supervised([[]], str(tiny_model), *places, WarmupSettings(), exact(), seed=0)
    with pytest.raises(UserError, match="no such folder"):
        train_dpo(PAIRS, str(tmp_path / "missing"), *places, ONE_WORKER, exact(), seed=0)
    with pytest.raises(UserError, match="already exists"):
        train_dpo(PAIRS, str(tiny_model), tiny_model, places[1], ONE_WORKER, exact(), seed=0)


def test_the_driver_imports_no_deep_learning_library():
    script = "import sys, negotiation.methods.dmna.dpo, negotiation.methods.warmup.method"
    script += "; print({'torch', 'transformers', 'trl'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
