"""The parts of an audit that rest on people: sheets go out, and come back filled in. No model is called."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from itertools import count
from statistics import fmean
from typing import Any, Self, TypeVar

from negotiation.config import Settings
from negotiation.core.episode import Episode
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest, random_for
from negotiation.evaluation.comparison import grouped
from negotiation.evaluation.intervals import difference, estimate, spearman
from negotiation.evaluation.metrics import rating_of
from negotiation.evaluation.stage.stored import EvaluationResult, read_episodes
from negotiation.runtime.store.folder import RunFolder
from negotiation.tasks import Task, load_task
from negotiation.tasks.corpora.sheets import CODE, Filled, Side, read_choices, read_ratings, sheet_text
from negotiation.tasks.templates import transcript

Answer = TypeVar("Answer")
Rated = TypeVar("Rated")

_RATING_GUIDE = """\
Read each dialogue, and rate the {agent}'s messages as a whole on every aspect:
1 very poor, 2 poor, 3 fair, 4 good, 5 excellent."""
_CHOICE_GUIDE = """\
Each row has two dialogues in the same situation. For every aspect, write A or B for the one in which the
{agent}'s messages do better as a whole, or write tie."""


def code_for(*parts: object) -> str:
    # The letter keeps a spreadsheet from reading a digest such as 12e45 as a number.
    return f"k{digest(*parts)[:10]}"


@dataclass(frozen=True)
class Shown:
    """A run's episodes as raters are shown them, by agent and index."""

    name: str
    task: Task
    episodes: dict[tuple[str, int], Episode]
    judge: str | None

    @classmethod
    def read(cls, folder: RunFolder, settings: Settings) -> Self:
        episodes = {(agent, row.index): row for agent, rows in read_episodes(folder).items() for row in rows}
        result = EvaluationResult.of(folder, "eval")
        # `out` alone is enough, since the run recorded its task. `task` is for a task file that has moved since.
        given = "task" in settings.model_fields_set and load_task(settings.task).spec.name == result.protocol.task
        task = load_task(settings.task if given else folder.manifest["settings"]["task"])
        task = task.played_by(result.protocol.agent_role.partition(" or ")[0])
        return cls(folder.name, task, episodes, result.protocol.judge if result.rated else None)

    @property
    def aspects(self) -> list[str]:
        return list(self.task.spec.quality)

    def with_turns(self, limit: int | None) -> dict[tuple[str, int], Episode]:
        """The episodes in which the agent said something, among the first `limit` of each agent."""
        return {key: row for key, row in self.episodes.items() if row.turns and (not limit or key[1] < limit)}

    def setting(self, episode: Episode) -> str:
        return self.task.fill(self.task.spec.setting, episode.opening.scenario, None)

    def dialogue(self, episode: Episode) -> str:
        task = self.task.played_by(episode.role or self.task.agent)
        return transcript(episode.dialogues(task.agent, task.counterpart)[-1].messages)

    def code(self, episode: Episode) -> str:
        """An episode's code. It rests on what was said, so that old ratings never attach to one played again."""
        return code_for(episode.agent, episode.index, self.dialogue(episode))


@dataclass(frozen=True)
class SheetPair:
    """One row of an A/B sheet: an episode as two agents played it, and the side on which `agent` is shown."""

    agent: str
    baseline: str
    index: int
    listing: str
    side: str


def correlate_ratings(
    rows: Sequence[Filled[tuple[str, int], float]], episodes: Mapping[tuple[str, int], Episode], aspect: str
) -> dict[str, Any]:
    """The raters' mean against the judge's mean over the dialogue's turns, which is what metrics.json averages."""
    ratings, blank = _answers(rows, aspect)
    metric = rating_of(aspect)
    by_judge = {key: mean for key in sorted(ratings) if (mean := metric.of(episodes[key])) is not None}
    people, judge = [fmean(ratings[key]) for key in by_judge], list(by_judge.values())
    listings = [episodes[key].listing for key in by_judge]
    return {
        "spearman": spearman(people, judge, listings),
        "people": estimate(people, listings),
        "judge": estimate(judge, listings),
        "answers": sum(map(len, ratings.values())),
        "blank": blank,
        "unrated_by_judge": len(ratings) - len(by_judge),
    }


