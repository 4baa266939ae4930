"""Writing blind sheets. Raters get what is in sheets/; what would unblind them is in keys/."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from fnmatch import fnmatch
from itertools import count
from typing import Any

from negotiation.core.errors import UserError
from negotiation.core.seeds import random_for
from negotiation.evaluation.audit.people_figures import Pair
from negotiation.evaluation.audit.shown import Shown, code_for
from negotiation.runtime.store.folder import RunFolder
from negotiation.tasks.corpora.sheets import CODE, sheet_text

_RATING_GUIDE = """\
Read each dialogue, and rate the {agent}'s messages as a whole on every aspect:
1 very poor, 2 poor, 3 fair, 4 good, 5 excellent."""
_CHOICE_GUIDE = """\
Each row has two dialogues in the same situation. For every aspect, write A or B for the one in which the
{agent}'s messages do better as a whole, or write tie."""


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
        key[code] = asdict(Pair(agent, baseline, index, own.listing, side))
        rows.append([code, shown.setting(own), *map(shown.dialogue, (own, other) if side == "a" else (other, own))])
    return _write(shown, folder, "ab", ["dialogue_a", "dialogue_b"], rows, key, _CHOICE_GUIDE)


def exported_pairs(folder: RunFolder) -> dict[str, Pair]:
    """What each code on any of the run's A/B sheets stands for."""
    names = (entry.base_name for entry in folder.place("keys").entries())
    keys = [folder.read_json(f"keys/{name}") for name in names if fnmatch(name, "ab-*.json")]
    return {code: Pair(**pair) for key in keys for code, pair in key.items()}


def _write(
    shown: Shown,
    folder: RunFolder,
    kind: str,
    dialogue_columns: Sequence[str],
    rows: Sequence[Sequence[str]],
    key: Mapping[str, Any],
    guide: str,
) -> dict[str, Any]:
    """A sheet that exists may have been filled in, so it is never written again. Other rows get the next number."""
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
