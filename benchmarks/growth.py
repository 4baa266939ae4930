"""Ten times the episodes, and ten times the kept conversations."""

import subprocess
import tempfile
import time
from contextlib import suppress

import psutil

from benchmarks.common import REPEATS, Runs, seconds
from benchmarks.endpoint import kept_turns, tiny_planner_served
from tests.processes import NEGOTIATE

_EPISODES, _CONVERSATIONS = 500, 50


def _evaluate(count: int) -> tuple[float, float]:
    """The whole command's seconds, with its report, and its driver's peak MiB."""
    with tempfile.TemporaryDirectory() as out:
        command = [*NEGOTIATE, "eval", f"out={out}", f"eval.episodes={count}", "agents=[script,random]"]
        started, peak = time.perf_counter(), 0
        # Sampled, since the kernel's own peak for a child starts at the size of this process.
        driver = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while driver.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, driver.memory_info().rss)
            time.sleep(0.05)
        assert driver.returncode == 0
        return time.perf_counter() - started, peak / 2**20


def ten_times_the_episodes() -> Runs:
    for _ in REPEATS:
        few, many = (_evaluate(times * _EPISODES) for times in (1, 10))
        yield {"seconds": few[0], "the driver's MiB": few[1], "time": many[0] / few[0], "memory": many[1] / few[1]}


def _replicas_mib() -> float:
    (replica,) = (each for each in psutil.Process().children(recursive=True) if ":agents" in "".join(each.cmdline()))
    return replica.memory_info().rss / 2**20


def ten_times_the_conversations() -> Runs:
    """One run, since a second would start on the first one's database."""
    with tiny_planner_served() as post:

        def hold(count: int) -> float:
            return seconds(lambda: [list(kept_turns(post)) for _ in range(count)])

        hold(1)
        few, memory = hold(_CONVERSATIONS), _replicas_mib()
        many = few + hold(9 * _CONVERSATIONS)
        yield {"seconds": few, "the replica's MiB": memory, "time": many / few, "memory": _replicas_mib() / memory}
