"""The commands that take things out of a run folder: an agent that stands alone, and the kept conversations."""

import json
import shlex
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from negotiation.commands.printing.results import print_table
from negotiation.commands.results import metrics_of
from negotiation.commands.serve import last_lessons, script_of, served_roles
from negotiation.commands.trained import as_evaluated, require_trained, served_settings
from negotiation.config import Settings
from negotiation.config.documents import read_yaml
from negotiation.core.errors import UserError
from negotiation.core.spec import as_stored
from negotiation.evaluation.report.exports import model_card
from negotiation.evaluation.stage.agent import design_to_remember
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.llm.engines.weights import find_weights, is_a_folder, with_base
from negotiation.runtime.progress import printable
from negotiation.runtime.store.folder import HERE, RunFolder
from negotiation.runtime.store.formats import FORMAT_VERSION
from negotiation.runtime.store.storage import Place, handed_over
from negotiation.serving.kept.record import Conversation, Entry
from negotiation.serving.kept.store import Database, Store
from negotiation.serving.scene import SAMPLE, sample_of
from negotiation.stages.endpoints import Role
from negotiation.stages.setup import Setup
from negotiation.tasks import Task
from negotiation.tasks.corpora.scenarios import listing_for
from negotiation.tasks.corpora.sheets import sheet_text

_DEAL_COLUMNS = ("id", "task", "agent", "source", "case", "status", "terms", "taken_over", "started", "ended")


@contextmanager
def _new_folder(to: Path) -> Iterator[Path]:
    if to.exists() and not (to.is_dir() and not any(to.iterdir())):
        raise UserError(f"{to} is there already. Give another with --to.")
    try:
        to.parent.mkdir(parents=True, exist_ok=True)
        with handed_over(Place.at(to)) as draft:
            draft.mkdir()
            yield draft
    except OSError as error:
        raise UserError(f"Cannot write {to}: {error}") from error


def export_agent(asked: Settings, to: Path) -> None:
    """Writes the last of `agents` as it was evaluated, and prints what it needs that is not in the folder."""
    folder = RunFolder(asked.out)
    if not folder.has("run.json") or folder.is_an_export:
        raise UserError(f"{folder.name} is not a run folder. Set `out`.")
    asked = Settings.model_validate(asked.model_dump(include={"out", "agents"}, exclude_unset=True))
    name = served_settings(asked).agents[-1]
    setup = as_evaluated(asked, name, folder)
    require_trained(setup, name, folder)
    design, roles = setup.designs[name], [setup.role(role) for role in served_roles(setup, name)]
    outputs = {*(role.output for role in roles), design.planner and design.planner.folder} - {None}
    episodes = read_episodes(folder) if f"eval/{name}" in folder.stages else {}
    with _new_folder(to) as draft:
        weights = _Weights(draft)
        for output in map(str, outputs):
            weights.copy(folder.place(output).location, output)
        settings = _settings(setup, name, roles, weights)
        stages = _stages(folder, outputs) | {f"eval/{name}": _record(setup, name, folder)}
        manifest = {"format_version": FORMAT_VERSION, "exported": True, "versions": folder.manifest["versions"]}
        manifest |= {"settings": settings, "given": settings, "stages": stages}
        (draft / "run.json").write_text(json.dumps(manifest, indent=2) + "\n")
        _write_task(setup.task, draft)
        needs = [*(f"the model {each}, from Hugging Face" for each in sorted(weights.on_the_hub))]
        needs += dict.fromkeys(
            f"a server for {role.section}: {role.model.name}" for role in roles if role.model.base_url
        )
        needs += [f"your Python module, for {each.name}" for each in design.plugins.values()]
        figures = metrics_of(folder, episodes) if name in episodes else None
        parts = design.parts.model_dump(exclude_defaults=True, exclude={"server", *["refine"] * (not design.critics)})
        parts |= {"wording": "model" if design.has_own_words else "template"}
        (draft / "README.md").write_text(model_card(name, setup.task, parts, needs, figures), encoding="utf-8")
    print(f"Wrote {name} to {to}. To serve it: {shlex.join(['negotiate', 'serve', f'out={to}'])}")
    for each in needs:
        print(f"It also needs {each}.")


