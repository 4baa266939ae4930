"""Recognise a file's layout by its content, and hand it to that layout's reader."""

from pathlib import Path
from typing import Any

from negotiation.core.errors import UserError
from negotiation.tasks.corpora import dialogues, episodes, limits, scenarios
from negotiation.tasks.corpora.entries import FileEntry, Unreadable, faults_in
from negotiation.tasks.corpora.files import objects_in, parquet_entries, read_bytes, text_of
from negotiation.tasks.corpora.pairs import holds_pairs
from negotiation.tasks.corpora.published import (
    amazon,
    casino,
    craigslist,
    deal_or_no_deal,
    dialograph,
    esconv,
    persuasion,
)
from negotiation.tasks.corpora.records import Corpus, CorpusBuilder
from negotiation.tasks.corpora.tables import column_name, likeliest_table
from negotiation.tasks.corpora.vocabulary import Vocabulary, folded

_UNKNOWN = (
    "not a known layout. Expected CraigslistBargain, PersuasionForGood, ESConv, CaSiNo, Deal or No Deal or "
    "AmazonHistoryPrice, or your own scenarios or dialogues as CSV, TSV, .xlsx, JSON, JSON Lines or Parquet"
)


class HoldsPairs(UserError):
    """A file of preference pairs stands where scenarios or dialogues are expected."""


def read_corpus(path: str | Path, vocabulary: Vocabulary | None = None) -> Corpus:
    """Read a corpus or a user's own file, or raise a UserError that names the file, the line and the cause."""
    path, vocabulary = Path(path).expanduser(), vocabulary or Vocabulary()
    builder = CorpusBuilder(vocabulary)
    if path.is_dir() and (files := episodes.files_in(path)):
        with faults_in(path):
            entries = [each for file in files for each in parquet_entries(read_bytes(file))]
            return episodes.read(entries, builder, path)
    if path.is_dir() and (files := sorted(path.glob("*.json"))):
        return _products_in(path, files, builder)
    with faults_in(path):
        content = read_bytes(path)
        text = text_of(content)
        if text and dialograph.is_one(text):
            return dialograph.read(text, path)
        if text and deal_or_no_deal.is_one(text):
            return deal_or_no_deal.read(text, builder)
        entries = _entries(content, text, vocabulary)
        if not entries:
            raise Unreadable("the file holds no records")
        if entries[0].fields.keys() >= episodes.KEYS:
            return episodes.read(entries, builder, path)
        if holds_pairs(entries[0].fields.keys() - vocabulary.facts.keys()):
            raise HoldsPairs(f"{path} holds preference pairs, not scenarios or dialogues. Give it as data.pairs.")
        corpus = _published(entries, builder, path.parent) or _own(entries, builder)
        for record in corpus.records:
            limits.check_messages([message.text for message in record.messages], record.line)
            for name, fact in record.scenario.facts.items() if record.scenario else ():
                if name in vocabulary.facts:
                    limits.check_text(str(fact), name, record.line)
        return corpus


def _products_in(folder: Path, files: list[Path], corpus: CorpusBuilder) -> Corpus:
    """Reads a folder of AmazonHistoryPrice, which is published as a file for each category."""
    for file in files:
        if (part := read_corpus(file, corpus.vocabulary)).layout != amazon.LAYOUT:
            raise UserError(f"{folder} is a folder. Name a file in it, such as {file.name}.")
        corpus.skipped.update(part.skipped)
        for scenario in filter(None, (record.scenario for record in part.records)):
            corpus.add(scenario.id, scenario.listing, scenario.facts)
    return corpus.build(amazon.LAYOUT, "bargain")


def _entries(content: bytes, text: str | None, vocabulary: Vocabulary) -> list[FileEntry]:
    if text is not None and not text.strip():
        raise Unreadable("the file is empty")
    if (objects := objects_in(content, text)) is not None:
        return objects
    names = dialogues.COLUMNS | persuasion.KEY_COLUMNS | {"chosen", "rejected"}
    if table := likeliest_table(content, lambda name: vocabulary.knows(name) or folded(name) in names):
        table.require_unscaled()
        return list(table.rows)
    raise Unreadable(_UNKNOWN)


def _published(entries: list[FileEntry], corpus: CorpusBuilder, folder: Path) -> Corpus | None:
    first, vocabulary = entries[0].fields, corpus.vocabulary
    keys, columns = first.keys(), {column_name(key) for key in first}
    if columns >= persuasion.DIALOGUE_COLUMNS:
        return persuasion.read_table(entries, corpus, beside=folder)
    if columns >= persuasion.PARTICIPANT_COLUMNS:
        return persuasion.read_participants(entries, corpus)
    if not entries[0].typed:
        return None
    if keys >= amazon.KEYS and not amazon.KEYS & {*vocabulary.facts, *vocabulary.data.columns}:
        return amazon.read(entries, corpus)
    if keys >= {"scenario", "events"}:
        return craigslist.read_cocoa(entries, corpus)
    if keys >= {"agent_info", "agent_turn", "utterance"}:
        return craigslist.read_columns(entries, corpus)
    if keys >= {"chat_logs", "participant_info"}:
        return casino.read(entries, corpus)
    if any(isinstance(value, dict) and value.keys() >= {"dialog", "label"} for value in first.values()):
        return persuasion.read_exchanges(entries, corpus)
    if "dialog" not in keys:
        return None
    if keys & {"buyer_item_description", "seller_item_description"}:
        return craigslist.read_ppdpp(entries, corpus)
    turns = [turn for entry in entries for turn in _objects(entry.fields.get("dialog"))]
    speakers, labels = ({folded(str(turn[key])) for turn in turns if turn.get(key)} for key in ("speaker", "strategy"))
    # A user's own task may have a `situation` and a `dialog` too.
    if "situation" in keys and (keys & {"emotion_type", "problem_type"} or speakers <= esconv.SPEAKERS.keys()):
        return esconv.read(entries, corpus)
    if speakers & {"sys", "usr"} and labels & craigslist.ACTS.keys() and not keys & vocabulary.facts.keys():
        return craigslist.read_dialogues(entries, corpus)
    return None


def _own(entries: list[FileEntry], corpus: CorpusBuilder) -> Corpus:
    # Whether a row was withdrawn or only filtered out of sight, the file does not say.
    if hidden := next((entry for entry in entries if entry.row and entry.row.hidden), None):
        raise Unreadable(f"row {hidden.line} is hidden; show every row, and delete those that are not meant")
    entries = [corpus.vocabulary.renamed(entry) for entry in entries]
    first, facts = entries[0], corpus.vocabulary.facts
    if dialogues.messages_key(first):
        return dialogues.read_objects(entries, corpus)
    speaker, text = (dialogues.key_of(part, first.fields, facts) for part in ("speaker", "text"))
    if speaker and text:
        return dialogues.read_rows(entries, corpus)
    ids = dialogues.key_of("id", first.fields.keys() - {"id"}, facts)
    if ids and len({entry.text(ids) for entry in entries}) < len(entries):
        absent = "text" if speaker else "speaker"
        raise Unreadable(f"rows share a {ids} as messages do, but have no {absent}; set data.columns.NAME={absent}")
    if not first.fields.keys() & facts.keys():
        if text and text != "value":
            raise Unreadable(f"{_UNKNOWN} (if {text!r} holds messages, name the speaker in data.columns)", first.line)
        if nested := [key for key, value in first.fields.items() if isinstance(value, dict | list)]:
            raise Unreadable(f"{_UNKNOWN} (here {nested[0]!r} is nested)", first.line)
    return scenarios.read(entries, corpus)


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