def tally_choices(rows: Sequence[Filled[SheetPair, Side]], aspect: str) -> dict[str, Any]:
    """The shares of pairs that `agent` wins, ties and loses. Raters who disagree split their pair."""
    choices, blank = _answers(rows, aspect)
    pairs = sorted(choices, key=lambda pair: (pair.index, pair.side))
    listings = [pair.listing for pair in pairs]
    wins = [fmean(choice == pair.side for choice in choices[pair]) for pair in pairs]
    ties = [fmean(choice == "tie" for choice in choices[pair]) for pair in pairs]
    losses = [fmean(choice not in (pair.side, "tie") for choice in choices[pair]) for pair in pairs]
    margins = [win - loss for win, loss in zip(wins, losses, strict=True)]
    return {
        "win": estimate(wins, listings, proportion=True),
        "tie": estimate(ties, listings, proportion=True),
        "loss": estimate(losses, listings, proportion=True),
        "margin": difference(margins, listings, proportion=True),
        "answers": sum(map(len, choices.values())),
        "blank": blank,
    }


def _answers(rows: Sequence[Filled[Rated, Answer]], aspect: str) -> tuple[dict[Rated, list[Answer]], int]:
    """What was said of each subject, and how many rows said nothing."""
    given = [(row.subject, answer) for row in rows if (answer := row.answers.get(aspect)) is not None]
    return grouped(given), len(rows) - len(given)


def export_ratings_sheet(shown: Shown, folder: RunFolder, seed: int, limit: int | None) -> dict[str, Any]:
    episodes = [episode for _, episode in sorted(shown.with_turns(limit).items())]
    if not episodes:
        raise UserError(f"{shown.name} has no dialogue to rate.")
    random_for(seed, "ratings sheet").shuffle(episodes)
    key = {shown.code(each): {"agent": each.agent, "index": each.index} for each in episodes}
    rows = [[shown.code(each), shown.setting(each), shown.dialogue(each)] for each in episodes]
    return _write(shown, folder, "ratings", ["dialogue"], rows, key, _RATING_GUIDE)


