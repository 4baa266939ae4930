"""What a run does with what its probe finds."""

import json

import pytest

import negotiation
from negotiation import UserError
from tests.fake_providers import CLAUDE_SPEND_LIMITS, fake_gemini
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


def test_a_decider_that_names_terms_sends_their_schema(server, on_server):
    own = ["agents=own", "designs.own.decider=terms", "wording=template", "counterpart=rules"]
    negotiation.evaluate(on_server(*SHORT, *own, acts="binding"))
    asked = [body for body in server.bodies if "Answer with JSON alone" in body["messages"][-1]["content"]]
    schemas = [body["response_format"]["json_schema"]["schema"] for body in asked]
    assert schemas and all(each["properties"]["terms"]["required"] == ["price"] for each in schemas)


@pytest.mark.parametrize("answer", CLAUDE_SPEND_LIMITS[1:])
def test_a_spend_limit_that_is_reached_during_the_work_stops_the_command(server, on_server, answer):
    server.interfere = lambda body: answer if len(body["messages"][0]["content"]) > 100 else None
    with pytest.raises(UserError, match="spend limit"):
        negotiation.evaluate(on_server(*SHORT, "in_flight=1", "workers=1"))
    # Calls that were under way together are each refused once.
    refused = [json.dumps(body) for body in server.bodies if len(body["messages"][0]["content"]) > 100]
    assert len(refused) == len(set(refused)) > 0
