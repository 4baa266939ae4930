"""The README of an exported agent."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import yaml

from negotiation.evaluation.report.labels import doubts_in, figure, label, meanings, metrics_in, protocol_line
from negotiation.tasks import Task

_ADDRESS = re.compile(r"\w+://\S+")


def model_card(
    name: str, task: Task, parts: Mapping[str, Any], needs: Sequence[str], metrics: Mapping[str, Any] | None
) -> str:
    role = " or the ".join(task.spec.sides) if task.spec.agent_fact else task.agent
    sections = [
        f"# {name}",
        f"A dialogue agent for the task `{task.spec.name}`, in which it is the {role}. Its design:",
        f"```yaml\n{yaml.safe_dump(dict(parts), sort_keys=False, allow_unicode=True)}```",
        "## Use",
        "```sh\nnegotiate serve out=THIS_FOLDER data.test=YOUR_CASES.csv\n```",
        f"It needs the `negotiation` package, and {'; '.join(needs) or 'nothing else that is not in this folder'}.",
        "## Figures",
        *(_figures(name, metrics) if metrics else ["It has not been evaluated."]),
        "## Limits",
        "It has been measured only against the counterpart named above, and not with people. It may do far worse "
        "against another. It says that it is an AI, and is no substitute for crisis care.",
    ]
    return _ADDRESS.sub("(a server)", "\n\n".join(sections)) + "\n"


def _figures(name: str, metrics: Mapping[str, Any]) -> Iterator[str]:
    """Beside those of the script, where the run has it."""
    shown = [each for each in dict.fromkeys([name, "script"]) if each in metrics["agents"]]
    protocol = dict(metrics["protocol"])
    for key in ("scenarios", "judge", "counterpart"):
        if key == "scenarios" or str(protocol[key]).startswith(("/", ".", "~")):
            protocol[key] = PurePosixPath(protocol[key]).name
    names = [each for each in metrics_in(metrics, "goal", "quality") if each in metrics["agents"][name]]
    rows = [["Mean [95% interval]", *shown], ["---"] * (1 + len(shown))]
    rows.append(["Episodes", *(str(metrics["counts"][each]["episodes"]) for each in shown)])
    rows += [[label(each), *(figure(each, metrics["agents"][agent].get(each)) for agent in shown)] for each in names]
    yield protocol_line(protocol)
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    yield from filter(None, [meanings(names), *doubts_in({name: metrics["caveats"][name]})])
