"""What libraries find in the product's processes."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from negotiation.runtime.cluster import private_environment
from tests.processes import succeeds

KERNELS = "import os, negotiation.{module}; print('kernels', os.environ.get('USE_HUB_KERNELS'))"
FILES = [".postgresql/root.crt", ".cache/flashinfer/kernel.so", ".aws/config", ".pgpass", ".netrc", "certs/ca.pem"]


@pytest.mark.parametrize("module", ["stages.training.trainer", "llm.engines.local.chat"])
def test_no_process_that_loads_a_model_fetches_kernels_from_the_hub(module):
    """A node of the user's own cluster has none of the variables that a private Ray is given."""
    bare = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "HF_HUB_OFFLINE")}
    assert "kernels 0" in succeeds([sys.executable, "-c", KERNELS.format(module=module)], env=bare)


@pytest.fixture
def users_home(tmp_path, monkeypatch):
    for name in [*FILES, "ray_bootstrap_config.yaml"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("FLASHINFER_WORKSPACE_BASE", raising=False)
    return tmp_path


def test_rays_processes_find_the_users_files_and_the_users_home_stays_as_it_was(users_home):
    def contents():
        return {path: path.is_file() and path.read_text() for path in users_home.rglob("*")}

    before = contents()
    with tempfile.TemporaryDirectory() as folder:
        environment = private_environment(Path(folder))
        home = Path(environment["HOME"])
        assert [(home / name).read_text() for name in FILES] == FILES
        assert (home / "ray_bootstrap_config.yaml").read_text() == "{}\n"
        assert environment["FLASHINFER_WORKSPACE_BASE"] == str(users_home)
        (home / ".triton").mkdir()
    assert contents() == before


def test_a_user_needs_no_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "absent"))
    assert private_environment(tmp_path)["HOME"] == str(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["ray_bootstrap_config.yaml"]
