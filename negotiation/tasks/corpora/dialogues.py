"""A user's own dialogues: a table with a row a message, or objects that each hold a list of messages."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace

from negotiation.core.dialogue import Fact, Marks, Message
from negotiation.core.seeds import digest
from negotiation.tasks.corpora import limits
from negotiation.tasks.corpora.entries import FileEntry, Unreadable
from negotiation.tasks.corpora.numbers import read_amount
from negotiation.tasks.corpora.records import Corpus, CorpusBuilder, TrueOutcome
from negotiation.tasks.corpora.scenarios import FactReader, GivenIds, listing_for, require_limits
from negotiation.tasks.corpora.vocabulary import folded, is_blank

# The names under which each part is looked for, folded and in order of preference.
_NAMES = {
    "messages": ("messages", "dialog", "dialogue", "conversation", "conversations", "turns"),
    "id": ("dialogueid", "dialogid", "conversationid", "chatid", "dialogue", "conversation", "id"),
    "speaker": ("speaker", "role", "from"),
    "text": ("text", "content", "message", "utterance", "value"),
    "strategy": ("strategy", "label"),
    "turn": ("turn",),
    "success": ("success",),
    "deal_price": ("dealprice",),
}
COLUMNS = frozenset(name for names in _NAMES.values() for name in names)
_TRUTH = {"true": True, "yes": True, "1": True, "1.0": True, "false": False, "no": False, "0": False, "0.0": False}


@dataclass(frozen=True)
class _Parts:
    """An entry's fields under the names of `_NAMES`, and the rest, which may be facts."""

    known: FileEntry
    rest: FileEntry


def key_of(part: str, keys: Iterable[str], facts: Container[str] = ()) -> str | None:
    """Finds the key that holds a part of `_NAMES`. A task's fact keeps its name, even if that is `role` or `text`."""
    free = {folded(key): key for key in keys if key not in facts}
    return next((free[name] for name in _NAMES[part] if name in free), None)


def messages_key(entry: FileEntry) -> str | None:
    return key_of("messages", (key for key, value in entry.fields.items() if isinstance(value, list)))


def read_objects(entries: list[FileEntry], corpus: CorpusBuilder) -> Corpus:
    vocabulary, dialogues, given = corpus.vocabulary, [], GivenIds()
    for entry in entries:
        fields = dict(entry.fields)
        if not (key := messages_key(entry)):
            raise Unreadable("the dialogue has no list of messages", entry.line)
        messages = fields.pop(key)
        if not all(isinstance(message, dict) for message in messages):
            raise Unreadable(f"each of {key!r} must be an object with a speaker and a text", entry.line)
        inner = [fields.pop(key) for key in ("scenario", "metadata") if isinstance(fields.get(key), dict)]
        about = [_parts(FileEntry(entry.line, fields), vocabulary.facts)]
        about += [_parts(vocabulary.renamed(FileEntry(entry.line, each)), vocabulary.facts) for each in inner]
        said = [_parts(vocabulary.renamed(FileEntry(entry.line, message))).known for message in messages]
        dialogues.append((given.claim(about[0].known.text("id"), entry.line), about, said))
    keys = {key for _, _, said in dialogues for message in said for key in message.fields}
    if keys and "text" not in keys:
        raise Unreadable("no message has a text; set data.columns.NAME=text", entries[0].line)
    return _corpus(dialogues, corpus)


def read_rows(entries: list[FileEntry], corpus: CorpusBuilder) -> Corpus:
    rows: dict[str, list[_Parts]] = defaultdict(list)
    name = ""
    for entry in entries:
        row = _parts(entry, corpus.vocabulary.facts)
        # People write a dialogue's id once, or merge its cells.
        if not (name := row.known.text("id") or name):
            raise Unreadable("the message has no dialogue_id; add that column, or name it in data.columns", entry.line)
        rows[name].append(row)
    if len(rows) == len(entries) > 2:
        raise Unreadable("no two messages share an id; add a column dialogue_id, or name it in data.columns")
    return _corpus([(name, own, _in_order([row.known for row in own])) for name, own in rows.items()], corpus)


def _parts(entry: FileEntry, facts: Container[str] = ()) -> _Parts:
    keys = {part: key for part in _NAMES if (key := key_of(part, entry.fields, facts))}
    known = {part: entry.fields[key] for part, key in keys.items()}
    rest = {key: value for key, value in entry.fields.items() if key not in (*keys.values(), "id")}
    headings = {part: entry.heading(key) for part, key in keys.items()}
    return _Parts(replace(entry, fields=known, headings=headings), replace(entry, fields=rest))


def _in_order(rows: list[FileEntry]) -> list[FileEntry]:
    def turn(row: FileEntry) -> float:
        try:
            return read_amount(row.text("turn"))
        except ValueError:
            raise Unreadable(f"turn is {row.text('turn')!r:.40}; number every message, or none", row.line) from None

    return sorted(rows, key=turn) if any(row.text("turn") for row in rows) else rows


