"""A served agent in each seat of `haggle`, on a caller's scenario."""

import pytest

from tests.serving.test_acts_on_the_wire import client_of, said, user

POOL = {"books": 1, "hats": 2, "balls": 3}
FIRST = POOL | {"first_book": 0, "first_hat": 2, "first_ball": 2}
SECOND = POOL | {"second_book": 0, "second_hat": 2, "second_ball": 2}


@pytest.mark.parametrize(("side", "seat"), [("second", {}), ("both", {"agent_role": "second"})])
@pytest.mark.parametrize(
    ("fifth", "ending"),
    [(user(None, "offer", book=1, hat=2, ball=2), ("accept", "agreed")), (user(None, "talk"), ("talk", "expired"))],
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
