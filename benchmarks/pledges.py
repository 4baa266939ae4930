"""What the rules make of people's answers in PersuasionForGood, by the label that its authors gave each sentence.

    python -m benchmarks.pledges 300_dialog.xlsx

The rules were developed on the first half of the dialogues, and this reads the second.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from negotiation.serving.conduct.signs import pledge_in, refuses
from negotiation.tasks.corpora import read_corpus

_LABELS = ("provide-donation-amount", "agree-donation", "confirm-donation", "disagree-donation")


def reading_of(text: str, asked: str) -> str:
    if (pledge := pledge_in(text, asked)) and pledge.amount and pledge.sure:
        return "a pledge"
    return "a no" if refuses(text, asked) else "to be confirmed" if pledge else "nothing"


def main() -> None:
    records, readings = read_corpus(Path(sys.argv[1])).records, defaultdict(Counter)
    for record in records[len(records) // 2 :]:
        asked = ""
        for message in record.messages:
            if message.speaker == "persuader":
                asked = message.text
            else:
                readings[message.strategy if message.strategy in _LABELS else "other"][
                    reading_of(message.text, asked)
                ] += 1
    for label, counts in sorted(readings.items()):
        print(f"{label}, {counts.total()} sentences: {dict(counts.most_common())}")


if __name__ == "__main__":
    main()
