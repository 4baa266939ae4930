"""200 kept conversations at once, while the replicas that answer them are killed."""

import asyncio
import os
import random
import signal
import subprocess
import sys
import uuid
from collections import Counter
from contextlib import suppress

import httpx2
import psutil
import pytest

from tests.processes import NEGOTIATE, free_port

CONVERSATIONS, TURNS = 200, 3
SETTINGS = ["agents=fixed-1", "wording=model", "models.default.concurrency=256"]


async def converse_through_kills(url, replicas, seconds_between):
    counts, chance = Counter(), random.Random(0)

    async def answered(caller, path, body, key):
        while True:
            with suppress(httpx2.TransportError):
                response = await caller.post(path, json=body, headers={"Idempotency-Key": key})
                if response.status_code < 429:
                    return response.raise_for_status().json()
            counts["sent again"] += 1
            await asyncio.sleep(0.2)

    async def converse(number):
        async with httpx2.AsyncClient(base_url=url, timeout=120, verify=False) as caller:
            answers = [await answered(caller, "/v1/conversations", {"model": "fixed-1"}, str(uuid.uuid4()))]
            path = f"/v1/conversations/{answers[0]['id']}/messages"
            for turn in range(TURNS):
                body = {"content": f"Turn {turn} of {number}.", "act": {"kind": "talk"}}
                # A kill seldom falls between a commit and its answer, so some callers act as if one had.
                for _ in range(1 + (number % 5 == 0)):
                    answers.append(await answered(caller, path, body, str(turn)))
                counts["turns"] += 1
            return answers

    async def kill():
        while True:
            done = counts["turns"]
            await asyncio.sleep(chance.uniform(*seconds_between))
            # On a slow machine, kills must still leave time to answer.
            if (counts["turns"] > done or not counts["kills"]) and (alive := replicas()):
                with suppress(psutil.NoSuchProcess):
                    chance.choice(alive).kill()
                    counts["kills"] += 1

    killing = asyncio.create_task(kill())
    async with asyncio.timeout(900):
        conversations = await asyncio.gather(*map(converse, range(CONVERSATIONS)))
    killing.cancel()
    print(dict(counts))
    assert counts["kills"] >= 2 and counts["sent again"]
    return conversations


def require_each_turn_once(conversations, reader):
    assert sum(reader.operate()["counts"].values()) == CONVERSATIONS
    for number, answers in enumerate(conversations):
        kept = reader.read(answers[0])["messages"]
        assert [each["author"] for each in kept[2:]] == ["agent", *["person", "agent"] * TURNS]
        assert [each["content"] for each in kept[3::2]] == [f"Turn {turn} of {number}." for turn in range(TURNS)]
        assert all(answer["messages"] == kept[: len(answer["messages"])] for answer in answers)


def test_no_answered_turn_is_lost_or_doubled(usual, database, server, serve):
    server.delay = lambda body: 0.2
    command = [sys.executable, "-m", "tests.serving.endpoint", *usual, *SETTINGS, database]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as replicas:
        try:
            url = f"http://127.0.0.1:{int(replicas.stdout.readline())}"
            conversations = asyncio.run(converse_through_kills(url, psutil.Process(replicas.pid).children, (0.5, 2)))
        finally:
            os.killpg(replicas.pid, signal.SIGKILL)
    require_each_turn_once(conversations, serve(database))


@pytest.mark.ray
@pytest.mark.slow
def test_nor_when_ray_serve_runs_them(usual, database, server, serve):
    def replicas():
        found = []
        for process in psutil.Process(serving.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * ("ServeReplica" in " ".join(process.cmdline()))
        return found

    port, server.delay = free_port(), lambda body: 3
    count = 2 if "postgresql" in database else 1
    command = [*NEGOTIATE, "serve", *usual, *SETTINGS, database, f"serve.port={port}", f"serve.replicas={count}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as serving:
        try:
            assert serving.stdout.readline().startswith("Serving") and len(replicas()) == count
            conversations = asyncio.run(converse_through_kills(f"http://127.0.0.1:{port}", replicas, (2, 5)))
        finally:
            serving.terminate()
    require_each_turn_once(conversations, serve(database))
