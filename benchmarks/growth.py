"""Ten times the searches, pairs and episodes."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import psutil

import negotiation
from benchmarks.common import REPEATS, Runs, scratch_settings, seconds
from benchmarks.fake_server import fake_server
from benchmarks.training import ours, scripted_pairs
from tests.processes import NEGOTIATE, on_the_tests_ray

_SEARCHES, _STATES, _EPISODES = 40, 20, 100


def _mine(count: int, overrides: list[str]) -> tuple[float, float]:
    """The whole command's seconds, and its driver's peak MiB."""
    with tempfile.TemporaryDirectory() as out:
        command = [
            *NEGOTIATE,
            "mine",
            f"out={out}",
            f"limit={count}",
            "counterpart=rules",
            "search.simulations=2",
            *overrides,
        ]
        started, peak = time.perf_counter(), 0
        # Sampled, since the kernel's own peak for a child starts at the size of this process.
        driver = psutil.Popen(command, env=on_the_tests_ray(), stdout=sys.stderr)
        while driver.poll() is None:
            time.sleep(0.2)
            peak = max(peak, driver.memory_info().rss)
        assert driver.returncode == 0
        return time.perf_counter() - started, peak / 2**20


def _evaluate(count: int, overrides: list[str]) -> tuple[float, float, float]:
    """The seconds to play and report, the report's MB, and the seconds that a browser takes to open it."""
    with scratch_settings(
        *overrides, f"limit={count}", "counterpart=rules", "eval.quality=false", "agents=standard"
    ) as settings:
        spent, page = seconds(lambda: negotiation.evaluate(settings)), Path(settings.out, "report.html")
        return spent, page.stat().st_size / 1e6, _seconds_to_open(page)


def _seconds_to_open(page: Path) -> float:
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        return float("nan")
    with sync_playwright() as playwright:
        offline = ["--no-sandbox", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
        tab = playwright.chromium.launch(executable_path=chromium, args=offline).new_page()
        return seconds(lambda: tab.goto(page.as_uri()))


def ten_times_the_searches() -> Runs:
    with fake_server(0) as server:
        for _ in REPEATS:
            few, many = (_mine(times * _SEARCHES, server.overrides) for times in (1, 10))
            yield {"time": many[0] / few[0], "the driver's MiB": many[1], "the driver's memory": many[1] / few[1]}


def ten_times_the_pairs_and_episodes() -> Runs:
    from tests.tiny_model import save_tiny_model

    with fake_server(0) as server, tempfile.TemporaryDirectory() as folder:
        model = str(save_tiny_model(Path(folder)))
        for _ in REPEATS:
            short, long = (_evaluate(times * _EPISODES, server.overrides) for times in (1, 10))
            brief, full = (ours(scripted_pairs((4,) * times * _STATES), model)["loop_seconds"] for times in (1, 10))
            yield {
                "DPO, time": full / brief,
                "evaluation, time": long[0] / short[0],
                "report, MB": long[1],
                "report, seconds to open": long[2],
            }
