"""Agents as buyers against `people`, beside the people who bought on the same held-out listings.

python -m benchmarks.against_people cocoa/test.json runs/people agents=script [SETTING=VALUE ...]

It is `negotiate eval` on scenarios whose seller has no limit to speak of. The fitting listings are `data.train`.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

import negotiation
from benchmarks.people_corpus import read_parts, shown, without_limits
from negotiation.evaluation.intervals import difference, estimate
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.runtime.store.folder import RunFolder

GOAL = 1.25
_EPISODES_A_DIALOGUE = 10


def write_scenarios(dialogues, path):
    scenarios = [without_limits(each.scenario) for each in dialogues]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "".join(json.dumps({"id": each.id, "listing": each.listing, **each.facts}) + "\n" for each in scenarios)
    )
    return path


def saving_and_deal(price):
    """Of a price as a share of the list price, which is None without a deal."""
    return (0.0, 0.0) if price is None else (1 - price, 1.0)


def compared(episodes, dialogues):
    """The savings and deals of the agent and of people, with the paired differences. Dialogues that the agent did not
    play are left out."""
    played = defaultdict(list)
    for each in episodes:
        scenario = each.opening.scenario
        price = each.scores["price"] / scenario.facts["list_price"] if each.success else None
        played[scenario.id].append(saving_and_deal(price))
    dialogues = [each for each in dialogues if each.scenario.id in played]
    listings = [each.scenario.listing for each in dialogues]
    saved, dealt = np.array([np.mean(played[each.scenario.id], axis=0) for each in dialogues]).T
    they_saved, they_dealt = np.array([saving_and_deal(each.price) for each in dialogues]).T
    return {
        "saving": estimate(saved.tolist(), listings),
        "people's saving": estimate(they_saved.tolist(), listings),
        f"saving less {GOAL} times people's": difference((saved - GOAL * they_saved).tolist(), listings),
        "deals": estimate(dealt.tolist(), listings, proportion=True),
        "people's deals": estimate(they_dealt.tolist(), listings, proportion=True),
        "deals less people's": difference((dealt - they_dealt).tolist(), listings, proportion=True),
    }


def main(path, out, *settings):
    fitting, held_out = read_parts(path)
    # An agent always gets to bargain, so it is set beside the buyers who did.
    tested = [each for each in held_out if each.bids]
    parts = {"train": fitting, "test": tested}
    files = [f"data.{name}={write_scenarios(own, Path(f'{out}-{name}.jsonl'))}" for name, own in parts.items()]
    asked = [f"out={out}", "counterpart=people", *files, f"limit={_EPISODES_A_DIALOGUE * len(tested)}", *settings]
    negotiation.evaluate(negotiation.load_settings(None, asked))
    for agent, episodes in read_episodes(RunFolder(out)).items():
        found = compared(episodes, tested)
        ratio = found["saving"]["mean"] / found["people's saving"]["mean"]
        print(f"\n{agent} saves {ratio:.2f} times what people did in {found['saving']['n']} dialogues.")
        print(*(f"  {name}: {shown(each, 3)}" for name, each in found.items()), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
