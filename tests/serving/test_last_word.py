"""A served agent in each seat of `haggle`, on a caller's scenario."""

import pytest
from typer.testing import CliRunner

from negotiation.cli import app
from tests.serving.test_acts_on_the_wire import client_of, said, user

POOL = {"books": 1, "hats": 2, "balls": 3}
FIRST = POOL | {"first_book": 0, "first_hat": 2, "first_ball": 2}
SECOND = POOL | {"second_book": 0, "second_hat": 2, "second_ball": 2}


@pytest.mark.parametrize(("side", "seat"), [("second", {}), ("both", {"agent_role": "second"})])
@pytest.mark.parametrize(
    ("fifth", "ending"),
    [(user(None, "offer", book=1, hat=2, ball=2), ("accept", "agreed")), (user(None, "talk"), ("leave", "expired"))],
)
def test_its_fifth_move_as_second_is_the_last_word(server, tmp_path, side, seat, fifth, ending):
    with client_of(server, tmp_path, "task=haggle", f"side={side}", "wording=template") as post:
        chat, seen = [], []
        for message in [user(None, "talk")] * 4 + [fifth]:
            chat += [message, said(answer := post(*chat, message, scenario=SECOND | seat))]
            seen.append((chat[-1]["act"]["kind"], answer.json()["deal"]["status"]))
    assert seen == [("offer", "open")] * 4 + [ending]


@pytest.mark.parametrize(
    ("last_word", "status"),
    [(user(None, "accept"), "agreed"), (user(None, "offer", book=1, hat=2, ball=3), "expired")],
)
def test_as_first_it_opens_and_the_callers_fifth_move_ends_it(server, tmp_path, last_word, status):
    with client_of(server, tmp_path, "task=haggle", "wording=template") as post:
        chat = [said(post(scenario=FIRST))]
        for _ in range(4):
            chat.append(user(None, "talk"))
            chat.append(said(answer := post(*chat, scenario=FIRST)))
            assert (chat[-1]["act"]["kind"], answer.json()["deal"]["status"]) == ("offer", "open")
        answer = post(*chat, last_word, scenario=FIRST)
    assert answer.json()["deal"]["status"] == status


def test_an_agent_trained_for_both_seats_is_exported_and_serves_in_either(server, tmp_path):
    training = ["train", "task=haggle", "side=both", "planner.name=tiny", "ppo.updates=1", "wording=template"]
    for command in (training, ["export", "agent", "--to", f"{tmp_path}/export"]):
        result = CliRunner().invoke(app, [*command, "agents=prodsp", f"out={tmp_path}/run"])
        assert result.exit_code == 0, result.output
    for side, scenario, chat in (("first", FIRST, []), ("second", SECOND, [user(None, "talk")])):
        with client_of(server, tmp_path / "export", "agents=prodsp", f"side={side}") as post:
            assert said(post(*chat, scenario=scenario, model="prodsp"))["act"]["kind"] == "offer"
