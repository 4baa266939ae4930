"""What a served turn takes beyond a bare route of Ray Serve, with the tiny planner and template wording; and what it
takes late in a long conversation on eight issues."""

import http.client
import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from ray import serve

import negotiation
from benchmarks.common import REPEATS, Runs, scratch_settings, seconds
from benchmarks.wide_task import wide_task
from negotiation.commands.serve import served
from negotiation.runtime.applications import LIFECYCLE, deployed
from tests.fake_server import fake_server
from tests.processes import free_port

Post = Callable[[str, dict], dict]

_CONVERSATIONS, _LONG = 30, 100
_WIDE_AGENT = {"model": "fixed-1", "case": "1"}
_AGENT = {"model": "prodsp", "scenario": {"item": "bike", "list_price": 400, "buyer_target": 300, "buyer_limit": 347}}
OFFERS = [{"act": {"kind": "offer", "terms": {"price": price}}} for price in (395, 388, 380, 373, 365)]


async def _bare(request: object) -> dict:
    return {"messages": len((await request.json())["messages"])}


@contextmanager
def _served(*asked: str, trains: bool = False) -> Iterator[Post]:
    """Its client is the plainest there is, so that little of the time is the client's."""
    with scratch_settings(*asked, f"serve.port={(port := free_port())}") as settings:
        if trains:
            negotiation.train(settings)
        with served(settings), closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:

            def post(path: str, body: dict) -> dict:
                connection.request("POST", path, json.dumps(body).encode(), {"content-type": "application/json"})
                answer = json.loads((response := connection.getresponse()).read())
                assert response.status == 200, answer
                return answer

            yield post
    serve.shutdown()


def tiny_planner_served() -> AbstractContextManager[Post]:
    brief = ["ppo.updates=10", "ppo.validation_cases=50"]
    return _served("acts=binding", "planner.name=tiny", "agents=prodsp", "wording=template", *brief, trains=True)


def kept_turns(post: Post) -> Iterator[float]:
    """The seconds of each turn of one conversation."""
    answers = [post("/v1/conversations", _AGENT)]
    for offer in OFFERS:
        if answers[-1]["deal"]["status"] == "open":
            path = f"/v1/conversations/{answers[0]['id']}/messages"
            yield seconds(lambda path=path, offer=offer: answers.append(post(path, offer)))


def _sent_turns(post: Post) -> Iterator[tuple[float, float]]:
    """The seconds of each turn of a conversation that is sent whole, and of the bare route on the same body."""
    body, answers = _AGENT | {"messages": []}, []
    for offer in OFFERS:
        body["messages"].append({"role": "user", **offer})
        yield seconds(lambda: answers.append(post("/v1/chat/completions", body))), seconds(lambda: post("/bare", body))
        if answers[-1]["deal"]["status"] != "open":
            return
        body["messages"].append(answers[-1]["choices"][0]["message"])


def added_latency() -> Runs:
    bare_route = serve.deployment(_bare, name="bare", **LIFECYCLE).bind()
    with tiny_planner_served() as post, deployed([bare_route], "The bare route", {}, route="/bare"):
        for _ in REPEATS:
            sent = [each for _ in range(_CONVERSATIONS) for each in _sent_turns(post)]
            own, bare = (1000 * median(each) for each in zip(*sent, strict=True))
            kept = 1000 * median(each for _ in range(_CONVERSATIONS) for each in kept_turns(post))
            yield {"a bare route, ms": bare, "ms added": own - bare, "ms added, kept": kept - bare}


def _turns_on_eight_issues(post: Post, kept: bool) -> list[float]:
    """The seconds of each of a conversation's turns, in none of which the supplier comes within the limit."""
    answers, history, spent = [post("/v1/conversations", _WIDE_AGENT)], [], []
    for turn in range(_LONG):
        said = {"act": {"kind": "offer", "terms": {f"issue_{place}": 180 - (turn + place) // 3 for place in range(8)}}}
        history.append({"role": "user", **said})
        path = f"/v1/conversations/{answers[0]['id']}/messages" if kept else "/v1/chat/completions"
        body = said if kept else _WIDE_AGENT | {"messages": history}
        spent.append(seconds(lambda path=path, body=body: answers.append(post(path, body))))
        history += [] if kept else [answers[-1]["choices"][0]["message"]]
    return spent


def late_turns() -> Runs:
    with TemporaryDirectory() as folder, fake_server() as reader:
        task = wide_task(Path(folder), issues=8, turns=_LONG + 1)
        with _served(f"task={task}", "acts=binding", "agents=fixed-1", f"models.default.base_url={reader.url}") as post:
            for _ in REPEATS:
                figures = {}
                for name, kept in (("sent whole", False), ("kept", True)):
                    first, *_, last = map(
                        median, zip(*(_turns_on_eight_issues(post, kept) for _ in range(5)), strict=True)
                    )
                    figures |= {f"{name}: ms at turn 1": 1000 * first, name: last / first}
                yield figures
