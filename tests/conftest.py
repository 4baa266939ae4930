import gc
import os
import shutil
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings

from negotiation import load_settings
from tests.fake_server import fake_server
from tests.warm_workers import ray_with_warm_workers

ROOT = Path(__file__).parents[1]

# Tests build their own tiny models, so nothing needs the hub.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.pop("RAY_ADDRESS", None)
# Tests count requests, and their servers come to have each other's ports.
os.environ["NEGOTIATION_CACHE"] = "0"
# Ray's workers unpickle helpers that live under tests/.
os.environ["PYTHONPATH"] = str(ROOT)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

LONGEST_FIRST = ["test_whole_run", "test_launch", "test_faults", "test_signals", "test_autoscaling", "test_evaluation"]
LONGEST_FIRST += ["test_sweep", "test_planner_launch", "test_run"]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Files that need Ray come last, so that none runs idle beside the others, and the short ones last of all, so that
    pytest's processes finish together."""
    on_ray = {item.path for item in items if item.get_closest_marker("ray")}
    places = {name: place for place, name in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)) if item.path in on_ray else -1)


def pytest_collection_finish():
    # Each full collection of garbage would walk through all that the libraries have made.
    gc.freeze()


@pytest.fixture(scope="session")
def local_ray():
    with ray_with_warm_workers() as fork_server:
        yield fork_server


@pytest.fixture
def cold_workers(local_ray):
    """Workers start as they do for users: each makes its own imports, and hashes strings with a seed of its own."""
    aside = local_ray.rename(local_ray.with_name("aside")) if local_ray.exists() else None
    yield
    if aside:
        aside.rename(local_ray)


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real corpora are not here")
    return folder


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from tests.tiny_model import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("tiny-model"))


@pytest.fixture
def server():
    with fake_server() as running:
        yield running


@pytest.fixture
def on_server(server, tmp_path):
    """Settings that put every role on the fake server."""

    def with_overrides(*overrides, acts=None):
        common = [f"out={tmp_path / 'run'}", f"models.default.base_url={server.url}", "models.default.name=fake"]
        return load_settings(None, [*common, *[f"acts={acts}"] * bool(acts), *overrides])

    return with_overrides


@pytest.fixture
def in_prose(on_server):
    """The same, under the papers' protocol."""
    return partial(on_server, acts="text")


@pytest.fixture
def without_ray(monkeypatch):
    monkeypatch.setattr("negotiation.stages.workspace.Workspace.start_ray", lambda self: pytest.fail("Ray was started"))


@pytest.fixture
def short_tuning(monkeypatch):
    monkeypatch.setattr("negotiation.agents.script._HEATS", ((245, 3), (5, 20)))


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    # The browser resolves no name, so that its own background services reach nobody.
    offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
