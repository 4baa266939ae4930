"""What a run does with what its probe finds."""

import json

import pytest

import negotiation
from negotiation import UserError
from tests.fake_providers import fake_gemini
from tests.fake_server import completion

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("local_ray")]
SHORT = ("agents=standard", "limit=2", "eval.max_turns=1", "eval.quality=false")


def test_a_budget_of_tokens_is_refused_up_front_by_a_server_without_usage(server, on_server, tmp_path):
    server.interfere = lambda body: (200, completion(body) | {"usage": None})
    with pytest.raises(UserError, match=r"budget\.tokens cannot be kept"):
        negotiation.evaluate(on_server(*SHORT, "budget.tokens=100000"))
    assert not list((tmp_path / "run").rglob("*.parquet"))


def test_a_run_records_what_its_servers_take(server, on_server, tmp_path):
    server.interfere = fake_gemini
    assert negotiation.evaluate(on_server(*SHORT))["agents"]["standard"]["sr"]["n"] == 2
    actor = json.loads((tmp_path / "run/run.json").read_text())["servers"]["models.actor"]
    assert actor["estimator"] == "votes" and "seed" not in actor["fields"]
