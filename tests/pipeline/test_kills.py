"""DPO and PPO, with a worker and then the driver killed, against an undisturbed run; and what a kill leaves."""

import json
import os
import shutil
import signal
import subprocess

import pytest
import torch
from safetensors.torch import load_file

from tests.processes import NEGOTIATE, actors_of, on_the_tests_ray, succeeds, wait_for
from tests.tiny_planner import save_tiny_planner_base
from tests.training.samples import PAIRS

pytestmark = [pytest.mark.ray, pytest.mark.slow, pytest.mark.usefixtures("local_ray")]


@pytest.mark.parametrize(("stage", "weights"), [("train", "policy/adapter_model"), ("ppo", "planner/model")])
def test_killed_and_resumed_it_ends_with_the_same_weights(stage, weights, server, tiny_model, tmp_path):
    (tmp_path / "pairs.json").write_text(json.dumps(PAIRS))
    dpo = [f"data.pairs={tmp_path / 'pairs.json'}", "dpo.epochs=12", "dpo.accumulation=1", "dpo.learning_rate=1e-3"]
    ppo = ["agents=prodsp", f"planner.name={save_tiny_planner_base(tmp_path / 't5')}", "planner.scripted_dialogues=4"]
    ppo += ["ppo.updates=12", "ppo.episodes=4", "counterpart=rules", "reward.feedback=false", "ppo.learning_rate=1e-2"]
    command = [*NEGOTIATE, "train", *(dpo if stage == "train" else ppo), "train.dtype=float32"]
    command += [f"models.default.name={tiny_model}", f"models.default.base_url={server.url}"]
    succeeds([*command, f"out={tmp_path / 'calm'}"], env=on_the_tests_ray())
    out = tmp_path / "killed"
    shutil.copytree(tmp_path / "calm", out, ignore=shutil.ignore_patterns("policy", "planner"))

    def latest():
        return max(
            (int(path.name.partition("-")[2]) for path in out.glob(f"checkpoints/{stage}/**/checkpoint-*")), default=0
        )

    command += [f"out={out}", "train.checkpoint_seconds=0"]
    with subprocess.Popen(command, env=on_the_tests_ray()) as driver:
        wait_for(lambda: latest() >= 3)
        os.kill(actors_of(driver, "RayTrainWorker")[0], signal.SIGKILL)
        wait_for(lambda: latest() >= 7)
        driver.kill()
    wait_for(lambda: not actors_of(driver, "Worker"))
    assert not (out / weights).parent.exists()
    printed = succeeds(command, env=on_the_tests_ray())
    assert " 0/12 updates" not in printed and " 0/60 steps" not in printed

    calm, killed = (load_file(f"{folder}/{weights}.safetensors") for folder in (tmp_path / "calm", out))
    assert all(torch.allclose(calm[name], killed[name], atol=1e-5) for name in calm)


def test_a_killed_job_takes_its_engine_with_it(tiny_model, tmp_path):
    from ray import serve

    from negotiation.runtime.applications import start_serve

    start_serve()
    command = [*NEGOTIATE, "eval", f"models.default.name={tiny_model}", f"out={tmp_path}", "limit=1000"]
    with subprocess.Popen(command, env=on_the_tests_ray()) as driver:
        wait_for(lambda: any(each.status == "RUNNING" for each in serve.status().applications.values()))
        driver.kill()
    wait_for(lambda: not serve.status().applications)
