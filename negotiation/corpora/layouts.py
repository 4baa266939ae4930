"""Recognise a file's layout by its content, and hand it to that layout's reader."""

from pathlib import Path

from negotiation.corpora import craigslist, esconv, persuasion, scenarios
from negotiation.corpora.files import WORKBOOK_SIGNATURE, Entry, Unreadable, decode, find_table, json_entries
from negotiation.corpora.records import Corpus
from negotiation.errors import UserError

_UNKNOWN = (
    "not a known layout. Expected CraigslistBargain, PersuasionForGood or ESConv as published, "
    "or scenarios as JSON Lines of flat objects"
)


def read_corpus(path: str | Path) -> Corpus:
    """Read a corpus or a scenario file, or raise a UserError that names the file, the line and the cause."""
    path = Path(path).expanduser()
    try:
        return _read(path)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or error}") from None
    except Unreadable as fault:
        raise UserError(f"{path}, line {fault.line}: {fault}" if fault.line else f"{path}: {fault}") from None


def _read(path: Path) -> Corpus:
    content = path.read_bytes()
    if not content.startswith(WORKBOOK_SIGNATURE):
        text = decode(content)
        if not text.strip():
            raise Unreadable("the file is empty")
        if text.lstrip().startswith(("[", "{")):
            return _read_json(json_entries(text))
    table = find_table(content, persuasion.KEY_COLUMNS)
    if table and persuasion.holds_dialogues(table):
        return persuasion.read_table(table, beside=path.parent)
    if table and persuasion.holds_participants(table):
        return persuasion.read_participants(table)
    raise Unreadable(_UNKNOWN)


def _read_json(entries: list[Entry]) -> Corpus:
    if not entries:
        raise Unreadable("the file holds no records")
    first = entries[0]
    keys = first.fields.keys()
    if keys >= {"scenario", "events"}:
        return craigslist.read_cocoa(entries)
    if keys & {"buyer_item_description", "seller_item_description"}:
        return craigslist.read_ppdpp(entries)
    if keys >= {"situation", "dialog"}:
        return esconv.read(entries)
    if keys == {"dialog"}:
        return craigslist.read_dialogues(entries)
    if any(isinstance(value, dict) and value.keys() >= {"dialog", "label"} for value in first.fields.values()):
        return persuasion.read_exchanges(entries)
    if nested := [key for key, value in first.fields.items() if isinstance(value, dict | list)]:
        raise Unreadable(f"{_UNKNOWN} (here {nested[0]!r} is nested)", first.line)
    return scenarios.read(entries)
