"""`negotiate export`: an agent as a folder that stands alone, and kept conversations as files."""

import json
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from negotiation.commands.keeping import kept_in
from negotiation.commands.results import metrics_of
from negotiation.commands.scenes import sample_of
from negotiation.commands.serve import last_lessons, script_of, served_roles
from negotiation.commands.trained import as_evaluated, require_trained, served_settings
from negotiation.config import Settings
from negotiation.config.documents import read_yaml
from negotiation.core.errors import UserError
from negotiation.core.stored_form import as_stored
from negotiation.evaluation.report.model_card import model_card
from negotiation.evaluation.stage.agent import design_to_remember
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.llm.engines.weights import find_weights, is_a_folder, with_base
from negotiation.runtime.store.folder import HERE, RunFolder
from negotiation.runtime.store.formats import FORMAT_VERSION
from negotiation.runtime.store.storage import Place, handed_over
from negotiation.serving.kept.export import export
from negotiation.serving.scene import SAMPLE
from negotiation.stages.endpoints import Role
from negotiation.stages.setup import Setup
from negotiation.tasks import Task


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


def export_conversations(settings: Settings, to: Path) -> Counter[str]:
    with kept_in(settings) as store, _new_folder(to) as draft:
        # The dialogues hold limits and people's words.
        draft.chmod(0o700)
        return export(store.every(), draft)


def export_agent(asked: Settings, to: Path) -> tuple[str, list[str]]:
    """The last of `agents`, as it was evaluated. Returns its name, and what it needs that is not in the folder."""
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
    return name, needs


class _Weights:
    """Copies model folders, with the folders that adapters rest on."""

    def __init__(self, target: Path) -> None:
        self._target, self.copies = target, dict[str, str]()
        self.on_the_hub: set[str] = set()

    def copy(self, name: str, to: str | None = None) -> str | None:
        """Returns its place in the export, or None for a model on the hub."""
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
    """Only what shapes the agent: no data, no opponent and no judge."""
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
    return design | own | {"models": models, "counterpart": None}


def _stages(folder: RunFolder, outputs: set[Any]) -> dict[str, Any]:
    """Enough to refuse the weights for another task or side."""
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
    """A user's scenarios hold real limits, so they stay behind. A built-in task takes its sample along."""
    fields = {key: each for key, each in read_yaml(task.file).items() if key != "scenarios"}
    if task.is_built_in:
        fields["scenarios"] = "sample.jsonl"
        (target / "sample.jsonl").write_text(json.dumps({"id": SAMPLE, **sample_of(task, 0).facts}) + "\n")
    (target / "task.yaml").write_text(yaml.safe_dump(fields, sort_keys=False, allow_unicode=True), encoding="utf-8")
