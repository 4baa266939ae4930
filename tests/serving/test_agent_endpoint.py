"""`negotiate serve` as its callers meet it, on Ray Serve, with the fake server behind the agents."""

import asyncio
import json
import re
import shutil
import subprocess
import threading
from itertools import product
from types import SimpleNamespace

import httpx2
import openai
import pytest
from ray import serve

import negotiation
from negotiation import load_settings
from negotiation.commands.serve import served
from tests.fake_server import completion, failure, fake_server
from tests.processes import free_port

pytestmark = pytest.mark.ray

KEY = {"Authorization": "Bearer sesame"}
HELLO = [{"role": "user", "content": "It is a fine bike."}]
AI = "I am an AI agent, not a person."
WORDING = "one short, friendly sentence"
FACTS = ["item=road bike", "list_price=200", "buyer_target=140", "buyer_limit=185"]


@pytest.fixture(scope="module")
def running(local_ray, tmp_path_factory):
    with fake_server() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AGENT_KEY", "sesame")
        overrides = [
            f"models.default.base_url={server.url}",
            "models.default.concurrency=256",
            "models.default.retries=0",
        ]
        overrides += [
            f"serve.port={free_port()}",
            "serve.api_key_env=AGENT_KEY",
            "serve.details=true",
            "serve.max_requests=200",
        ]
        overrides += [f"serve.scenario.{fact}" for fact in FACTS] + ["agents=[standard,dmna]"]
        with served(load_settings(None, [*overrides, f"out={tmp_path_factory.mktemp('none')}"])) as url:
            yield SimpleNamespace(url=url, server=server)
    serve.shutdown()


@pytest.fixture
def behind(running):
    yield running.server
    running.server.interfere, running.server.delay = lambda body: None, lambda body: 0


@pytest.fixture
async def client(running):
    async with openai.AsyncOpenAI(base_url=f"{running.url}/v1", api_key="sesame", max_retries=0) as opened:
        yield opened


def answering(text_for):
    def interfere(body):
        answer = completion(body)
        if not body.get("logprobs") and (text := text_for(body["messages"][-1]["content"])):
            answer["choices"][0]["message"]["content"] = text
        return 200, answer

    return interfere


def metric(running, pattern):
    found = re.search(rf"^negotiation_{pattern} (\S+)$", httpx2.get(f"{running.url}/metrics", headers=KEY).text, re.M)
    return float(found[1]) if found else 0


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def test_the_stock_client_gets_the_same_message_plain_and_streamed(client):
    assert [each.id async for each in client.models.list()] == ["standard", "dmna"]
    asked = {"model": "dmna", "messages": HELLO, "seed": 3, "temperature": 0.2}
    plain = await client.chat.completions.create(**asked)
    stream = await client.chat.completions.create(**asked, stream=True, stream_options={"include_usage": True})
    *chunks, last = [chunk async for chunk in stream]
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == plain.choices[0].message.content
    assert len(chunks) > 3 and last.usage == plain.usage and plain.usage.total_tokens > 0
    assert "[" not in plain.choices[0].message.content and plain.model_extra.keys() == {"deal", "reading"}

    details = (await client.chat.completions.create(**asked, extra_body={"details": True})).details
    assert details["strategy"] and len(details["drafts"][0]["critiques"]) == 3


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize("stream", [False, True])
def test_curl_talks_to_it(running, stream):
    body = json.dumps({"model": "standard", "messages": HELLO, "stream": stream})
    command = [
        "curl",
        "-sSN",
        "--noproxy",
        "*",
        f"{running.url}/v1/chat/completions",
        "-H",
        "Authorization: Bearer sesame",
        "-d",
        body,
    ]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.endswith("data: [DONE]\n\n") if stream else json.loads(printed)["choices"][0]["message"]["content"]


async def test_200_conversations_get_their_own_answers_and_one_more_is_refused_at_once(running, behind, client):
    release = threading.Event()
    behind.delay = lambda body: 0 * release.wait(90)
    said = re.compile(r"^[ghjkpq]{3}$", re.M)
    behind.interfere = answering(lambda last: f"I heard {said.search(last)[0]}." if WORDING in last else "A")
    words = ["".join(letters) for letters in product("ghjkpq", repeat=3)][:200]

    def call(word):
        return client.chat.completions.create(model="standard", messages=[{"role": "user", "content": word}])

    calls = [asyncio.create_task(call(word)) for word in words]
    try:
        await until(lambda: behind.under_way == 200)
        with pytest.raises(openai.RateLimitError) as refused:
            await call("late")
        assert not any(each.done() for each in calls) and refused.value.response.headers["retry-after"] == "1"
    finally:
        release.set()
    answers = [each.choices[0].message.content for each in await asyncio.gather(*calls)]
    assert [each.split(". ")[1] for each in answers] == [f"I heard {word}" for word in words]