def _corpus(dialogues: list[tuple[str, list[_Parts], list[FileEntry]]], corpus: CorpusBuilder) -> Corpus:
    """Builds the corpus from each dialogue's id, the entries that may state its facts and outcome, and its messages."""
    reader = FactReader.of([each.rest for _, about, _ in dialogues for each in about], corpus.vocabulary)
    stated = [
        [(each.rest.line, reader.facts(each.rest, corpus.skipped)) for each in about] for _, about, _ in dialogues
    ]
    # A column that changes within a dialogue, such as a time, belongs to its messages.
    changing = {key for rows in stated for key, _ in _changes(rows)} - reader.types.keys()
    has_scenarios = any(facts.keys() - changing for rows in stated for _, facts in rows)
    agreed = [_agreed(rows, ignoring=changing) for rows in stated]
    sources = ([each.rest for each in about] for _, about, _ in dialogues)
    require_limits(list(zip(sources, agreed, strict=True)), corpus.vocabulary, used={*reader.types, *changing})
    for (name, about, said), facts in zip(dialogues, agreed, strict=True):
        messages = corpus.spoken(_message(entry, corpus) for entry in said)
        listing = str(facts.pop("listing", "")).strip()
        declared = reader.declared(facts)
        name = name or digest(listing_for(declared), [message.text for message in messages])
        shared = listing or (listing_for(declared) if declared else None)
        outcome = _outcome([each.known for each in about], reader)
        corpus.add(name, shared, facts if has_scenarios else None, messages, outcome, about[0].rest.line)
    return corpus.build("dialogues")


def _changes(rows: list[tuple[int, dict[str, Fact]]]) -> Iterator[tuple[str, int]]:
    first: dict[str, Fact] = {}
    for line, facts in rows:
        yield from ((key, line) for key, value in facts.items() if first.setdefault(key, value) != value)


def _agreed(rows: list[tuple[int, dict[str, Fact]]], ignoring: Container[str] = ()) -> dict[str, Fact]:
    for key, line in _changes(rows):
        if key not in ignoring:
            raise Unreadable(f"{key} differs from what the same dialogue gave before; are two ids the same?", line)
    return {key: value for _, facts in rows for key, value in facts.items() if key not in ignoring}


def _message(entry: FileEntry, corpus: CorpusBuilder) -> Message:
    if not (role := corpus.speaker(entry.text("speaker"), entry.line)):
        return Message("", "")
    labels = [_strategy(each, role, entry, corpus) for each in entry.texts("strategy") if each]
    strategies = tuple(dict.fromkeys(filter(None, labels)))
    text = _text(entry, corpus.skipped)
    limits.check_text(text, "a message", entry.line)
    return Message(role, text, next(iter(strategies), None), marks=Marks(strategies) if len(strategies) > 1 else None)


def _strategy(label: str, role: str, entry: FileEntry, corpus: CorpusBuilder) -> str | None:
    strategy, vocabulary = corpus.label(label), corpus.vocabulary
    # The counterpart's labels are often from another set, and nothing is trained on them.
    if strategy and vocabulary.strategies and role == vocabulary.roles[0] and strategy not in vocabulary.strategies:
        raise Unreadable(
            f"the label {label!r:.40} is not among {', '.join(vocabulary.strategies)}; "
            f"set data.labels.{folded(label):.40}=STRATEGY, or =null to leave it out",
            entry.line,
        )
    return strategy


def _text(entry: FileEntry, skipped: Counter[str]) -> str:
    """Reads a message's text. OpenAI's `content` may be a list of parts, and is absent from a call of a tool."""
    if not isinstance(parts := entry.fields.get("text"), list):
        return entry.text("text")
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    skipped.update("part of a message that is not text" for text in texts if not isinstance(text, str))
    return "\n".join(text for text in texts if isinstance(text, str)).strip()


def _outcome(about: list[FileEntry], of_facts: FactReader) -> TrueOutcome | None:
    reader, rows = replace(of_facts, types={"deal_price": "amount"}), []
    for entry in about:
        stated = reader.facts(replace(entry, fields={"deal_price": entry.fields.get("deal_price")}), Counter())
        if not is_blank(success := entry.text("success")):
            if success.lower() not in _TRUTH:
                raise Unreadable(f"success is {success!r:.40}; give yes or no, or leave it blank", entry.line)
            stated["success"] = _TRUTH[success.lower()]
        rows.append((entry.line, stated))
    if not (outcome := _agreed(rows)):
        return None
    price = float(outcome.get("deal_price", 0))
    deal = bool(outcome.get("success", price > 0))
    return TrueOutcome(deal, price if deal and price > 0 else None, "the outcome stated in the file")
