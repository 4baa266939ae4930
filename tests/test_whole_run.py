"""One run in its own process, through Ray actors, Ray Train with DeepSpeed, and Ray Serve."""

import ipaddress
import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

import negotiation
from negotiation.runtime.store.formats import FORMAT_VERSION
from tests.adapters import change_from_base
from tests.conftest import ROOT

pytestmark = pytest.mark.ray

# Nothing can leave this network namespace, whatever the run tries.
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
TRACED = [sys.executable, "-m", "tests.socket_trace"]
# Each kind of call goes to a socket of its own, from a thread of a grandchild.
CALLS = """
import ctypes, os, socket, struct, threading

def call():
    servers = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(3)]
    for port, server in enumerate(servers, 7001):
        server.bind(("127.0.0.1", port))
    socket.socket(type=socket.SOCK_DGRAM).connect(("127.0.0.1", 7001))
    sender = socket.socket(type=socket.SOCK_DGRAM)
    sender.sendto(b"", ("127.0.0.1", 7002))
    name = ctypes.create_string_buffer(struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", 7003, 127, 0, 0, 1))
    message = ctypes.create_string_buffer(struct.pack("PI52x", ctypes.addressof(name), 16))
    ctypes.CDLL(None).sendmmsg(sender.fileno(), message, 1, 0)
    socket.socket(socket.AF_INET6).bind(("::1", 7004))

if os.fork() == 0:
    threading.Thread(target=call).start()
"""


def can_isolate():
    if not all(map(shutil.which, ("unshare", "ip"))):
        return False
    return subprocess.run([*ISOLATED, *TRACED, os.devnull, "true"], capture_output=True).returncode == 0


@pytest.fixture(scope="module")
def whole_run(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    (folder / "home").mkdir()
    # A user's environment: none of the switches that this process set for its own Ray.
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH")} | {"HOME": str(folder / "home")}
    watch = [*ISOLATED, *TRACED, folder / "trace"] if can_isolate() else []
    command = [*watch, sys.executable, "-m", "tests.whole_run", tiny_model, folder / "run"]
    finished = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=900)
    assert finished.returncode == 0, finished.stderr
    return SimpleNamespace(out=folder / "run", trace=folder / "trace", home=folder / "home", **vars(finished))


def addresses(trace):
    """(host, port) of every internet socket call in a trace."""
    found = re.findall(r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace)
    return {(host.removeprefix("::ffff:"), int(port)) for port, host in found}


def beyond_loopback(trace):
    # A question to a local name server is a question about another host.
    return {(host, port) for host, port in addresses(trace) if not ipaddress.ip_address(host).is_loopback or port == 53}


def test_the_trace_reader_sees_other_addresses():
    trace = """
    7 connect(3, {sa_family=AF_INET, sin_port=htons(80), sin_addr=inet_addr("192.0.2.1")}, 16) = -1 ENETUNREACH
    7 connect(3, {sa_family=AF_INET, sin_port=htons(53), sin_addr=inet_addr("127.0.0.53")}, 16) = 0
    7 bind(4, {sa_family=AF_INET6, sin6_port=htons(9), inet_pton(AF_INET6, "::", &sin6_addr)}, 28) = 0
    7 connect(5, {sa_family=AF_INET6, sin6_port=htons(9), inet_pton(AF_INET6, "::ffff:127.0.0.1", &sin6_addr)}, 28) = 0
    """
    assert beyond_loopback(trace) == {("192.0.2.1", 80), ("127.0.0.53", 53), ("::", 9)}


def test_the_tracer_sees_each_kind_of_call_of_any_descendant(tmp_path):
    if not can_isolate():
        pytest.skip("needs seccomp and a network namespace")
    subprocess.run([*ISOLATED, *TRACED, tmp_path / "trace", sys.executable, "-c", CALLS], check=True, timeout=60)
    bound = [{("127.0.0.1", port)} for port in (7001, 7002, 7003)]
    found = [addresses(line) for line in (tmp_path / "trace").read_text().splitlines()]
    assert found == [*bound, *bound, {("::1", 7004)}]


def test_a_local_run_tries_no_address_but_loopback(whole_run):
    if not whole_run.trace.exists():
        pytest.skip("needs seccomp and a network namespace")
    trace = whole_run.trace.read_text()
    assert len(addresses(trace)) > 10
    assert beyond_loopback(trace) == set()


def test_it_leaves_a_whole_run_folder_and_nothing_in_the_users_home(whole_run):
    made = {path.name for path in whole_run.out.iterdir()} - {".lock", ".rayignore"}
    assert made == {
        "run.json",
        "searches",
        "pairs",
        "policy",
        "episodes",
        "metrics.json",
        "report.html",
        "leaderboard",
        "curves",
    }
    assert {path.name for path in whole_run.home.iterdir()} <= {".cache", ".config"}
    manifest, metrics = (json.loads((whole_run.out / name).read_text()) for name in ("run.json", "metrics.json"))
    assert manifest["format_version"] == FORMAT_VERSION
    assert (list(metrics["agents"]), metrics["untuned"]) == (["script", "standard", "dmna-no-dpo", "dmna"], [])
    assert metrics["counts"]["dmna"]["replaced"] == 0 < metrics["counts"]["dmna"]["turns"]


def test_it_prints_plain_progress_and_a_table_and_a_second_run_does_nothing(whole_run):
    assert re.search(r"^Mining: 4/4 searches, [\d.]+/min", whole_run.stderr, re.M)
    assert "\x1b" not in whole_run.stdout + whole_run.stderr
    assert "With 4 episodes an agent, a small gain from training cannot show" in whole_run.stdout
    assert "Calls on running again: 0" in whole_run.stdout
    assert "Already trained" in whole_run.stderr


@pytest.mark.parametrize(
    ("change", "named"), [("task=donation", "task"), ("side=seller", "side"), ("seed=0", "models.actor.name")]
)
def test_its_policy_is_not_evaluated_on_another_task_or_beside_another_control(whole_run, tmp_path, change, named):
    shutil.copytree(whole_run.out, tmp_path / "run", ignore=shutil.ignore_patterns("episodes"))
    with pytest.raises(negotiation.UserError, match=f"policy was made with {named} = "):
        negotiation.evaluate(negotiation.load_settings(None, [f"out={tmp_path / 'run'}", change]))


def test_the_policy_loads_with_plain_peft_and_is_the_base_only_if_training_did_not_help(whole_run):
    validation = json.loads((whole_run.out / "run.json").read_text())["stages"]["train"]["summary"]["validation"]
    change = change_from_base(whole_run.out / "policy")
    assert change > 0.01 if validation["kept"] > validation["start"] else change == 0


def test_the_pairs_load_in_trls_stock_trainer(whole_run, tiny_model, tmp_path):
    from datasets import Dataset
    from trl import DPOConfig, DPOTrainer

    pairs = Dataset.from_parquet(str(whole_run.out / "pairs/*.parquet"), cache_dir=str(tmp_path))
    config = DPOConfig(
        str(tmp_path), use_cpu=True, bf16=False, max_length=2048, max_steps=1, report_to="none", save_strategy="no"
    )
    trainer = DPOTrainer(str(tiny_model), args=config, train_dataset=pairs)
    assert len(trainer.train_dataset) == len(pairs) > 0
    assert trainer.train().training_loss == pytest.approx(0.693, abs=0.01)
