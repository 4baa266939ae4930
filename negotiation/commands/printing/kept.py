"""Kept conversations and exports in the terminal."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from negotiation.commands.printing.results import print_table
from negotiation.serving.kept.export import moment
from negotiation.serving.kept.record import Conversation
from negotiation.serving.terminal import printable


def print_conversations(conversations: Iterable[Conversation]) -> None:
    rows = [
        [
            moment(each.updated),
            each.id,
            each.about.task,
            each.about.model,
            printable(each.about.scenario.id) if each.about.source == "case" else f"({each.about.source})",
            each.standing.status + f", flagged: {each.standing.flag}" * bool(each.standing.flag),
            printable(each.standing.written),
        ]
        for each in conversations
    ]
    print_table(["Last message", "Id", "Task", "Agent", "Case", "Status", "Terms"], sorted(rows))


def print_exported_conversations(counts: Mapping[str, int], folder: Path) -> None:
    for name, count in sorted(counts.items(), key=lambda each: each[0].startswith("left out")):
        print(f"{name.capitalize() if name.startswith('left out') else folder / name}: {count}")


def print_exported_agent(name: str, needs: Sequence[str], folder: Path) -> None:
    print(f"Wrote {name} to {folder}. To serve it: {shlex.join(['negotiate', 'serve', f'out={folder}'])}")
    for each in needs:
        print(f"It also needs {each}.")
