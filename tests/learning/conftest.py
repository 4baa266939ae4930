import pytest


@pytest.fixture(autouse=True)
def _always_short(short_tuning):
    """No test here is about the script."""