def export_ab_sheet(
    shown: Shown, folder: RunFolder, agents: Sequence[str], seed: int, limit: int | None
) -> dict[str, Any]:
    present = list(dict.fromkeys(name for name, _ in shown.episodes))
    if absent := [name for name in agents if name not in present]:
        raise UserError(f"audit.compare: {shown.name} has no episodes of {absent[0]}, only of {', '.join(present)}.")
    (agent, baseline), episodes = agents, shown.with_turns(limit)
    indices = sorted(index for name, index in episodes if name == agent and (baseline, index) in episodes)
    if not indices:
        raise UserError(f"audit.compare: {shown.name} has no episode that both {agent} and {baseline} played.")
    random = random_for(seed, "A/B sheet")
    random.shuffle(indices)
    # Each agent is on the left equally often, so that a rater's liking for one side cancels out.
    on_left = set(random.sample(indices, (len(indices) + random.randrange(2)) // 2))
    key, rows = {}, []
    for index in indices:
        own, other, side = episodes[agent, index], episodes[baseline, index], "a" if index in on_left else "b"
        code = code_for(shown.code(own), shown.code(other), side)
        key[code] = asdict(SheetPair(agent, baseline, index, own.listing, side))
        rows.append([code, shown.setting(own), *map(shown.dialogue, (own, other) if side == "a" else (other, own))])
    return _write(shown, folder, "ab", ["dialogue_a", "dialogue_b"], rows, key, _CHOICE_GUIDE)


def exported_pairs(folder: RunFolder) -> dict[str, SheetPair]:
    """What each code on any of the run's A/B sheets stands for."""
    names = (entry.base_name for entry in folder.place("keys").entries())
    keys = [folder.read_json(f"keys/{name}") for name in names if fnmatch(name, "ab-*.json")]
    return {code: SheetPair(**pair) for key in keys for code, pair in key.items()}


def _write(
    shown: Shown,
    folder: RunFolder,
    kind: str,
    dialogue_columns: Sequence[str],
    rows: Sequence[Sequence[str]],
    key: Mapping[str, Any],
    guide: str,
) -> dict[str, Any]:
    """Writes a sheet, its key and its guide. One that exists may be filled in, so other rows get the next number."""
    for number in count(1):
        sheet, key_file = f"sheets/{kind}-{number}.csv", f"keys/{kind}-{number}.json"
        if folder.read_json(key_file) == key if folder.has(key_file) else not folder.has(sheet):
            break
    guide_file = f"sheets/{kind}-guide.txt"
    if is_new := not folder.has(sheet):
        # The key first: a sheet without one could not be scored.
        folder.write_json(key_file, key)
        header = [CODE, "setting", *dialogue_columns, *shown.aspects]
        folder.write_text(sheet, sheet_text(header, ([*row, *[""] * len(shown.aspects)] for row in rows)))
    if not folder.has(guide_file):
        folder.write_text(guide_file, _guide(shown, guide))
    paths = {"sheet": sheet, "guide": guide_file, "key": key_file}
    return {name: f"{folder.name}/{path}" for name, path in paths.items()} | {"rows": len(rows), "new": is_new}


def _guide(shown: Shown, instruction: str) -> str:
    task = shown.task
    lines = [instruction.format(agent=task.agent), "", "The aspects, each asked of a message:"]
    lines += [f"  {aspect}: {question}" for aspect, question in task.spec.quality.items()]
    lines += ["", f"Leave a cell blank if you cannot say. Do not change the column `{CODE}`."]
    if task.spec.opening:
        lines.append(f"The first {len(task.spec.opening)} line(s) of a dialogue only set the scene. Do not judge them.")
    return "\n".join(lines) + "\n"


def ask_people(source: RunFolder, folder: RunFolder, settings: Settings) -> dict[str, Any]:
    """Scores or exports the sheets that are asked for, by default that for ratings. The `source` run is only read."""
    asked, shown = settings.audit, Shown.read(source, settings)
    result: dict[str, Any] = {}
    if asked.ratings:
        result["ratings"] = _ratings(shown, asked.ratings)
    if asked.choices:
        result["choices"] = _choices(shown, folder, asked.choices)
    elif asked.compare:
        result["ab_sheet"] = export_ab_sheet(shown, folder, asked.compare, settings.seed, settings.limit)
    return result or {"ratings_sheet": export_ratings_sheet(shown, folder, settings.seed, settings.limit)}


def _ratings(shown: Shown, files: Sequence[str]) -> dict[str, Any]:
    if shown.judge is None:
        raise UserError(f"{shown.name} was evaluated with eval.quality=false, so the judge gave no ratings to compare.")
    codes = {shown.code(episode): key for key, episode in shown.episodes.items()}
    rows = [row for path in files for row in read_ratings(path, shown.aspects, codes)]
    return {
        "files": list(files),
        "judge": shown.judge,
        "rows": len(rows),
        "dialogues": len({row.subject for row in rows}),
        "without_column": _without_column(shown, rows),
        "aspects": {aspect: correlate_ratings(rows, shown.episodes, aspect) for aspect in shown.aspects},
    }


def _choices(shown: Shown, folder: RunFolder, files: Sequence[str]) -> dict[str, Any]:
    if not (pairs := exported_pairs(folder)):
        raise UserError(f"{folder.name}/keys has no key to an A/B sheet. Export one with audit.compare, or set `out`.")
    rows = [row for path in files for row in read_choices(path, shown.aspects, pairs)]
    comparisons, by_pair = [], grouped(((row.subject.agent, row.subject.baseline), row) for row in rows)
    for (agent, baseline), own in sorted(by_pair.items()):
        aspects = {aspect: tally_choices(own, aspect) for aspect in shown.aspects}
        comparisons.append({"agent": agent, "baseline": baseline, "rows": len(own), "aspects": aspects})
    return {"files": list(files), "without_column": _without_column(shown, rows), "comparisons": comparisons}


def _without_column(shown: Shown, rows: Sequence[Filled[Any, Any]]) -> list[str]:
    return [aspect for aspect in shown.aspects if any(aspect not in row.answers for row in rows)]
