"""Deal or No Deal (Lewis et al., 2017): two people divide books, hats and balls. A line is one side's view."""

import re
from itertools import zip_longest

from negotiation.core.dialogue import Message
from negotiation.core.seeds import digest
from negotiation.tasks.corpora import limits
from negotiation.tasks.corpora.entries import Unreadable
from negotiation.tasks.corpora.records import Corpus, CorpusBuilder, Record, TrueOutcome
from negotiation.tasks.generators import haggle_scenario

# A count and a value for each of the three items.
_INPUT = r"\d{1,3}(?: \d{1,3}){5}"
_OWN, _OTHER = f"(?P<own>{_INPUT})", f"(?P<other>{_INPUT})"
_SAID = r"(?P<said>(?:YOU|THEM): .*?)<selection>"
_SELECTIONS = r"(?:item[012]=\d+ ){6}|(?:<(?:disagree|no_agreement|disconnect)> ){6}"
_SCENARIOS = "deal-or-no-deal-scenarios"
_LAYOUTS = {
    "deal-or-no-deal-tagged": re.compile(
        rf"<input> {_OWN} </input> <dialogue> {_SAID} </dialogue> <output> (?P<end>{_SELECTIONS})</output> "
        rf"<partner_input> {_OTHER} </partner_input>"
    ),
    "deal-or-no-deal-whole": re.compile(rf"{_OWN} {_SAID} [^<]* <eos> reward=(?P<end>[\w ]+ (?:dis)?agree) {_OTHER}"),
    _SCENARIOS: re.compile(rf"{_OWN} {_OTHER}"),
}
_START = re.compile(r"\s*(?:<input>|\d+(?:[^\S\n]+\d+){5}[^\S\n]*(?:YOU:|THEM:|\n))")


def is_one(text: str) -> bool:
    return _START.match(text) is not None


def read(text: str, corpus: CorpusBuilder) -> Corpus:
    """Reads each dialogue once, however many of its two views the file holds. Whoever opens has the role `first`."""
    limits.check_rows(text.count("\n"))
    lines = [(number, " ".join(line.split())) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    tagged, whole, _ = _LAYOUTS
    layout = tagged if lines[0][1].startswith("<") else whole if ":" in lines[0][1] else _SCENARIOS
    if layout == _SCENARIOS:
        # A scenario takes two lines, one for each side.
        lines = [
            (number, f"{own} {other}")
            for (number, own), (_, other) in zip_longest(lines[::2], lines[1::2], fillvalue=(0, ""))
        ]
    records = dict[str, Record]()
    for number, line in lines:
        if not (found := _LAYOUTS[layout].fullmatch(line)):
            raise Unreadable(f"this is not a whole record of the layout {layout}", number)
        record = _record(found.groupdict(), number, corpus)
        records.setdefault(record.id, record)
    return Corpus(layout, "haggle", tuple(records.values()), dict(corpus.skipped))


def _record(parts: dict[str, str], line: int, corpus: CorpusBuilder) -> Record:
    own, other = ([int(each) for each in parts[side].split()] for side in ("own", "other"))
    if own[::2] != other[::2]:
        raise Unreadable("the two sides have different counts of the items", line)
    turns = [each.strip().partition(":") for each in parts["said"].split("<eos>")] if "said" in parts else []
    if any(speaker not in ("YOU", "THEM") for speaker, _, _ in turns):
        raise Unreadable("every message must start with YOU: or THEM:", line)
    opener = turns[0][0] if turns else "YOU"
    first, second = (own, other) if opener == "YOU" else (other, own)
    # The last turn is the press of a button.
    messages = [Message("first" if speaker == opener else "second", text.strip()) for speaker, _, text in turns[:-1]]
    limits.check_messages([each.text for each in messages], line)
    name = digest(first, second, [(each.speaker, each.text) for each in messages])
    scenario = haggle_scenario(name, own[::2], first[1::2], second[1::2])
    return Record(name, scenario, corpus.spoken(messages), _outcome(parts.get("end")), line)


def _outcome(end: str | None) -> TrueOutcome | None:
    """Reads whether there was a deal. There is no outcome where someone lost the connection."""
    if end is None or "disconnect" in end:
        return None
    return TrueOutcome(not re.search("disagree|no.agreement", end), None, "the two sides' selections")
