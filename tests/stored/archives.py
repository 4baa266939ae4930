"""Unpacking a release's archive, and running the command in it."""

import json
import os
import socket
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.conftest import ROOT


def unpack(number, folder):
    with tarfile.open(Path(__file__).with_name(f"format-{number}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


def _command(code, folder, *arguments):
    """With the package in `code`. The models have hub names and a cache of their own, so no folder holds a path."""
    environment = {name: os.environ[name] for name in ("PATH", "HOME")}
    environment |= {"PYTHONPATH": str(code), "HF_HUB_CACHE": str(folder / "hub"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", "from negotiation.cli import main; main()", *arguments]
    return {"args": command, "cwd": folder, "env": environment, "text": True}


def negotiate(folder, *arguments, code=ROOT, **options):
    return subprocess.run(**_command(code, folder, *arguments), capture_output=True, **options)


def succeeds(folder, *arguments, **options):
    done = negotiate(folder, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def served(folder, *settings, code=ROOT):
    """A client of `negotiate serve`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = _command(code, folder, "serve", *settings, f"serve.port={port}")
    with subprocess.Popen(**command, stdout=subprocess.PIPE) as serving:
        try:
            assert serving.stdout.readline().startswith("Serving")
            with httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client:
                yield client
        finally:
            serving.terminate()


def answer(client, path, body=None, **options):
    """The JSON of a GET, or with a `body` of a POST."""
    response = client.request("GET" if body is None else "POST", path, json=body, **options)
    assert response.status_code == 200, response.text
    return response.json()


def as_operator(run):
    return {"Authorization": f"Bearer {(run / 'operator.key').read_text().strip()}"}


def acts_against(client, start, offers):
    """The agent's acts in a new conversation, in which the other side types these offers."""
    shown = answer(client, "/v1/conversations", start)
    for terms in offers:
        if shown["deal"]["status"] == "open":
            shown = answer(
                client, f"/v1/conversations/{shown['id']}/messages", {"act": {"kind": "offer", "terms": terms}}
            )
    acts = [each["act"] for each in shown["messages"] if each["author"] == "agent"]
    return shown["id"], [[act["kind"], act["terms"]] for act in acts]


def results(run):
    """What took model calls or training to make."""
    files = [*run.rglob("*.parquet"), *run.rglob("*.safetensors")]
    assert files
    return {file: file.read_bytes() for file in files}


def means(run):
    agents = json.loads((run / "metrics.json").read_text())["agents"]
    return {(agent, name): figure["mean"] for agent, figures in agents.items() for name, figure in figures.items()}
