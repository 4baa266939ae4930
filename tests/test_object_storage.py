"""`out=s3://…` against a real S3 server: SeaweedFS's `weed`, on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from pyarrow.fs import FileSelector, S3FileSystem

from negotiation.core.seeds import digest
from negotiation.stages.training.launch import SEEN_BY_ALL
from tests.processes import NEGOTIATE, free_port, succeeds, wait_for
from tests.tiny_planner import save_tiny_planner_base
from tests.training.samples import PAIRS

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("weed"), reason="needs SeaweedFS")]

ACCESS, SECRET = "AKIDOFTHETEST", "s3cret-of-the-test"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("weed"), free_port()
    user = {"name": "test", "credentials": [{"accessKey": ACCESS, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    ports = [f"-{part}.port{kind}={free_port()}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
    command = [
        "weed",
        "server",
        "-ip=127.0.0.1",
        f"-dir={folder}",
        "-master.volumeSizeLimitMB=100",
        "-volume.max=40",
        *ports,
    ]
    command += ["-s3", f"-s3.port={port}", f"-s3.port.grpc={free_port()}", "-s3.port.iceberg=0", "-s3.config=s3.json"]
    keys = {
        "AWS_ACCESS_KEY_ID": ACCESS,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }
    environment = os.environ | keys | {"XDG_CACHE_HOME": str(folder / "cache")}
    with (
        subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as weed,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
            options = {
                "endpoint_override": keys["AWS_ENDPOINT_URL"],
                "region": "us-east-1",
                "allow_bucket_creation": True,
            }
            fs = S3FileSystem(access_key=ACCESS, secret_key=SECRET, **options)

            def is_up():
                with suppress(OSError):
                    fs.create_dir("runs")
                    with fs.open_output_stream("runs/probe") as stream:
                        stream.write(b"probe" * 1000)
                    return True

            wait_for(is_up)
            yield fs, environment
        finally:
            weed.kill()


def stored(fs, folder):
    files = (
        each.path
        for each in fs.get_file_info(FileSelector(folder, recursive=True, allow_not_found=True))
        if each.is_file
    )
    return {path.removeprefix(f"{folder}/"): fs.open_input_stream(path).read() for path in files}


def test_every_stage_works_on_s3_resumes_there_and_leaks_no_key(s3, server, tiny_model, tmp_path):
    fs, environment = s3
    settings = ["out=s3://runs/first", f"models.default.name={tiny_model}", f"models.default.base_url={server.url}"]
    settings += ["counterpart=rules", "search.simulations=1", "generation.max_tokens=4", "train.max_length=2048"]
    settings += ["agents=[dmna-no-reflexion,prodsp]", "eval.quality=false", "eval.max_turns=1", "dpo.accumulation=1"]
    settings += [f"planner.name={save_tiny_planner_base(tmp_path / 't5')}", "planner.scripted_dialogues=2"]
    settings += ["ppo.updates=3", "ppo.episodes=2", "reward.feedback=false", "limit=3", "acts=text"]

    # The budget runs out during PPO, whose checkpoint is then fetched again.
    printed = succeeds([*NEGOTIATE, "mine", *settings], env=environment)
    stopped = subprocess.run(
        [*NEGOTIATE, "run", *settings, "budget.calls=21"], env=environment, capture_output=True, text=True
    )
    assert "budget.calls=21 is used up" in stopped.stderr, stopped.stderr
    printed += stopped.stderr + (resumed := succeeds([*NEGOTIATE, "run", *settings], env=environment))
    assert "Already trained: s3://runs/first/policy" in resumed and "PPO: 0/3" not in resumed and "PPO: 3/3" in resumed
    printed += succeeds([*NEGOTIATE, "audit", *settings, "audit.compare=[prodsp,dmna-no-reflexion]"], env=environment)
    printed += succeeds([*NEGOTIATE, "chat", *settings], env=environment, input="")
    files = stored(fs, "runs/first")
    assert {
        "report.html",
        "policy/adapter_model.safetensors",
        "planner/model.safetensors",
        "audit/audit.json",
    } <= files.keys()
    assert json.loads(files["metrics.json"])["untuned"] == []
    assert not [name for name in files if name.startswith(("checkpoints", ".lock"))]

    printed += succeeds(
        [*NEGOTIATE, "train", *settings, "data.pairs=s3://runs/first", "out=s3://runs/second", "agents=dmna"],
        env=environment,
    )
    sweep = ["out=s3://runs/sweep", "agents=standard", "sweep.grid.generation.temperature=[0.1,0.9]"]
    printed += succeeds([*NEGOTIATE, "sweep", *settings, *sweep], env=environment)
    assert "best.yaml" in stored(fs, "runs/sweep")
    everything = b"".join([printed.encode(), *stored(fs, "runs").values()])
    assert ACCESS.encode() not in everything and SECRET.encode() not in everything


def test_dpo_resumes_from_s3_on_a_node_that_has_nothing_of_the_first_attempt(s3, tiny_model, tmp_path):
    fs, environment = s3
    (tmp_path / "pairs.json").write_text(json.dumps(PAIRS))
    command = [*NEGOTIATE, "train", f"models.default.name={tiny_model}", f"data.pairs={tmp_path / 'pairs.json'}"]
    command += ["dpo.epochs=12", "dpo.accumulation=1", "train.checkpoint_seconds=0", "out=s3://runs/moved"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as first:
        assert any(re.match(r"DPO: ([3-9]|\d\d)/60", line) for line in first.stderr)
        first.terminate()
        first.communicate()
    (seen,) = (Path(name) for name in stored(fs, "runs/moved") if name.endswith(SEEN_BY_ALL))
    shutil.rmtree(Path(tempfile.gettempdir(), f"negotiation-{digest(f's3://runs/moved/{seen.parent}')}"))

    assert re.search(r"DPO: (\d+)/60", succeeds(command, env=environment))[1] != "0"
    history = json.loads(stored(fs, "runs/moved")["run.json"])["stages"]["train"]["summary"]["history"]
    # Scored against the resumed policy instead of the reference, the margin would fall back to 0.
    assert len(history) == 60 and all(step["margin"] != 0 for step in history[5:])


def test_a_wrong_key_is_one_message_without_it(s3):
    refused = subprocess.run(
        [*NEGOTIATE, "mine", "out=s3://runs/x"],
        env=s3[1] | {"AWS_SECRET_ACCESS_KEY": "wrong-one"},
        capture_output=True,
        text=True,
    )
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)
    assert "wrong-one" not in refused.stderr and ACCESS not in refused.stderr


HOLD = """
import sys
from negotiation.runtime.store import folder, locks
locks.LEASE_SECONDS = 4
run = folder.RunFolder("s3://runs/leased")
with run.locked():
    print("held", flush=True)
    sys.stdin.read()
    run.begin("mine", {}, ["pairs"], "first inputs")
    run.write_text("pairs/deep/old", "kept")
    run.begin("mine", {}, ["pairs"], "other inputs")
