import asyncio
import json
import socket
import time
from collections import Counter
from dataclasses import replace

import pytest

from negotiation import UserError
from negotiation.config import ModelSettings
from negotiation.core.errors import ItemStopped, ServerFault
from negotiation.core.protocols import Request
from negotiation.llm.client.chat import Meter, connect
from negotiation.llm.client.endpoint import Endpoint
from negotiation.llm.client.probe import probed
from negotiation.runtime.items import attempted
from tests.fake_server import DROPPED, completion, failure

HELLO = Request([{"role": "user", "content": "Hello."}], seed=5, max_tokens=9, temperature=0.5)


def at(server, **settings):
    return ModelSettings(name="fake", base_url=server.url, **{"retries": 2} | settings)


async def ask(server, request=HELLO, **settings):
    async with connect({"judge": Endpoint("models.judge", at(server, **settings))}) as models:
        return await models["judge"].complete(request)


async def test_every_sampling_setting_is_sent_and_no_key_that_the_user_did_not_name(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-server")
    await ask(server)
    assert server.bodies == [
        {"model": "fake", "messages": HELLO.messages, "max_tokens": 9, "temperature": 0.5, "top_p": 1.0, "seed": 5}
    ]
    assert server.keys == {"Bearer none"}


async def test_steering_uses_vllms_fields(server):
    await ask(server, replace(HELLO, reply_start="[agree]", choices=["a", "b"]))
    (body,) = server.bodies
    assert body["messages"][-1] == {"role": "assistant", "content": "[agree]"}
    assert (body["continue_final_message"], body["add_generation_prompt"]) == (True, False)
    assert body["structured_outputs"] == {"choice": ["a", "b"]}


@pytest.mark.parametrize(
    "interfere", [lambda body: body.update(n=1), lambda body: failure(400, "n must be 1") if "n" in body else None]
)
async def test_ten_votes_never_become_one(server, interfere):
    server.interfere = interfere
    response = await ask(server, replace(HELLO, n=10))
    assert (len(response.texts), response.calls, len({body["seed"] for body in server.bodies})) == (10, 10, 10)


async def test_a_passing_fault_is_retried(server):
    faults = [failure(429, "slow down"), failure(503, "busy")]
    server.interfere = lambda body: faults.pop() if faults else None
    assert (await ask(server)).texts[0]
    assert len(server.bodies) == 3


def filtered(body, finish_reason="content_filter"):
    answer = completion(body)
    answer["choices"][0] |= {"finish_reason": finish_reason, "message": {"role": "assistant", "content": None}}
    return 200, answer


@pytest.mark.parametrize(
    ("interfere", "reason"),
    [
        (lambda body: failure(400, "This model's maximum context length is 2048 tokens"), "context_length"),
        (lambda body: failure(400, "Refused", code="content_filter"), "content_filter"),
        (filtered, "content_filter"),
        (lambda body: filtered(body, "stop"), "content_filter"),
    ],
)
async def test_a_refusal_ends_the_item_with_a_typed_reason_and_no_retry(server, interfere, reason):
    server.interfere = interfere
    with pytest.raises(ItemStopped, match=reason):
        await ask(server)
    assert len(server.bodies) == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (failure(401, "Wrong key: hunter2"), "models.judge.api_key_env"),
        (failure(404, "No such model"), "has no model 'fake'"),
        (failure(500, "Out of memory"), "Out of memory"),
        ((200, {"hello": "world"}), "does not speak OpenAI's protocol"),
    ],
)
async def test_a_lasting_fault_stops_the_job_says_why_and_shows_no_key(server, monkeypatch, answer, message):
    monkeypatch.setenv("JUDGE_KEY", "hunter2")
    server.interfere = lambda body: answer
    with pytest.raises(UserError, match=message) as error:
        await probed("models.judge", at(server, api_key_env="JUDGE_KEY"))
    assert server.keys == {"Bearer hunter2"}
    assert "hunter2" not in str(error.value)


async def test_an_unreachable_server_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        with pytest.raises(UserError, match=rf"models.judge \({url}\) cannot be reached"):
            await probed("models.judge", ModelSettings(base_url=url, retries=0))


@pytest.mark.parametrize(
    ("interfere", "estimator"),
    [
        (lambda body: None, "logprobs"),
        (lambda body: body.update(logprobs=False), "votes"),
        (lambda body: failure(400, "logprobs are not supported") if body.get("logprobs") else None, "votes"),
    ],
)
async def test_the_estimator_is_settled_before_work_starts(server, interfere, estimator):
    server.interfere = interfere
    assert (await probed("models.judge", at(server))).abilities.estimator == estimator


async def test_roles_on_one_server_share_its_limit_and_are_metered_apart(server):
    server.delay = lambda body: 0.02
    endpoints = {role: Endpoint(role, at(server, concurrency=limit)) for role, limit in (("judge", 3), ("critic", 8))}
    async with connect(endpoints) as models:
        meter = Meter(models)
        answers = await asyncio.gather(*(meter.models[role].complete(HELLO) for role in ["judge"] * 4 + ["critic"] * 8))
    assert server.most_under_way <= 3
    used = {
        "calls": 4,
        "prompt_tokens": 4 * answers[0].prompt_tokens,
        "completion_tokens": 4 * answers[0].completion_tokens,
    }
    assert (meter.usage["judge"], meter.usage["critic"]["calls"]) == (used, 8)


