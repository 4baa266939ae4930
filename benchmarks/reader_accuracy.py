"""The reader on people's messages whose acts are known from the buttons that they then pressed.

    python -m benchmarks.reader_accuracy data.test=test.json [models.reader.name=MODEL limit=40]

`limit` is the number of messages of each kind. In a dialogue that ends in a deal, the first message whose only sum is
the deal's price is an *offer* of it, and the answer to that an *accept* if no other sum is named afterwards. The
answer to a message whose only sum is not the price of a deal is *no accept*.
"""

import asyncio
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from scipy.stats import binomtest

from negotiation import Act, Dialogue, Message, load_settings
from negotiation.agents.acts.reader import Reader
from negotiation.commands.resolve import resolve
from negotiation.core.dialogue import merge_runs
from negotiation.core.seeds import digest
from negotiation.llm.client.chat import connect
from negotiation.stages.endpoints import serving
from negotiation.stages.workspace import Workspace
from negotiation.tasks.corpora import Record


class Known(NamedTuple):
    kind: str
    before: Dialogue
    message: Message
    price: float


def known_in(record: Record) -> Iterator[Known]:
    """Sums are found here by a pattern of their own, so that no label rests on the rules that it tests."""
    listed, messages = record.scenario.facts["list_price"], merge_runs(record.messages)
    numbers = (
        [float(each.replace(",", "")) for each in re.findall(r"\d[\d,]*(?:\.\d+)?", one.text)] for one in messages
    )
    sums = [{each for each in own if 0.3 * listed <= each <= 1.2 * listed} for own in numbers]
    deal = record.outcome.price
    first = next((place for place, own in enumerate(sums) if deal in own), None)
    for place, (message, own) in enumerate(zip(messages, sums, strict=True)):
        if len(own) != 1:
            continue
        (price,), nothing = own, Dialogue(record.scenario)
        offered = nothing.then(Message(message.speaker, message.text, act=Act("offer", {"price": price})))
        if place == first:
            yield Known("offer", nothing, message, price)
        if answer := messages[place + 1 : place + 2]:
            if price != deal:
                yield Known("no accept", offered, answer[0], price)
            elif place == first and all(later <= own for later in sums[place:]):
                yield Known("accept", offered, answer[0], price)


def reading_of(known: Known, act: Act) -> str:
    if act.kind != "offer":
        return act.kind
    return "offer of that price" if act.terms["price"] == known.price else "offer of another price"


def main() -> None:
    setup, cases = resolve(load_settings(None, sys.argv[1:])), defaultdict(list)
    for record in sorted(setup.data("test").split.records, key=lambda record: digest(record.id)):
        for known in known_in(record):
            cases[known.kind].append(known)

    async def measure(endpoints: dict) -> None:
        async with connect(endpoints) as models:
            reader = Reader(setup.task, models.get("reader"))
            for kind, every in cases.items():
                own = every[: setup.settings.limit]
                acts = await asyncio.gather(
                    *(reader.read(one.before, one.message.speaker, one.message.text) for one in own)
                )
                print(f"{kind}, {len(own)} messages, read as:")
                for reading, count in Counter(map(reading_of, own, acts)).most_common():
                    low, high = binomtest(count, len(own)).proportion_ci()
                    print(f"  {reading}: {count}, {count / len(own):.1%} [{low:.1%}, {high:.1%}]", flush=True)

    roles = setup.roles(["reader"] if setup.settings.models.reader else [])
    with Workspace(setup.settings) as workspace, serving(workspace, roles) as endpoints:
        asyncio.run(measure(endpoints))


if __name__ == "__main__":
    main()
