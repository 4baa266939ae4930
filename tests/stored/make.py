"""Freeze what a release stores: `python -m tests.stored.make CHECKOUT_OF_THE_RELEASE tests/stored/format-N.tar.xz`.

An archive is made once and never again, since it stands for the folders that users have.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.fake_server import fake_server
from tests.tiny_model import save_tiny_model
from tests.tiny_planner import save_tiny_planner_base

COMMON = ["models.default.name=tiny/chat", "limit=3", "eval.max_turns=2", "train.max_length=2048"]
DMNA = ["search.simulations=2", "generation.max_tokens=8", "dpo.epochs=1", "dpo.accumulation=1"]
PRODSP = ["agents=[standard,prodsp]", "planner.name=tiny/planner", "planner.scripted_dialogues=2", "counterpart=rules"]
RUNS = {
    "dmna": ["run", *DMNA],
    "prodsp": ["run", *PRODSP, "ppo.updates=2", "ppo.episodes=2"],
    "sweep": ["sweep", "agents=standard", "sweep.grid.generation.temperature=[0.1,0.9]"],
    "half-finished": ["run", *DMNA, "in_flight=1", "workers=1"],
}


def command_of(code, folder, *arguments):
    """With the package in `code`. The models have hub names and a cache of their own, so no folder holds a path."""
    environment = {name: os.environ[name] for name in ("PATH", "HOME")}
    environment |= {"PYTHONPATH": str(code), "HF_HUB_CACHE": str(folder / "hub"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", "from negotiation.cli import main; main()", *arguments]
    return {"args": command, "cwd": folder, "env": environment, "text": True}


def negotiate(code, folder, *arguments, **options):
    return subprocess.run(**command_of(code, folder, *arguments), capture_output=True, **options)


def settings_of(name, server):
    return [*RUNS[name][1:], *COMMON, f"out={name}", f"models.default.base_url={server.url}"]


def make(code, archive):
    with tempfile.TemporaryDirectory() as scratch, fake_server() as server:
        folder = Path(scratch)
        for name, save in (("chat", save_tiny_model), ("planner", save_tiny_planner_base)):
            cached = folder / f"hub/models--tiny--{name}"
            (cached / "refs").mkdir(parents=True)
            (cached / "refs/main").write_text("0" * 40)
            (snapshot := cached / "snapshots" / ("0" * 40)).mkdir(parents=True)
            save(snapshot)
        for name, (command, *_) in RUNS.items():
            cut_short = ["budget.calls=230"] if name == "half-finished" else []
            done = negotiate(code, folder, command, *settings_of(name, server), *cut_short)
            print(done.stderr)
            assert "is used up" in done.stderr if cut_short else done.returncode == 0
        # peft's model card names the cache, which is of no use elsewhere.
        for card in folder.rglob("README.md"):
            card.write_text(card.read_text().replace(f"{folder}/", ""))
        with tarfile.open(archive, "x:xz") as packed:
            for part in sorted(folder.iterdir()):
                packed.add(part, part.name)


if __name__ == "__main__":
    make(Path(sys.argv[1]).resolve(), sys.argv[2])
