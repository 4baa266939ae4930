"""What was given for one server reaches no other."""

import pytest

from negotiation import UserError
from negotiation.config import ModelSettings
from negotiation.llm.client.probe import probed
from tests.fake_server import fake_server


@pytest.fixture
def openai_variables(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"secret-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: secret-gateway\nAuthorization: Bearer secret-custom")


def secrets_heard_by(server):
    return {value for _, value in server.heard_headers if "secret" in value}


async def test_openais_variables_reach_no_other_server(server, openai_variables):
    await probed("models.judge", ModelSettings(base_url=server.url))
    assert secrets_heard_by(server) == set()


async def test_they_reach_the_server_that_they_were_given_with(server, openai_variables, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    await probed("models.judge", ModelSettings(base_url=server.url))
    assert secrets_heard_by(server) == {"secret-ORG_ID", "secret-PROJECT_ID", "secret-gateway"}


async def test_a_redirect_to_another_host_is_not_followed(server):
    with fake_server() as other:
        server.headers = {"Location": other.url.replace("127.0.0.1", "localhost") + "/chat/completions"}
        server.interfere = lambda body: (307, {})
        with pytest.raises(UserError, match="redirects to localhost"):
            await probed("models.judge", ModelSettings(base_url=server.url))
    assert other.bodies == []
