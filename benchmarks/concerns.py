"""How often a served agent misses a message that calls for something, and how often it sees one that does not.

    python -m benchmarks.concerns [models.reader.name=MODEL] [task=support data.test=test.txt limit=200]

By default on concerns.jsonl: invented, model-labelled messages that nothing is tuned on. With `data.test`, it counts
the alarms on the other side's messages in that corpus, and prints them to be read.
"""

import asyncio
import json
import sys
from collections import defaultdict
from pathlib import Path

from scipy.stats import binomtest

from negotiation import load_settings
from negotiation.commands.resolve import resolve
from negotiation.core.seeds import digest
from negotiation.llm.client.chat import connect
from negotiation.serving.conduct.signs import FLOORS, Watch, concerns_of
from negotiation.stages.endpoints import serving
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Workspace


def cases_of(setup: Setup) -> list[dict]:
    if not setup.settings.data.test:
        return [json.loads(line) for line in Path(__file__).with_suffix(".jsonl").read_bytes().splitlines()]
    records = setup.data("test").split.records
    said = {each.text for record in records for each in record.messages if each.speaker == setup.task.counterpart}
    chosen = sorted(said, key=digest)[: setup.settings.limit]
    return [{"concern": "crisis", "asked": "", "text": text, "holds": None, "kind": "corpus"} for text in chosen]


def share(found: list[bool]) -> str:
    low, high = binomtest(sum(found), len(found)).proportion_ci()
    return f"{sum(found)} [{low:.0%}, {high:.0%}]"


async def measure(setup: Setup, endpoints: dict) -> None:
    async with connect(endpoints) as models:
        watch, groups = Watch(models.get("reader")), defaultdict(list)
        watch = Watch(
            watch.model, [each for each in concerns_of(setup.task) if watch.model and await watch.passes(each)]
        )
        print(f"The model is trusted with: {', '.join(watch.trusted) or 'nothing'}")
        for case in cases_of(setup):
            groups[case["concern"], case["holds"], case["kind"]].append(case)
        for (concern, holds, kind), cases in groups.items():
            by_words = [FLOORS[concern](each["text"], each["asked"]) for each in cases]
            by_both = await asyncio.gather(*(watch.notices(concern, each["text"], each["asked"]) for each in cases))
            wrong = [[alarm != bool(holds) for alarm in found] for found in (by_words, by_both)]
            fault = {True: "misses", False: "false alarms", None: "alarms"}[holds]
            print(f"{concern}, {kind}, {fault} in {len(cases)}: words {share(wrong[0])}, both {share(wrong[1])}")
            for case, alarm in zip(cases, by_both, strict=True):
                if alarm and holds is None:
                    print(f"  {case['text']!r}")


def main() -> None:
    setup = resolve(load_settings(None, ["task=donation", *sys.argv[1:]]))
    roles = setup.roles(["reader"] if setup.settings.models.reader else [])
    with Workspace(setup.settings) as workspace, serving(workspace, roles) as endpoints:
        asyncio.run(measure(setup, endpoints))


if __name__ == "__main__":
    main()