class _Weights:
    """Copies model folders, with the folders that adapters rest on."""

    def __init__(self, target: Path) -> None:
        self._target, self.copies = target, dict[str, str]()
        self.on_the_hub: set[str] = set()

    def copy(self, name: str, to: str | None = None) -> str | None:
        """Copies a model, and returns its place in the export, or None for a model on the hub."""
        if not is_a_folder(name):
            self.on_the_hub.add(name)
            return None
        if (source := Place.at(name)).location not in self.copies:
            self.copies[source.location] = to = to or f"model-{len(self.copies) + 1}"
            # peft's card names the base model by its path.
            unwanted = shutil.ignore_patterns(".*", "README.md")
            shutil.copytree(source.on_disk(), self._target / to, ignore=unwanted, copy_function=shutil.copyfile)
            if (weights := find_weights(name)).adapter and (base := self.copy(weights.base)):
                with_base(self._target / to, f"../{base}")
        return self.copies[source.location]


def _settings(setup: Setup, name: str, roles: list[Role], weights: _Weights) -> dict[str, Any]:
    """The settings that shape the agent: no data, no opponent and no judge."""
    settings = setup.settings
    design, sections = design_to_remember(settings, name), {role.section.removeprefix("models.") for role in roles}
    for role in roles:
        if not (role.output or role.model.base_url):
            weights.copy(role.model.name)
    models = {role: own for role, own in design["models"].items() if role in {"default", "actor", *sections}}
    for section, own in models.items():
        if "name" in own and not settings.models.of(section).base_url and is_a_folder(own["name"]):
            copy = weights.copies.get(Place.at(own.pop("name")).location)
            own |= {"name": f"{HERE}/{copy}"} if copy else {}
    own = {"task": f"{HERE}/task.yaml", "side": settings.side, "acts": settings.acts, "agents": [name]}
    return design | own | {"models": models, "counterpart": None} | ({"manners": True} if settings.manners else {})


def _stages(folder: RunFolder, outputs: set[Any]) -> dict[str, Any]:
    """Enough of the stages' records to refuse the weights for another task or side."""
    return {
        stage: {
            "fingerprint": {
                key: each for key, each in record["fingerprint"].items() if key in ("task", "side", "acts")
            },
            "outputs": record["outputs"],
            "after": [],
            "summary": {"prose": record.get("summary", {}).get("prose")},
        }
        for stage, record in folder.stages.items()
        if outputs & {*record["outputs"]}
    }


def _record(setup: Setup, name: str, folder: RunFolder) -> dict[str, Any]:
    lessons = last_lessons(folder, name) if setup.designs[name].chains else []
    return {"after": [], "script": as_stored(script_of(setup, name, folder)), "lessons": lessons}


def _write_task(task: Task, target: Path) -> None:
    """Writes the task file without a user's scenarios, which hold real limits. A built-in task gets its sample."""
    fields = {key: each for key, each in read_yaml(task.file).items() if key != "scenarios"}
    if task.is_built_in:
        fields["scenarios"] = "sample.jsonl"
        (target / "sample.jsonl").write_text(json.dumps({"id": SAMPLE, **sample_of(task, 0).facts}) + "\n")
    (target / "task.yaml").write_text(yaml.safe_dump(fields, sort_keys=False, allow_unicode=True), encoding="utf-8")


@contextmanager
def _kept_in(settings: Settings) -> Iterator[Store]:
    database = Database.of(settings.serve.database, RunFolder(settings.out))
    if database is None or (database.file and not database.file.exists()):
        raise UserError(
            f"No conversations are kept in {settings.serve.database or settings.out}. Set `out` or serve.database."
        )
    database.upgrade()
    with database.explained(), closing(Store(database)) as store:
        yield store


