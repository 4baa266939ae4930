"""Each benchmark's goals, and their rows in the table."""

import re
from dataclasses import dataclass
from statistics import median

Figures = dict[str, list[float]]
"""Each figure's value in each run."""

HEADER = "| Name | Work | Baseline | Goal | Measured |\n|---|---|---|---|---|"


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def figure(values: list[float], unit: str = "") -> str:
    spread = f" ({_rounded(min(values))} to {_rounded(max(values))})" * (len(values) > 1)
    return f"{_rounded(median(values))}{unit}{spread}"


@dataclass(frozen=True)
class Goal:
    """The `baseline` names figures in braces. A bound is a number, or the name of a figure."""

    work: str
    baseline: str
    measured: str
    unit: str = "×"
    least: float | str | None = None
    most: float | None = None

    def row(self, name: str, figures: Figures) -> str:
        typical = {each: median(values) for each, values in figures.items()}
        baseline = re.sub(r"\{(.+?)\}", lambda found: _rounded(typical[found[1]]), self.baseline)
        value, least = typical[self.measured], typical.get(self.least, self.least)
        goal, is_met = (
            (f"at most {self.most:g}", value <= self.most) if self.most else (_rounded(least), value >= least)
        )
        measured = figure(figures[self.measured], self.unit)
        return (
            f"| `{name}` | {self.work} | {baseline} | {goal}{self.unit} | {measured if is_met else f'**{measured}**'} |"
        )


_TRL = "TRL's `DPOTrainer`: {TRL, pairs a second} pairs a second"
GOALS = {
    "dialogues": [
        Goal(
            "Dialogues with no model, one at a time",
            "NegMAS: {NegMAS, dialogues a second} a second",
            "one at a time",
            least=10,
        ),
        Goal("In batches, as the script is tuned", "", "in batches, tuning", least=100),
        Goal("In batches, as one search plays them", "", "in batches, a search", least=100),
    ],
    "three-issues": [
        Goal(
            "Coded players on three issues, in batches, as the script is tuned",
            "NegMAS: {NegMAS, dialogues a second} a second",
            "in batches, tuning",
            least=300,
        ),
    ],
    "haggle": [
        Goal(
            "Random play of `haggle`, with an observation for each move",
            "OpenSpiel's `bargaining`, from Python: {OpenSpiel, moves a second} moves a second",
            "speed-up",
            least=10,
        ),
    ],
    "scoring": [
        Goal("Scoring a case on 8 issues of 180 steps", "on 3 issues: {3 issues, ms} ms", "8 issues over 3", most=3),
    ],
    "search": [
        Goal(
            "Round trips of one search at K = 10",
            "its {calls} calls; with `search.wave=1`, {in turn: round trips}",
            "round trips",
            "",
            most=15,
        ),
        Goal("Its pairs that are right", "`search.wave=1`", "% of pairs right", "%", least="in turn: % of pairs right"),
        Goal(
            "Completions for each right pair",
            "the paper's way: {the paper's way: completions a right pair}",
            "completions a right pair",
            "",
            most=30,
        ),
        Goal("The same, against the paper's way", "", "of the paper's way's", most=0.2),
    ],
    "replicas": [
        Goal(
            "Prompt tokens from the prefix cache, on 4 replicas",
            "one replica's {% on one replica}%",
            "% of one replica's",
            "%",
            least=90,
        ),
    ],
    "engine": [
        Goal(
            "Mining on the transformers engine",
            "one request at a time: {baseline, seconds a search} s a search",
            "speed-up",
            least=12,
        ),
    ],
    "dpo-text": [Goal("DPO on text, 4 rejected a state", _TRL, "speed-up", least=8)],
    "dpo-moves": [Goal("DPO on moves", _TRL, "speed-up", least=25)],
    "ppo": [
        Goal(
            "The tiny planner's games a second on one price, learning included",
            "release 2's: {release 2, games a second}",
            "against release 2",
            least=5,
        ),
        Goal("The same on `haggle`", "", "haggle, games a second", " a second", least=3000),
        Goal("The same with two actors, on two cores", "one process", "two actors against one process", least=1.8),
    ],
    "endpoint": [
        Goal("Time that a served turn adds", "a bare Serve route: {a bare route, ms} ms", "ms added", " ms", most=3),
        Goal("The same, when the conversation is kept", "", "ms added, kept", " ms", most=10),
    ],
    "late-turns": [
        Goal(
            "A served turn on 8 issues, at turn 100",
            "at turn 1: {sent whole: ms at turn 1} ms",
            "sent whole",
            most=1.5,
        ),
        Goal("The same, when the conversation is kept", "at turn 1: {kept: ms at turn 1} ms", "kept", most=1.5),
    ],
    "episodes": [
        Goal("10 times the episodes: time", "{seconds} s", "time", most=11),
        Goal("The driver's memory", "{the driver's MiB} MiB", "memory", most=2),
    ],
    "conversations": [
        Goal("10 times the kept conversations: time", "{seconds} s", "time", most=11),
        Goal("The replica's memory", "{the replica's MiB} MiB", "memory", most=2),
    ],
    "busy": [Goal("A server's slots that mining keeps busy", "64 slots", "% busy", "%", least=95)],
    "actors": [Goal("4 actors", "1 actor: {calls a second, 1 actor} calls a second", "4 actors against 1", least=3.6)],
    "cpu": [
        Goal(
            "CPU time for a model call",
            "a bare `AsyncOpenAI` loop: {bare loop, ms} ms",
            "against the bare loop",
            most=1.5,
        )
    ],
    "rollouts": [
        Goal(
            "PPO's turns against a server",
            "one dialogue at a time: {turns a second, one dialogue at a time} a second",
            "against that",
            least=20,
        ),
    ],
}
