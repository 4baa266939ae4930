import sys

import pytest

import negotiation


@pytest.fixture(autouse=True)
def _in_its_own_folder(short_tuning, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def command(without_ray):
    """Runs one that needs no model."""

    def run(name, *overrides):
        usual = ["out=run", "limit=6", "planner.name=tiny", "wording=template", "eval.quality=false"]
        usual += ["ppo.updates=2", "ppo.episodes=8", "ppo.validation_cases=10"] * (name == "run")
        return getattr(negotiation, name)(negotiation.load_settings(None, [*usual, *overrides]))

    return run
