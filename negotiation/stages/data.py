"""The records that a run trains and is tested on, split by listing."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from negotiation.config import DataSettings, Settings
from negotiation.core.dialogue import Scenario
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest
from negotiation.core.spec import Fingerprint, stored_repr
from negotiation.runtime.progress import say_once
from negotiation.runtime.store.folder import RunFolder
from negotiation.tasks import Task, load_task
from negotiation.tasks.corpora import Corpus, Record, Vocabulary, describe, read_corpus
from negotiation.tasks.corpora.layouts import HoldsPairs
from negotiation.tasks.corpora.pairs import read_pairs
from negotiation.tasks.corpora.published import dialograph
from negotiation.tasks.drawing import SameDirections
from negotiation.tasks.generators import GENERATORS, generate_listings
from negotiation.tasks.outcomes.terms import TermsOutcome

# Where a file serves several splits, its listings are ranked by digest and cut at these shares, whatever the seed.
_SHARES = {"test": (0.0, 0.3), "valid": (0.3, 0.45), "train": (0.45, 1.0)}
# The share of a training file's listings that validates, where no file is named for that.
_HELD_OUT = 0.15
# Shorter dialogues, such as two greetings, are alike by chance.
_TELLING_CHARACTERS = 60
# Under side=both, it stands between a scenario's id and the agent's role.
_SEAT = "#side="
_NOT_A_LETTER = re.compile(r"[\W_]+")


class NoScenarios(UserError):
    """A split is empty."""


@dataclass(frozen=True)
class Split:
    """The records of one split, each with a scenario. `dropped` counts those whose listing a held-out split has."""

    source: str
    records: tuple[Record, ...]
    dropped: int = 0

    @property
    def scenarios(self) -> list[Scenario]:
        return [record.scenario for record in self.records if record.scenario]

    @property
    def has_dialogues(self) -> bool:
        return any(record.messages for record in self.records)

    @property
    def content(self) -> str:
        """A digest that does not depend on where the file is, or on the order of its lines."""
        return f"{len(self.records)} scenarios with digest {digest(sorted(map(stored_repr, self.records)))}"


@dataclass(frozen=True)
class Source:
    """A split, which is read when it is first needed."""

    task: Task
    settings: DataSettings
    name: str

    @cached_property
    def split(self) -> Split:
        return load_split(self.task, self.settings, self.name)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return {f"data.{self.name}": self.split.content}


def load_split(task: Task, data: DataSettings, split: str) -> Split:
    if split == "valid" and task.is_built_in and _trains_on_foreign_pairs(data):
        raise NoScenarios("data.pairs holds no scenarios to validate on. Set data.valid.")
    own = _read_split(task, data, split)
    held_out = {"test": (), "valid": ("test",), "train": ("test", "valid")}[split]
    others = [record for each in held_out for record in _read_split(task, data, each).records]
    listings = _held_out_listings(own.records, others)
    kept = tuple(record for record in own.records if record.scenario and record.scenario.listing not in listings)
    if not kept and split == "valid" and _holds_out(data):
        raise NoScenarios(f"{data.train} has too few listings to hold any out for validation. Set data.valid.")
    if not kept:
        raise NoScenarios(
            f"No scenario is left for data.{split}: {own.source} has too few listings that no other split has."
        )
    return Split(own.source, _from_both_seats(task, kept) if task.both_seats else kept, len(own.records) - len(kept))


def _from_both_seats(task: Task, records: Sequence[Record]) -> tuple[Record, ...]:
    """Repeats each record for each role. The two keep their listing, so intervals resample them together."""
    seated = []
    for record, role in product(records, task.spec.sides):
        assert record.scenario
        assert task.spec.agent_fact
        name, facts = f"{record.id}{_SEAT}{role}", {**record.scenario.facts, task.spec.agent_fact: role}
        seated.append(replace(record, id=name, scenario=replace(record.scenario, id=name, facts=facts)))
    return tuple(seated)


def _holds_out(data: DataSettings) -> bool:
    """Whether the validation cases come out of `data.train`."""
    return bool(data.hold_out and data.train and not data.valid)


def _trains_on_foreign_pairs(data: DataSettings) -> bool:
    """Whether all that is trained on is pairs that were not mined on the task's own scenarios."""
    if not (data.hold_out and data.pairs) or data.train or data.valid:
        return False
    mined_with = RunFolder(data.pairs).manifest["settings"]
    return not mined_with or bool(mined_with["data"]["train"])


def _held_out_listings(own: Sequence[Record], held_out: Sequence[Record]) -> set[str]:
    """The listings of the held-out records, and of own records that repeat one of their dialogues."""
    dialogues = {_wording(record) for record in held_out} - {None}
    copies = [record for record in own if dialogues and _wording(record) in dialogues]
    return {record.scenario.listing for record in (*held_out, *copies) if record.scenario}