async def test_a_dropped_connection_and_a_stall_are_retried_within_bounds(server):
    faults, stalls = [DROPPED], [0, 5]
    server.interfere = lambda body: faults.pop() if faults else None
    server.delay = lambda body: stalls.pop(0) if stalls else 0
    assert (await ask(server, timeout=0.5)).texts[0]
    assert len(server.bodies) == 3
    server.delay = lambda body: 5
    with pytest.raises(ServerFault, match=r"raise models\.judge\.timeout"):
        await ask(server, timeout=0.1, retries=0)


async def test_retry_after_is_waited_for(server):
    asked = []
    server.headers = {"Retry-After": "1"}
    server.interfere = lambda body: (
        asked.append(time.monotonic()) or (failure(429, "wait") if len(asked) == 1 else None)
    )
    await ask(server)
    assert asked[1] - asked[0] >= 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (failure(429, "You exceeded your current quota", "insufficient_quota"), "no credit left"),
        (failure(402, "Payment required"), "no credit left"),
        (failure(401, "Wrong key"), "another key"),
        (failure(404, "No such model"), "has no model"),
    ],
)
async def test_what_no_retry_can_mend_stops_the_job_at_once(server, answer, message):
    server.interfere = lambda body: answer
    with pytest.raises(UserError, match=message) as error:
        await ask(server)
    assert len(server.bodies) == 1
    assert not isinstance(error.value, ServerFault)


@pytest.mark.parametrize("field", ["max_tokens", "temperature"])
async def test_a_reasoning_model_has_a_setting_which_the_error_names(server, field):
    refusal = failure(400, f"Unsupported parameter: '{field}' is not supported with this model.")
    server.interfere = lambda body: refusal if body.keys() & {field, "reasoning_effort"} else None
    with pytest.raises(UserError, match=r"Set models\.judge\.reasoning_tokens"):
        await probed("models.judge", at(server))
    assert (await probed("models.judge", at(server, reasoning_tokens=500))).abilities.estimator == "votes"
    assert (await ask(server, reasoning_tokens=500)).texts[0]
    assert server.bodies[-1]["max_completion_tokens"] == 509


async def test_a_model_that_thought_until_its_tokens_ran_out_was_not_filtered(server):
    server.interfere = lambda body: filtered(body, "length")
    assert (await ask(server)).texts == ("",)


@pytest.mark.parametrize("takes_them", [True, False])
async def test_vllms_own_sampling_fields_are_sent_wherever_they_are_taken(server, takes_them):
    server.interfere = lambda body: failure(400, "Unknown: top_k") if "top_k" in body and not takes_them else None
    async with connect({"actor": await probed("models.actor", at(server))}) as models:
        await models["actor"].complete(HELLO)
    assert (server.bodies[-1].items() >= {"top_k": -1, "min_p": 0, "repetition_penalty": 1}.items()) == takes_them


@pytest.mark.parametrize("greedy", [True, False])
async def test_a_server_whose_votes_would_all_be_the_same_is_found_out(server, greedy):
    server.interfere = lambda body: body.update(logprobs=False, n=1, seed=0 if greedy else body["seed"])
    assert (await probed("models.judge", at(server))).repeats_itself == greedy


class FakeHandle:
    """It is its own method `answer`, and notes the session of each call."""

    sessions = ()

    def options(self, session_id):
        self.sessions += (session_id,)
        return self

    @property
    def answer(self):
        return self


async def test_the_calls_of_one_item_go_to_one_replica_of_a_hosted_model():
    class Engine(FakeHandle):
        async def remote(self, body):
            return 200, json.dumps(completion(json.loads(body)))

    async def job(calls, models):
        return await asyncio.gather(*(models["actor"].complete(replace(HELLO, seed=seed)) for seed in range(calls)))

    async with connect({"actor": Endpoint("models.actor", ModelSettings(), engine=(engine := Engine()))}) as models:
        await asyncio.gather(*(attempted(job, calls, models) for calls in (2, 3)))
    assert sorted(Counter(engine.sessions).values()) == [2, 3]


async def test_a_hosted_model_is_given_up_on_after_its_timeout():
    class StalledEngine(FakeHandle):
        calls = ()

        def remote(self, body):
            self.calls += (asyncio.get_running_loop().create_future(),)
            return self.calls[-1]

    endpoint = Endpoint("models.actor", ModelSettings(timeout=0.05), engine=StalledEngine())
    async with connect({"actor": endpoint}) as models, asyncio.timeout(20):
        with pytest.raises(ServerFault, match=r"raise models\.actor\.timeout"):
            await models["actor"].complete(HELLO)
    assert [call.cancelled() for call in endpoint.engine.calls] == [True, True]


async def test_an_engine_that_ran_out_of_memory_says_so():
    from ray.exceptions import OutOfMemoryError

    class KilledEngine(FakeHandle):
        async def remote(self, body):
            raise OutOfMemoryError("2 worker(s) were killed")

    async with connect({"actor": Endpoint("models.actor", ModelSettings(retries=0), engine=KilledEngine())}) as models:
        with pytest.raises(ServerFault, match="ran out of memory"):
            await models["actor"].complete(HELLO)
