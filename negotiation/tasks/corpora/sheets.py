"""Sheets for people to fill in: CSV that a spreadsheet opens safely, and reading what comes back."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal, TypeVar

from negotiation.tasks.corpora.entries import FileEntry, Unreadable, faults_in
from negotiation.tasks.corpora.files import read_bytes
from negotiation.tasks.corpora.tables import column_name, find_table
from negotiation.tasks.corpora.vocabulary import is_blank

CODE = "code"
"""The column that ties a row to what it shows, and tells a rater nothing."""

Side = Literal["a", "b", "tie"]
Answer = TypeVar("Answer")
Subject = TypeVar("Subject")

# Where the list separator is a semicolon, Excel also starts a cell at each semicolon and line break of the file.
_FORMULA = re.compile(r'^(?=[\t\r])|(?:^|(?<=[;\r\n]))(?=[\s"]*[=+@-])')
_SIDES: dict[str, Side] = {"a": "a", "b": "b", "tie": "tie", "t": "tie", "same": "tie", "equal": "tie", "draw": "tie"}
_INDEX_COLUMNS = ("episode_index", "episode", "index")


@dataclass(frozen=True)
class Filled(Generic[Subject, Answer]):
    """One rater's row. `answers` has the aspects that the file has a column for, with None for a blank."""

    subject: Subject
    answers: dict[str, Answer | None]


def sheet_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Writes CSV for Excel: with a byte-order mark, for UTF-8, and with no cell that it would take for a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [_FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row] for row in (header, *rows)
    )
    return f"\ufeff{text.getvalue()}"


def read_ratings(
    path: str, aspects: Sequence[str], episodes: Mapping[str, tuple[str, int]]
) -> list[Filled[tuple[str, int], float]]:
    """Reads ratings of episodes, each named by its code or by the agent and index that `episodes` gives for it."""
    by_name = {(agent.casefold(), index): (agent, index) for agent, index in episodes.values()}

    def episode_of(row: FileEntry, key: tuple[str, ...]) -> tuple[str, int]:
        if key == (CODE,):
            return _coded(row, episodes, "is not an episode of this run. Check `out`, and that the run is unchanged")
        agent, index = (_cell(row, column) for column in key)
        if not (own := [number for name, number in by_name if name == agent.casefold()]):
            agents = ", ".join(dict.fromkeys(name for name, _ in episodes.values()))
            raise Unreadable(f"the agent {agent!r} is not in this run, which has {agents}", row.line)
        whole = re.fullmatch(r"([0-9]{1,9})(?:[.,]00?)?", index)
        if not whole or int(whole[1]) not in own:
            raise Unreadable(f"{agent} has no episode {index!r}; its indices are {min(own)} to {max(own)}", row.line)
        return by_name[agent.casefold(), int(whole[1])]

    keys = [*(("agent", column) for column in _INDEX_COLUMNS), (CODE,)]
    return _read(path, keys, f"`{CODE}`, or `agent` and `index`", aspects, episode_of, _rating)


def read_choices(path: str, aspects: Sequence[str], pairs: Mapping[str, Subject]) -> list[Filled[Subject, Side]]:
    """Reads a filled-in A/B sheet. `pairs` gives what each code stands for."""
    otherwise = "is on no A/B sheet of this run. Check `out`"
    return _read(path, [(CODE,)], f"`{CODE}`", aspects, lambda row, _: _coded(row, pairs, otherwise), _side)


def _read(
    path: str,
    keys: Sequence[tuple[str, ...]],
    keys_in_words: str,
    aspects: Sequence[str],
    subject_of: Callable[[FileEntry, tuple[str, ...]], Subject],
    answer_of: Callable[[str, str, int], Answer],
) -> list[Filled[Subject, Answer]]:
    with faults_in(path):
        if not (table := find_table(read_bytes(Path(path).expanduser()), *keys)):
            raise Unreadable(f"found no header with {keys_in_words}. Expected CSV or .xlsx")
        key = next(each for each in keys if table.columns.issuperset(each))
        columns = {aspect: name for aspect in aspects if (name := column_name(aspect)) in table.columns}
        if not columns:
            raise Unreadable(f"no column is named after an aspect: {', '.join(aspects)}")
        filled = []
        for row in table.rows:
            cells = {aspect: _cell(row, column) for aspect, column in columns.items()}
            given = {aspect: cell for aspect, cell in cells.items() if not is_blank(cell)}
            if given or any(_cell(row, column) for column in key):
                subject = subject_of(row, key)
                answers = {aspect: answer_of(aspect, cell, row.line) for aspect, cell in given.items()}
                filled.append(Filled(subject, {aspect: answers.get(aspect) for aspect in columns}))
        if not any(answer is not None for row in filled for answer in row.answers.values()):
            raise Unreadable("nothing has been filled in")
    return filled


def _cell(row: FileEntry, column: str) -> str:
    # An apostrophe before a cell is how people make a spreadsheet keep it as text.
    return unicodedata.normalize("NFKC", row.text(column)).removeprefix("'")


def _coded(row: FileEntry, subjects: Mapping[str, Subject], otherwise: str) -> Subject:
    if not (code := _cell(row, CODE)):
        raise Unreadable(f"the row has answers but no {CODE}", row.line)
    if code.casefold() not in subjects:
        raise Unreadable(f"the {CODE} {code!r:.40} {otherwise}", row.line)
    return subjects[code.casefold()]


def _rating(aspect: str, cell: str, line: int) -> float:
    # Between 1 and 5, a comma cannot be a thousands separator.
    with suppress(ValueError):
        if 1 <= (rating := float(cell.replace(",", "."))) <= 5:
            return rating
    raise Unreadable(f"{aspect} is {cell!r:.40}; give a number from 1 to 5, or leave it blank", line)


def _side(aspect: str, cell: str, line: int) -> Side:
    if side := _SIDES.get(cell.casefold().rstrip(".")):
        return side
    raise Unreadable(f"{aspect} is {cell!r:.40}; give A, B or tie, or leave it blank", line)
