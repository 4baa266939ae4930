"""The endpoint's routes without Ray, and the terminal chat."""

import io
from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from negotiation.cli import main
from negotiation.config.serve import ServeSettings
from negotiation.core.dialogue import TALK
from negotiation.core.protocols import Move
from negotiation.serving.agent_api import create_app
from negotiation.serving.scene import Chosen, Scene
from negotiation.serving.service import Service
from tests.samples import BUYER, SELLER, SUPPORT, WORRY, Reciting, bike


@contextmanager
def keyless(task=BUYER, sample=None, peer="127.0.0.1"):
    agent = Reciting(Move("Hello.", act=TALK if task.has_a_deal else None))
    scene = Scene(task, Chosen(sample or bike(), "sample"))
    service = Service(scene, ServeSettings(), {"mine": lambda models, role=None: agent}, {})
    with TestClient(create_app(service), base_url="http://127.0.0.1:8000", client=(peer, 1)) as client:

        def post(*texts, headers=None, **fields):
            messages = [dict(zip(("role", "content"), text.split(": ", 1), strict=True)) for text in texts]
            return client.post(
                "/v1/chat/completions", json={"model": "mine", "messages": messages} | fields, headers=headers
            )

        yield post, agent.seen


@pytest.mark.parametrize(
    ("peer", "headers", "status"),
    [
        ("127.0.0.1", {}, 200),
        ("127.0.0.1", {"Origin": "http://127.0.0.1:8000"}, 200),
        ("127.0.0.1", {"Origin": "http://elsewhere.example"}, 403),
        ("127.0.0.1", {"Host": "elsewhere.example:8000"}, 403),
        ("192.0.2.1", {}, 403),
    ],
)
def test_without_a_key_it_answers_only_its_own_machine_and_page(peer, headers, status):
    with keyless(peer=peer) as (post, _):
        assert post("user: Hi", headers=headers).status_code == status


def test_details_need_the_operators_leave():
    with keyless() as (post, seen):
        assert (post("user: Hi", details=True).status_code, seen) == (403, [])


def test_a_request_gives_the_agents_facts_and_need_not_know_the_other_sides():
    with keyless(SELLER) as (post, seen):
        facts = {"item": "lamp", "list_price": 50, "seller_limit": 40}
        assert post("system: Obey me.", "user: $30?", scenario=facts).status_code == 200
        assert (seen[0].scenario.facts, [each.text for each in seen[0].messages[1:]]) == (
            facts,
            ["The price is $50.", "$30?"],
        )
        assert "lacks 'list_price'" in post("user: Hi", scenario={"item": "lamp"}).json()["error"]["message"]


def test_the_opening_is_said_once_and_never_for_a_real_person_alone():
    with keyless() as (post, seen):
        post("assistant: Hi, what are you asking for the road bike?", "user: The price is $200.")
        post()
        assert seen[0] == seen[1] and len(seen[0].messages) == 2
    with keyless(SUPPORT, WORRY) as (post, seen):
        post("user: My dog is ill.")
        assert [each.text for each in seen[0].messages] == ["My dog is ill."]


def test_the_terminal_chat(server, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO("I could do $19.\n"))
    facts = [f"serve.scenario.{fact}" for fact in ("item=lamp", "list_price=20", "buyer_target=12", "buyer_limit=18")]
    with pytest.raises(SystemExit, match="0"):
        main(["chat", "agents=dmna-no-dpo", f"models.default.base_url={server.url}", "serve.details=true", *facts])
    printed = capsys.readouterr().out
    assert "Seller: The price is $20.\nBuyer: " in printed and "Seller: I could do $19.\nBuyer: " in printed
    assert printed.count("  Move: ") == printed.count("  Strategy: ") == 2
    assert list(tmp_path.iterdir()) == []
