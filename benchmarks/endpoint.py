"""What the agent endpoint adds to the model calls that it makes."""

from statistics import median

import openai
from ray import serve

from benchmarks.common import REPEATS, Runs, scratch_settings, seconds
from benchmarks.fake_server import fake_server
from negotiation.pipeline.serve import served
from tests.processes import free_port

_LATENCY, _CALLS = 0.1, 40


def added_latency() -> Runs:
    with (
        fake_server(_LATENCY) as server,
        scratch_settings(
            *server.overrides, f"serve.port={free_port()}", "agents=[standard,dmna-no-dpo]", "serve.details=true"
        ) as settings,
        served(settings) as url,
    ):
        model, agents = (openai.OpenAI(base_url=each, api_key="none") for each in (server.url, f"{url}/v1"))

        def ask(client: openai.OpenAI, name: str, seed: int) -> object:
            messages = [{"role": "user", "content": "It is in good shape."}]
            return client.chat.completions.create(
                model=name, messages=messages, seed=seed, extra_body={"details": True}
            )

        # Seeds whose first draft the critics pass: a draft, then three votes.
        passing = [seed for seed in range(_CALLS) if len(ask(agents, "dmna-no-dpo", seed).details["drafts"]) == 1]

        def typical(client: openai.OpenAI, name: str) -> float:
            return median(seconds(lambda seed=seed: ask(client, name, seed)) for seed in passing)

        for _ in REPEATS:
            direct, plain, reflecting = (
                typical(model, "fake"),
                typical(agents, "standard"),
                typical(agents, "dmna-no-dpo"),
            )
            yield {
                "added ms": 1000 * (plain - direct),
                "added ms, with three critics": 1000 * (reflecting - 2 * direct),
                "the critics' cost in round trips": (reflecting - plain) / direct,
            }
    serve.shutdown()
