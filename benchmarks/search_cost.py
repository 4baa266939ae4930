"""What one search asks of a server, counted in a real tokenizer's tokens."""

import asyncio
import math
import re
from collections import Counter
from dataclasses import replace
from itertools import cycle

from benchmarks.common import REPEATS, SMALL_MODEL, Runs
from negotiation import Message, load_settings
from negotiation.core.protocols import Request, Response
from negotiation.core.seeds import random_for
from negotiation.methods.dmna.search_job import Root
from negotiation.pipeline.commands import for_mining
from tests.fake_model import FakeModel, fake_first_token

_STATES = 20
# The reference search's, for one state.
_THEIR_TOKENS, _THEIR_COMPLETIONS, _THEIR_PAIRS = 48_000, 276, 2.7
_TEXT = "we can help the children who need it most and a small gift from you would go a long way this year"


def _sentence(*seed: object) -> str:
    """As long as a chat model's two sentences."""
    return " ".join(random_for(*seed).choices(_TEXT.split(), k=35)) + "."


def _first_token(request: Request) -> dict[str, float]:
    if not request.reply_start:
        return fake_first_token(request.messages)
    # As with a lettered prior, one strategy holds most of the odds.
    names = re.findall(r"^\[(.+?\])", request.messages[0]["content"], re.M)
    favourite = random_for(request.seed).choice(names)
    return {name: math.log(0.94 if name == favourite else 0.06 / (len(names) - 1)) for name in names}


class _Counting(FakeModel):
    """Calls move in lockstep, one round trip at a time. A prompt's tokens are reusable if an earlier one began so."""

    def __init__(self, tokenizer: object, estimator: str) -> None:
        super().__init__(estimator=estimator, steerable=True, first_token=_first_token)
        self.tokenizer, self.counts, self.seen_tokens, self.waiting = tokenizer, Counter(), {}, []

    async def complete(self, request: Request) -> Response:
        tokens = self.tokenizer.apply_chat_template(request.messages, add_generation_prompt=True, return_dict=False)
        node = self.seen_tokens
        for token in tokens:
            self.counts["reusable"] += token in node
            node = node.setdefault(token, {})
        self.counts.update(calls=1, completions=request.n, tokens=len(tokens))
        self.waiting.append(turn := asyncio.Event())
        await turn.wait()
        response = await super().complete(request)
        if request.max_tokens > 8:
            # Nobody ever says that they are convinced, so every state stays open.
            response = replace(response, texts=(_sentence(request.seed),))
        self.counts["written"] += sum(len(self.tokenizer.encode(text)) for text in response.texts)
        return response

    async def lockstep(self, work: asyncio.Task) -> None:
        while not work.done():
            for _ in range(50):
                await asyncio.sleep(0)
            self.counts["round trips"] += bool(self.waiting)
            while self.waiting:
                self.waiting.pop().set()


async def _per_search(tokenizer: object, estimator: str, *overrides: str) -> dict[str, float]:
    (mining,), total = for_mining(load_settings(None, ["task=donation", *overrides])).stages, Counter()
    task = mining.arena.task
    for index, scenario in enumerate(mining.data.split.scenarios[:_STATES]):
        said = map(Message, cycle(task.spec.roles), (_sentence(index, n) for n in range(2 * (index % 7))))
        # A cache of its own for each search, so that none is credited with another's prompts.
        model, root = _Counting(tokenizer, estimator), Root(index, scenario, task.opening(scenario).then(*said))
        work = asyncio.create_task(mining.job(root, dict.fromkeys(("reference", "counterpart", "judge"), model)))
        await model.lockstep(work)
        total += model.counts + Counter(pairs=len(work.result()[1]))
    return {name: count / _STATES for name, count in total.items()}


def search_cost() -> Runs:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    for seed in REPEATS:
        papers_way = (f"seed={seed}", "search.expand_root=false", "search.rechecks=0")
        plain, voted = (asyncio.run(_per_search(tokenizer, each, *papers_way)) for each in ("logprobs", "votes"))
        default = asyncio.run(_per_search(tokenizer, "logprobs", f"seed={seed}"))
        yield {
            "completions": plain["completions"],
            "completions with votes": voted["completions"],
            "prompt tokens": plain["tokens"],
            "prompt tokens, of the reference's": plain["tokens"] / _THEIR_TOKENS,
            "share reusable": plain["reusable"] / plain["tokens"],
            "round trips in sequence": plain["round trips"],
            "defaults: pairs": default["pairs"],
            "defaults: completions a pair": default["completions"] / default["pairs"],
            "defaults: prompt tokens a pair": default["tokens"] / default["pairs"],
            "defaults: new prompt tokens a pair": (default["tokens"] - default["reusable"]) / default["pairs"],
            "defaults: completions a search": default["completions"],
            "defaults: prompt tokens a search": default["tokens"],
            "defaults: new prompt tokens a search": default["tokens"] - default["reusable"],
            "defaults: written tokens a search": default["written"],
            "defaults: round trips in sequence": default["round trips"],
            "the reference's completions a pair": _THEIR_COMPLETIONS / _THEIR_PAIRS,
        }
