import pytest

from negotiation.agents import script


@pytest.fixture(autouse=True)
def _short_tuning(monkeypatch):
    monkeypatch.setattr(script, "_HEATS", ((245, 3), (5, 20)))