def _wording(record: Record) -> str | None:
    """A digest of what was said, whatever the speakers' names, the case, the punctuation and where turns are cut."""
    text = unicodedata.normalize("NFKC", "".join(each.text for each in record.messages))
    said = _NOT_A_LETTER.sub("", text.casefold())
    return digest(said) if len(said) >= _TELLING_CHARACTERS else None


def _read_split(task: Task, data: DataSettings, split: str) -> Split:
    if split == "test" or not _holds_out(data):
        return _read_named(task, data, split)
    if _files(data)["train"] == _files(data).get("test"):
        return _read_named(task, data.model_copy(update={"valid": data.train}), split)
    own = _read_named(task, data, "train")
    tested = _held_out_listings(own.records, _read_named(task, data, "test").records if data.test else ())
    listings = [each for each in _ranked_listings(own.records) if each not in tested]
    valid = set(listings[: round(_HELD_OUT * len(listings))])
    records = (each for each in own.records if each.scenario and (each.scenario.listing in valid) == (split == "valid"))
    return Split(own.source, tuple(records))


def _files(data: DataSettings) -> dict[str, Path]:
    return {name: Path(path).expanduser().resolve() for name in _SHARES if (path := getattr(data, name))}


def _read_named(task: Task, data: DataSettings, split: str) -> Split:
    """The split's own file, or else its share of the task's scenarios."""
    paths = _files(data)
    if split in paths:
        records = read_records(task, Path(getattr(data, split)).expanduser(), data)
        is_shared = list(paths.values()).count(paths[split]) > 1
        return Split(getattr(data, split), _share(records, split) if is_shared else records)
    if data.generated and "list_price" not in task.spec.facts:
        raise UserError(f"data.generated makes adverts to bargain over, which task={task.spec.name} cannot use.")
    if task.spec.scenarios is None:
        raise NoScenarios(f"The task {task.spec.name} has no scenarios of its own. Set data.{split}.")
    if cases := GENERATORS.get(task.spec.scenarios):
        return Split(task.spec.scenarios, tuple(Record(each.id, each, (), None) for each in cases(split)))
    generated = [Record(each.id, each, (), None) for each in generate_listings(data.generated, seed=0)]
    records = (*_share(read_records(task, task.folder / task.spec.scenarios), split), *_share(generated, split))
    return Split("the built-in scenarios", _checked(task, records, "data.generated"))


def read_records(task: Task, path: Path, data: DataSettings | None = None) -> tuple[Record, ...]:
    """The records of a file that have a scenario, each checked against the task. `data` maps the file's names."""
    corpus = read_corpus(path, vocabulary_of(task, data or DataSettings()))
    if corpus.skipped:
        # A file is read again for every split that it is held out from.
        say_once(f"Skipped in {path}: {'; '.join(f'{count} × {why}' for why, count in corpus.skipped.items())}.")
    return usable_records(task, corpus, path)


def vocabulary_of(task: Task, data: DataSettings) -> Vocabulary:
    """Describes a task's facts, roles and strategies to the readers of files."""
    spec, outcome = task.spec, task.outcome
    priced = task.deal.priced_issues if task.has_a_deal else {}
    if isinstance(outcome, TermsOutcome):
        ends = list(_ends(outcome))
        limits = [fact for fact, _, is_limit in ends if is_limit]
        currencies = {fact: priced[issue] for fact, issue, _ in ends if issue in priced}
        steps = [step for each in outcome.issues.values() for step in (each.step, *each.options)]
        thousandths = any(isinstance(step, float) and round(step, 2) != step for step in steps)
    else:
        limits = [fact for fact in (*outcome.names.amounts, *outcome.names.drawn) if spec.facts[fact].optional]
        currencies = {fact: currency for fact in outcome.names.amounts for currency in priced.values()}
        thousandths = False
    figures = {name: fact for name, fact in spec.facts.items() if fact.type != "text" and name not in limits}
    needed = [name for name, fact in figures.items() if not fact.optional and fact.private_to != task.counterpart]
    return Vocabulary(
        data,
        {name: fact.type for name, fact in spec.facts.items()},
        (task.agent, task.counterpart),
        task.strategies,
        limits={fact: role for fact in limits if (role := spec.facts[fact].private_to)},
        needed=frozenset(needed),
        agent_fact=spec.agent_fact,
        currencies=currencies,
        # A built-in task has no file in which its user could name a currency.
        currency_fact=outcome.names.anchor if task.is_built_in else None,
        thousandths=thousandths,
    )


