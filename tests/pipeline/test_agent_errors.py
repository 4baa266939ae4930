from types import SimpleNamespace

import httpx2
import openai
import pytest

from negotiation.core.errors import ItemStopped, ServerFault, UserError
from negotiation.evaluation.stage.episode_job import ErrorCatcher


def raising(error, factory=None, server=None):
    async def act(dialogue, seed):
        raise error

    design = SimpleNamespace(plugins={"factory": factory} if factory else {}, parts=SimpleNamespace(server=server))
    return ErrorCatcher(SimpleNamespace(act=act), design)


def answered(status):
    fault = ServerFault(f"It answered {status}.")
    response = httpx2.Response(status, request=httpx2.Request("POST", "http://127.0.0.1/"))
    fault.__cause__ = openai.APIStatusError("", response=response, body=None)
    return fault


@pytest.mark.parametrize(
    ("agent", "error"),
    [
        (raising(KeyError("price"), factory="mine:make"), "KeyError: 'price' (test_agent_errors.py, line "),
        (raising(answered(500), server="theirs"), "It answered 500."),
    ],
)
async def test_a_users_agent_fails_by_its_own_error(agent, error):
    with pytest.raises(ItemStopped, match="agent_error"):
        await agent.act(None, 0)
    assert agent.error.startswith(error)


@pytest.mark.parametrize(
    ("error", "design"),
    [
        (KeyError("a built-in agent's bug"), {}),
        (UserError("a wrong setting"), {"factory": "mine:make"}),
        (answered(500), {"factory": "mine:make"}),
        (answered(502), {"server": "theirs"}),
    ],
)
async def test_what_is_not_the_agents_doing_passes_through(error, design):
    agent = raising(error, **design)
    with pytest.raises(type(error)) as raised:
        await agent.act(None, 0)
    assert raised.value is error and agent.error is None