"""


def test_a_lease_refuses_a_second_process_and_expires_after_a_kill(s3):
    command, (fs, environment) = [sys.executable, "-c", HOLD], s3
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        assert first.stdout.readline() == b"held\n"
        assert (
            b"Another process is working"
            in subprocess.run(command, env=environment, input=b"", capture_output=True).stderr
        )
        first.kill()
    succeeds(command, env=environment, input="")
    assert stored(fs, "runs/leased").keys() == {"run.json", "superseded/1/run.json", "superseded/1/pairs/deep/old"}


CLAIM = """
import sys
from negotiation import UserError
from negotiation.runtime.store import locks, storage
locks.LEASE_SECONDS = 2
print("ready", flush=True)
input()
try:
    with locks.holding(storage.Place(sys.argv[1]), wait=False) as held:
        print("held", flush=True)
        for _ in sys.stdin:
            print(held(), flush=True)
except (locks.Taken, UserError) as error:
    print(error.args[0] if error.args else "taken", flush=True)
"""


@contextmanager
def claimants(folder, environment, count=1):
    """Processes that claim the folder at the same moment, and what each says of it."""
    command, pipes = (
        [sys.executable, "-c", CLAIM, f"s3://runs/{folder}"],
        dict.fromkeys(("stdin", "stdout"), subprocess.PIPE),
    )
    with ExitStack() as running:
        started = [
            running.enter_context(subprocess.Popen(command, env=environment, text=True, **pipes)) for _ in range(count)
        ]
        assert all(each.stdout.readline() == "ready\n" for each in started)
        for each in started:
            print(file=each.stdin, flush=True)
        yield started, [each.stdout.readline().strip() for each in started]


@contextmanager
def in_front_of(environment, interfere):
    """A proxy. `interfere(request)` may delay or change a request, or return a status to answer with."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def forward(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers["Transfer-Encoding"] == "chunked":
                while size := int(line := self.rfile.readline(), 16):
                    self.body += line + self.rfile.read(size + 2)
                self.body += line + self.rfile.readline()
            if status := interfere(self):
                return self.send_error(status)
            server = HTTPConnection(environment["AWS_ENDPOINT_URL"].removeprefix("http://"))
            server.request(self.command, self.path, self.body, dict(self.headers))
            answer = server.getresponse()
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name not in ("Transfer-Encoding", "Connection"):
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(answer.read())

        def log_message(self, *arguments):
            pass

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield environment | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{proxy.server_port}"}
        finally:
            proxy.shutdown()