def _ends(outcome: TermsOutcome) -> Iterator[tuple[str, str, bool]]:
    """Each fact that is a present term, a best or a limit, with its issue, and whether it is a limit."""
    yield from ((each.present, issue, False) for issue, each in outcome.issues.items() if isinstance(each.present, str))
    for own in outcome.interests.values():
        for issue, interest in own.by_issue.items():
            for figure, is_limit in ((interest.best, False), (interest.limit, True)):
                if isinstance(figure, str):
                    yield figure, issue, is_limit


def usable_records(task: Task, corpus: Corpus, path: Path | str) -> tuple[Record, ...]:
    records = corpus.records
    if corpus.layout == dialograph.LAYOUT:
        raise UserError(
            f"{path} holds labels with no text, which no agent can play. benchmarks/label_files.py scores them."
        )
    if not {message.speaker for record in records for message in record.messages} <= set(task.spec.roles):
        raise UserError(f"{path} holds dialogues for task={corpus.task}, and this run has task={task.spec.name}.")
    needed = [name for name, fact in task.spec.facts.items() if not fact.optional]
    if not needed:
        records = tuple(replace(each, scenario=each.scenario or Scenario(each.id, each.id, {})) for each in records)
    if not any(record.scenario for record in records):
        raise UserError(f"{path} ({corpus.layout}) has no scenarios, and every prompt needs one: {', '.join(needed)}.")
    found = dict.fromkeys(name for record in records if record.scenario for name in record.scenario.facts)
    if corpus.task is None and (absent := [name for name in needed if name not in found]):
        raise UserError(
            f"{path} has no {absent[0]}, which task={task.spec.name} needs. It has {', '.join(sorted(found)):.300}. "
            f"If one of those is meant, set data.columns.NAME={absent[0]}."
        )
    return _checked(task, records, str(path))


def _checked(task: Task, records: Sequence[Record], source: str) -> tuple[Record, ...]:
    checked: list[Record] = []
    directions, hopeless = SameDirections(task.deal) if task.binding else None, list[str]()
    for record in records:
        try:
            if record.scenario:
                checked.append(replace(record, scenario=(scenario := task.checked(record.scenario))))
                if directions:
                    whole = (seated := task.seated(scenario)).completed(scenario, seed=0)
                    directions.require(seated.agent, whole)
                    if not task.deal.position(whole, seated.agent).can_agree:
                        hopeless.append(scenario.id)
        except UserError as error:
            place = f"{source}, line {record.line}" if record.line else source
            raise UserError(f"{place}: {error}") from error
    if hopeless:
        say_once(
            f"The agent can agree to no terms in {len(hopeless)} of the scenarios in {source}, such as {hopeless[0]}."
        )
    return tuple(checked)


def _ranked_listings(records: Sequence[Record]) -> list[str]:
    return sorted({record.scenario.listing for record in records if record.scenario}, key=digest)


def _share(records: Sequence[Record], split: str) -> tuple[Record, ...]:
    listings = _ranked_listings(records)
    start, end = (round(share * len(listings)) for share in _SHARES[split])
    chosen = set(listings[start:end])
    return tuple(record for record in records if record.scenario and record.scenario.listing in chosen)


def stable_order(scenarios: Sequence[Scenario], seed: int) -> list[Scenario]:
    """Shuffles the scenarios, whatever the order of the file, so that a prefix is a fair sample. A case's two seats
    stay side by side, in either order: personas go round in turn, and must not keep to one seat."""
    return sorted(scenarios, key=lambda each: (digest(seed, each.id.partition(_SEAT)[0]), digest(seed, each.id)))


def inspect_file(path: str, settings: Settings) -> dict[str, Any]:
    """Describes a file of dialogues, scenarios or pairs. With a task named, it has to pass what a run checks."""
    # The default task would refuse the speakers of any other.
    task = load_task(settings.task, settings.side) if "task" in settings.model_fields_set else None
    try:
        corpus = read_corpus(path, vocabulary_of(task, settings.data) if task else Vocabulary(settings.data))
    except UserError as error:
        if not (isinstance(error, HoldsPairs) or Path(path).expanduser().is_dir()):
            raise
        return _describe_pairs(path)
    if task:
        usable_records(task, corpus, path)
    return describe(corpus)


def _describe_pairs(path: str) -> dict[str, Any]:
    pairs = read_pairs(path)
    return {
        "layout": "pairs",
        "pairs": len(pairs),
        "prompts": len({repr(pair["prompt"]) for pair in pairs}),
        "messages": sum(len(chat) for pair in pairs for chat in pair.values()),
        "characters": sum(len(message["content"]) for pair in pairs for chat in pair.values() for message in chat),
    }