def list_conversations(settings: Settings) -> None:
    with _kept_in(settings) as store:
        rows = sorted(
            [
                _moment(each.updated),
                each.id,
                each.about.task,
                each.about.model,
                printable(each.about.scenario.id) if each.about.source == "case" else f"({each.about.source})",
                each.standing.status + f", flagged: {each.standing.flag}" * bool(each.standing.flag),
                printable(each.standing.written),
            ]
            for each in store.every()
        )
    print_table(["Last message", "Id", "Task", "Agent", "Case", "Status", "Terms"], rows)


def delete_conversations(settings: Settings, names: Sequence[str]) -> None:
    with _kept_in(settings) as store:
        if unknown := [name for name in names if store.get(name) is None]:
            raise UserError(f"There is no conversation {unknown[0]!r:.40}. Nothing was deleted.")
        for name in names:
            store.delete(name)
    print(f"Deleted {len(set(names))}.")


def export_conversations(settings: Settings, to: Path) -> None:
    """Writes dialogues that `data.train` reads and a sheet of the deals, and counts what it wrote and left out."""
    written, left_out, deals = Counter[str](), Counter[str](), []
    with _kept_in(settings) as store, _new_folder(to) as draft:
        # The dialogues hold limits and people's words.
        draft.chmod(0o700)
        for each in store.every():
            if each.standing.terms is not None:
                deals.append(_deal(each))
            # What the agent and the other side said to each other.
            said = [entry for entry in each.entries[: each.taken_over] if entry.plain and not entry.aside]
            if each.standing.flag or each.about.source == "sample":
                left_out["flagged" if each.standing.flag else "about the sample"] += 1
            elif not any(entry.author == "person" for entry in said):
                left_out["nobody answered"] += 1
            else:
                with (draft / (name := f"{each.about.task}.jsonl")).open("a", encoding="utf-8") as file:
                    print(json.dumps(_dialogue(each, said)), file=file)
                written[name] += 1
        header = list(dict.fromkeys([*_DEAL_COLUMNS, *(name for deal in deals for name in deal)]))
        rows = ([deal.get(name, "") for name in header] for deal in sorted(deals, key=lambda deal: deal["ended"]))
        (draft / "deals.csv").write_bytes(sheet_text(header, rows).encode())
    for name, count in {"deals.csv": len(deals), **written}.items():
        print(f"{to / name}: {count}")
    for reason, count in left_out.items():
        print(f"Left out: {reason}: {count}")


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _deal(conversation: Conversation) -> dict[str, Any]:
    about, standing = conversation.about, conversation.standing
    case, taken_over = about.scenario.id * (about.source == "case"), "no" if conversation.taken_over is None else "yes"
    own = [conversation.id, about.task, about.model, about.source, case, standing.status, standing.written, taken_over]
    row = dict(zip(_DEAL_COLUMNS, [*own, _moment(conversation.created), _moment(conversation.updated)], strict=True))
    public = {name: value for name, value in about.scenario.facts.items() if name in about.shown}
    return row | _prefixed("deal_", standing.terms or {}) | _prefixed("fact_", public)


def _prefixed(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        prefix + name: int(each) if isinstance(each, float) and each.is_integer() else each
        for name, each in values.items()
    }


def _dialogue(conversation: Conversation, said: Sequence[Entry]) -> dict[str, Any]:
    about, standing = conversation.about, conversation.standing
    facts = {**about.guessed, **about.scenario.facts}
    if about.own_words and not facts[about.own_words]:
        facts[about.own_words] = said[0].plain
    # Talks about one charity are independent of each other, and those about one advert are not.
    listing = conversation.id if not about.issues else about.scenario.listing
    messages = [
        {"speaker": each.speaker, "text": each.plain} | ({"strategy": each.strategy} if each.strategy else {})
        for each in said
    ]
    dialogue: dict[str, Any] = {"id": conversation.id, "listing": listing_for(facts) if listing == "given" else listing}
    if conversation.group == "closed" and conversation.taken_over is None:
        dialogue["success"] = "yes" if standing.status in ("agreed", "pledged") else "no"
    if dialogue.get("success") == "yes" and standing.terms and standing.terms.keys() == {"price"}:
        dialogue["deal_price"] = standing.terms["price"]
    return dialogue | {"scenario": facts, "messages": messages}
