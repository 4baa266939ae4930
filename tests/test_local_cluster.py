"""The manual's own `ray job submit` lines, made small, on the local cluster of two nodes."""

import json
import os
import re
import shlex
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from tests.conftest import ROOT
from tests.processes import succeeds, wait_for
from tests.tiny_planner import save_tiny_planner_base

pytestmark = pytest.mark.slow

LINES = re.findall(r"^ray job submit .*out=\$OUT.*", (ROOT / "docs/clusters.md").read_text(), re.M)
QUICK_START, MINE, TRAIN, PRODSP, SWEEP = LINES
SHORT_TRAINING = ["dpo.epochs=1", "dpo.validation_cases=8", "ppo.updates=2"]


@contextmanager
def launcher(folder, environment, *arguments, within=()):
    command = [*within, sys.executable, ROOT / "cluster/local.py", "--cpus=2", f"--folder={folder}", *arguments]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline().startswith(("Ready", "Joined"))
            yield process
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    plain = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "HOME": str(folder), "HF_HUB_OFFLINE": "1"}
    with launcher(folder, plain):
        exported = (shlex.split(line)[1].split("=", 1) for line in (folder / "env").read_text().splitlines())
        yield folder, plain | dict(exported)


@pytest.fixture
def job(cluster, server, tiny_model, tmp_path):
    def command(line, *more):
        small = [f"models.default.name={tiny_model}", f"models.default.base_url={server.url}", "warmup.source=none"]
        small += ["data.generated=0", "search.simulations=1", "generation.max_tokens=4", "train.max_length=2048"]
        return [*shlex.split(line.replace("$OUT", str(tmp_path))), *small, *more]

    return command, {"env": cluster[1], "cwd": ROOT}


def stages(folder):
    return json.loads((folder / "run.json").read_text())["stages"]


def test_the_quick_start_runs_as_one_job_on_both_nodes(job, tmp_path):
    command, options = job
    printed = succeeds(command(QUICK_START, "limit=16", "in_flight=4", "workers=4", *SHORT_TRAINING), **options)
    assert "negotiate chat" in printed
    episodes = pq.read_table(tmp_path / "quickstart/episodes").to_pydict()
    assert len(set(episodes["node"])) == 2 and {"script", "dmna", "prodsp"} <= set(episodes["agent"])


def test_mining_and_dpo_use_both_nodes_and_the_upload_is_small(job, tmp_path):
    command, options = job
    printed = succeeds(command(MINE, "limit=16", "in_flight=2", "workers=4"), **options)
    assert len(stages(tmp_path / "dmna")["mine"]["summary"]["nodes"]) == 2
    package = re.search(r"_ray_pkg_\w+", printed)[0]
    unpacked = next(
        Path(options["env"]["RAY_TMPDIR"]).glob(f"ray/session_*/runtime_resources/working_dir_files/{package}"), None
    )
    assert unpacked and sum(path.stat().st_size for path in unpacked.rglob("*")) < 5e6

    succeeds(command(TRAIN, "train.workers=3", *SHORT_TRAINING), **options)
    assert len(stages(tmp_path / "dmna")["train"]["summary"]["nodes"]) == 2


def test_ppo_plays_on_both_nodes(job, tmp_path):
    command, options = job
    small = [f"planner.name={save_tiny_planner_base(tmp_path / 't5')}", "planner.scripted_dialogues=4", "workers=3"]
    succeeds(command(PRODSP, *small, "ppo.updates=3", "ppo.episodes=6", "in_flight=3"), **options)
    assert max(update["nodes"] for update in stages(tmp_path / "prodsp")["ppo"]["summary"]["history"]) == 2


def test_a_sweep_runs_as_a_job(job, tmp_path):
    command, options = job
    values = ["search.simulations=[1]", "search.c_p=[1]", "dpo.beta=[0.1]", "reflexion.critics=[0,1]"]
    small = ["limit=4", *SHORT_TRAINING[:2], "eval.max_turns=1", "reflexion.rounds=1", "workers=2", "in_flight=2"]
    printed = succeeds(command(SWEEP, *small, *(f"sweep.grid.{each}" for each in values)), **options)
    assert "room for 1 trials at once" in printed and "Trial 2/2" in printed
    assert (
        len(
            {
                node
                for path in tmp_path.glob("sweep/**/part-*")
                if "pairs" not in path.parts
                for node in pq.read_table(path)["node"].to_pylist()
            }
        )
        == 2
    )


def test_a_node_that_joins_is_given_work_and_its_loss_loses_nothing(cluster, job, server, tmp_path):
    (command, options), finish = job, threading.Event()
    server.delay = lambda body: 0 if finish.is_set() else 0.3

    def searches():
        return [row for path in tmp_path.glob("dmna/searches/part-*") for row in pq.read_table(path).to_pylist()]

    # The two nodes have room for four of the five workers.
    with subprocess.Popen(
        command(MINE, "counterpart=llm", "limit=100", "workers=5", "in_flight=5"), **options
    ) as mining:
        wait_for(lambda: len({row["node"] for row in searches()}) == 2)
        with launcher(*cluster, "--join") as third:
            wait_for(lambda: len({row["node"] for row in searches()}) == 3)
            for process in psutil.Process(third.pid).children(recursive=True):
                process.kill()
        assert len(searches()) < 100
        finish.set()
    assert mining.returncode == 0
    assert sorted(row["index"] for row in searches()) == list(range(100))


def test_a_folder_that_one_node_cannot_see_is_found_before_any_work(cluster, job, server, tmp_path):
    command, options = job
    blind = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'mount -t tmpfs none {tmp_path} && exec "$@"', "sh"]
    if subprocess.run([*blind, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    with launcher(*cluster, "--join", within=blind):
        refused = subprocess.run(command(MINE), capture_output=True, text=True, **options)
    assert refused.returncode and "cannot be seen from the node" in refused.stdout
    assert not (tmp_path / "dmna/searches").exists()
