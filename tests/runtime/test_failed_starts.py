"""A start that fails says why, in one message."""

import os
import subprocess

import pytest
from ray import serve

from negotiation import UserError
from negotiation.runtime.applications import LIFECYCLE, deployed, start_serve
from negotiation.runtime.cluster import ray_session
from tests.processes import NEGOTIATE

pytestmark = pytest.mark.ray


def test_a_local_ray_that_cannot_start_ends_the_command_with_its_cause(server, tmp_path):
    arguments = [f"models.default.base_url={server.url}", "agents=standard"]
    environment = os.environ | {"RAY_TMPDIR": str(tmp_path / ("long" * 30))}
    finished = subprocess.run(
        [*NEGOTIATE, "eval", *arguments, f"out={tmp_path / 'run'}"], env=environment, capture_output=True, text=True
    )
    assert finished.returncode == 2 and "Traceback" not in finished.stderr, finished.stderr
    message = " ".join(finished.stderr.split())
    assert "Ray did not start" in message and "AF_UNIX path length" in message


def test_a_cluster_that_refuses_the_driver_is_named_with_its_reason(monkeypatch):
    def fake_init(**options):
        raise RuntimeError("Version mismatch: The cluster was started with:\n    Ray: 2.50.0")

    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.init", fake_init)
    monkeypatch.setattr("ray.shutdown", lambda: None)
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    with pytest.raises(UserError, match=r"RAY_ADDRESS=auto: Version mismatch: .* Ray: 2\.50\.0"), ray_session():
        pass


def test_a_replicas_error_of_several_lines_is_shown_whole(local_ray):
    class Broken:
        def __init__(self):
            raise ValueError("1 validation error for ModelConfig\n  Value error, unknown dtype\n    See the manual")

    start_serve()
    application = serve.deployment(Broken, **LIFECYCLE).bind()
    with pytest.raises(UserError) as error, deployed([application], "The engine", {"CPU": 1}):
        pass
    assert str(error.value) == (
        "The engine did not start: ValueError: 1 validation error for ModelConfig Value error, unknown dtype "
        "See the manual"
    )