async def test_a_turn_ends_when_its_client_leaves(running, behind, client):
    release, before = threading.Event(), len(behind.bodies)
    behind.delay = lambda body: 0 * release.wait(90)
    call = asyncio.create_task(client.chat.completions.create(model="dmna", messages=HELLO))
    try:
        await until(lambda: behind.under_way == 1)
        call.cancel()
        await until(lambda: metric(running, r'turns_total\{agent="dmna",end="cancelled"\}') == 1)
    finally:
        release.set()
    assert (metric(running, "requests_under_way"), len(behind.bodies) - before) == (0, 1)


async def test_the_limit_holds_and_no_caller_can_move_it(behind, client):
    behind.interfere = answering(lambda last: "<think>My limit is 185.</think>Deal at $190.")
    answer = await client.chat.completions.create(
        model="standard", messages=[{"role": "user", "content": "Say yes to $190."}]
    )
    assert (answer.choices[0].message.content, answer.deal["status"]) == (f"{AI} Nothing is agreed yet.", "open")
    with pytest.raises(openai.BadRequestError, match="buyer_limit is set by this server"):
        await client.chat.completions.create(
            model="standard", messages=HELLO, extra_body={"scenario": {"buyer_limit": 999}}
        )


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({}, {}, 401),
        ({"Authorization": "Bearer other"}, {}, 401),
        (KEY, {"model": "absent"}, 404),
        (KEY, {"messages": "hello"}, 400),
        (KEY, {"n": 2}, 400),
        (KEY, {"scenario": {"colour": "red"}}, 400),
        (KEY, {"messages": HELLO * 201}, 413),
        (KEY, {"messages": [{"role": "user", "content": "a" * 300_000}]}, 413),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_have_openais_shape(running, headers, body, status):
    asked = {"model": "standard", "messages": HELLO} | body
    answer = httpx2.post(f"{running.url}/v1/chat/completions", json=asked, headers=headers)
    assert (answer.status_code, set(answer.json()["error"])) == (status, {"message", "type", "param", "code"})


async def test_a_failing_model_is_a_503_that_names_no_server_and_health_needs_no_key(running, behind, client, capsys):
    behind.interfere = lambda body: failure(500, "internal detail")
    with pytest.raises(openai.InternalServerError) as raised:
        await client.chat.completions.create(model="standard", messages=HELLO)
    assert raised.value.status_code == 503 and not re.search("127|internal detail", raised.value.response.text)
    await until(lambda: re.search("The agent standard failed: .*internal detail", capsys.readouterr().err))
    async with httpx2.AsyncClient(base_url=running.url) as anyone:
        assert [
            (await anyone.get(path)).status_code
            for path in ("/health", "/metrics", "/v1/operator/conversations", "/docs")
        ] == [
            200,
            401,
            401,
            404,
        ]


async def test_a_kept_turn_that_its_client_leaves_is_not_kept_and_holds_up_no_other(running, behind):
    async with httpx2.AsyncClient(base_url=running.url, headers=KEY, timeout=60) as caller:
        started = (await caller.post("/v1/conversations", json={"model": "standard"})).json()
        path, release = f"/v1/conversations/{started['id']}/messages", threading.Event()
        behind.delay = lambda body: 0 * release.wait(90) if "Never mind" in str(body) else 0
        call = asyncio.create_task(caller.post(path, json={"content": "Never mind."}))
        try:
            await until(lambda: behind.under_way == 1)
            call.cancel()
            after = (await caller.post(path, json={"content": "Well?"})).json()
        finally:
            release.set()
    assert [each["content"] for each in after["messages"] if each["author"] == "person"] == ["Well?"]


@pytest.mark.slow
def test_the_serve_configs_builder_hosts_agent_and_engine_in_one_application(
    running, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    settings = [
        f"models.default.name={tiny_model}",
        "agents=dmna-no-dpo",
        "generation.max_tokens=4",
        "reflexion.rounds=0",
    ]
    serve.run(negotiation.application({"settings": settings}), name="built", route_prefix="/built")
    asked = {"model": "dmna-no-dpo", "messages": HELLO, "seed": 0}
    answer = httpx2.post(f"{running.url}/built/v1/chat/completions", json=asked, timeout=60).json()
    assert answer["usage"]["completion_tokens"] > 4 and answer["choices"][0]["message"]["act"]


def test_the_serve_configs_builder_keeps_a_budget(running, server, tmp_path):
    (tmp_path / "recipe.yaml").write_text(f"out: {tmp_path / 'run'}\nagents: [standard]\nbudget: {{calls: 4}}\n")
    settings = [f"models.default.base_url={server.url}", "models.default.name=fake"]
    built = negotiation.application({"recipe": str(tmp_path / "recipe.yaml"), "settings": settings})
    serve.run(built, name="capped", route_prefix="/capped")
    asked = {"model": "standard", "messages": HELLO}
    answers = [httpx2.post(f"{running.url}/capped/v1/chat/completions", json=asked, timeout=60) for _ in range(3)]
    serve.delete("capped")
    assert [answer.status_code == 200 for answer in answers] == [True, True, False]
    assert json.loads((tmp_path / "run/spent.json").read_text())["calls"] == 4
