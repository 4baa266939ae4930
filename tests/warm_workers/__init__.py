"""Workers for the tests' shared Ray, forked from one process that has already imported the libraries.

A worker otherwise spends 2 to 15 s of processor time on imports, and the tests start hundreds. Every other Ray starts
its workers as it does for users: that of the whole run, those of the signal tests and the autoscaled ones.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

from negotiation.runtime.cluster import ray_session

PRODUCT = ["negotiation:run", "negotiation:sweep", "negotiation:application"]
LIBRARIES = ["openai.resources.chat", "pyarrow.parquet", "ray.serve", "ray.train", "ray.tune"]
DEEP_LEARNING = [
    "deepspeed",
    # `deepspeed.initialize` imports this, and with it torch's compiler.
    "deepspeed.runtime.zero.muon.muon_optimizer",
    "peft",
    "ray.train.torch",
    "transformers.models.llama.modeling_llama",
    "transformers.models.t5.modeling_t5",
    "trl.trainer.dpo_trainer",
]


@contextmanager
def ray_with_warm_workers():
    """Yields the fork server's socket. While nothing is there, workers start in the usual way."""
    with ExitStack() as stack:
        address = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="warm-")), "socket")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("WARM_WORKERS", str(address))
            patch.setenv("RAY_enable_worker_prestart", "0")
            patch.setenv("RAY_prestart_worker_first_driver", "0")
            patch.setenv("PYTHONPATH", str(Path(__file__).parent / "startup"), prepend=os.pathsep)
            stack.enter_context(ray_session())
        # Neither CUDA nor macOS's own libraries survive a fork.
        if sys.platform == "linux" and not shutil.which("nvidia-smi"):
            stack.enter_context(fork_server())
        yield address


@contextmanager
def fork_server():
    # Libraries read their switches as they are imported, so it needs the variables that a worker would inherit.
    (raylet,) = (child for child in psutil.Process().children() if child.name() == "raylet")
    environment = raylet.environ() | {"OMP_NUM_THREADS": "1", "DS_ACCELERATOR": "cpu"}
    # Tests that need torch have imported it when they were collected, and the others should not wait for it.
    modules = PRODUCT + LIBRARIES + (DEEP_LEARNING if "torch" in sys.modules else [])
    command = [sys.executable, "-m", "tests.warm_workers.server", *modules]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert b"ready\n" in server.stdout, "the fork server did not start"
        yield
