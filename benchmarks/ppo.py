"""The games a second of the tiny planner's PPO at its defaults, learning included, beside release 2's."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import LONG_REPEATS, Runs

_RELEASE_2 = "a48f348"
_HERE = Path(__file__).parent.parent
# The clock is read as each update ends. The first few pay for drawing each scenario's guesses, and are left out.
_TIMED = """
import sys, time, negotiation
from negotiation.runtime.progress import Progress
from negotiation.runtime.store.folder import RunFolder
times, advance = [], Progress.advance
Progress.advance = lambda self, *more: times.append(time.perf_counter()) or advance(self, *more)
settings = negotiation.load_settings(None, sys.argv[1:])
negotiation.train(settings)
history = RunFolder(settings.out).stages["ppo"]["summary"]["history"]
print(sum(each["episodes"] for each in history[10:]) / (times[-1] - times[9]))
"""


def _speed(source: Path, cores: int, *settings: str) -> float:
    asked = ["planner.name=tiny", "agents=prodsp", "wording=template", "ppo.updates=30", "ppo.validation_cases=1"]
    environment = os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": str(cores), "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-c", _TIMED, *asked, *settings, f"out={out}"]
        done = subprocess.run(command, env=environment, cwd=out, capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1])


def games_a_second() -> Runs:
    """It needs a git checkout, from which it takes release 2."""
    with tempfile.TemporaryDirectory() as release_2:
        archive = subprocess.check_output(["git", "archive", _RELEASE_2, "negotiation"], cwd=_HERE)
        subprocess.run(["tar", "-x", "-C", release_2], input=archive, check=True)
        for _ in LONG_REPEATS:
            before, now = (_speed(each, 1, "task=bargain", "counterpart=league") for each in (Path(release_2), _HERE))
            alone, shared = (_speed(_HERE, each, "task=haggle", "side=both", f"workers={each}") for each in (1, 2))
            yield {
                "release 2, games a second": before,
                "one price, games a second": now,
                "against release 2": now / before,
                "haggle, games a second": alone,
                "two actors against one process": shared / alone,
            }