def leave_lease(fs, folder):
    """As version 0.1.0 wrote it."""
    with fs.open_output_stream(f"runs/{folder}/.lock") as stream:
        stream.write(b"0123456789abcdef0123456789abcdef 7")


@pytest.mark.parametrize("folder", ["free", "abandoned"])
@pytest.mark.parametrize("lag", [0, 0.8], ids=["at-once", "some-writes-late"])
def test_of_many_claimants_exactly_one_wins(s3, folder, lag):
    (fs, environment), name, writes = s3, f"{folder}-{lag}", iter(range(6))
    if folder == "abandoned":
        leave_lease(fs, name)

    def slow_network(request):
        if request.command in ("PUT", "POST"):
            time.sleep(lag * next(writes, 0))

    with in_front_of(environment, slow_network) as slowed, claimants(name, slowed, 6) as (_, said):
        assert sorted(said) == ["held"] + ["taken"] * 5
    assert not stored(fs, f"runs/{name}")


@pytest.mark.parametrize("notices", [True, False])
def test_a_holder_that_was_replaced_leaves_its_successors_lease_alone(s3, notices):
    (fs, environment), name = s3, f"replaced-{notices}"
    with claimants(name, environment) as ((holder,), said):
        assert said == ["held"]
        leave_lease(fs, name)
        if notices:
            wait_for(lambda: print(file=holder.stdin, flush=True) or holder.stdout.readline() == "False\n", 20)
    assert stored(fs, f"runs/{name}")[".lock"].endswith(b" 7")


@pytest.mark.parametrize("condition", ["If-None-Match", "If-Match"])
@pytest.mark.parametrize("status", [None, 400, 501], ids=["ignored", "400", "501"])
def test_a_server_without_conditional_writes_is_refused(s3, condition, status):
    from botocore.auth import S3SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    def without_the_condition(request):
        if condition in request.headers:
            # The signature covers the condition.
            host, body = request.headers["Host"], request.body
            plain = AWSRequest("PUT", f"http://{host}{request.path}", {"Host": host}, body)
            S3SigV4Auth(Credentials(ACCESS, SECRET), "s3", "us-east-1").add_auth(plain)
            request.headers = plain.headers
            return status

    with (
        in_front_of(s3[1], without_the_condition) as lacking,
        claimants(f"lacks-{condition}-{status}", lacking) as (_, said),
    ):
        assert re.match(r"Cannot lock s3://runs/lacks.*conditional writes", said[0])


def test_the_lease_takes_keys_from_awss_file_and_asks_no_metadata_service(s3, tmp_path):
    (tmp_path / "keys").write_text(f"[work]\naws_access_key_id={ACCESS}\naws_secret_access_key={SECRET}\n")
    asked = []
    with in_front_of(s3[1], lambda request: asked.append(request.path) or 404) as fake:
        environment = {name: value for name, value in s3[1].items() if "AWS" not in name or "ENDPOINT" in name}
        environment |= {"AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "keys"), "HOME": str(tmp_path)}
        metadata = ("AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_ENDPOINT")
        environment |= dict.fromkeys(metadata, fake["AWS_ENDPOINT_URL"])
        with claimants("profile", environment | {"AWS_PROFILE": "work"}) as (_, said):
            assert said == ["held"]
        for keyless in ({}, {"AWS_PROFILE": "misspelt"}):
            with claimants("profile", environment | keyless) as (_, said):
                assert said[0].startswith("Cannot lock")
    assert not asked
