"""The run folder: what each stage has made, and from what. docs/runs.md describes the format."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from itertools import count
from typing import Any

from negotiation.core.errors import UserError
from negotiation.runtime.progress import say
from negotiation.runtime.store.formats import FORMAT_VERSION, WHERE_ABSENT, upgraded
from negotiation.runtime.store.locks import Taken, holding
from negotiation.runtime.store.storage import Place, is_remote
from negotiation.runtime.store.tables import Shards
from negotiation.tasks.task import MANNERS, RULES_OF_THE_OUTCOME

_PACKAGES = ("negotiation", "ray", "torch", "transformers", "trl", "peft", "deepspeed", "openai", "pyarrow")
_DERIVED = ("metrics.json", "report.html", "leaderboard")
# No user can restore the product's own rules, and another policy may well be served in another way.
_OUTDATING = re.compile(r"the personas|the version of |models\.policy\.(?!name)")
# These follow the machines at hand. They tell a sweep's trials apart, but a run must outlive a change of cluster.
_TOLERATED = re.compile(r"train\.(workers|dtype)|engine\.(kind|dtype)|models\.actor\.steer")
_UNKNOWN = "unrecorded"
HERE = "<this folder>"
"""How the run.json of an exported agent names its own folder, which may move."""


class RunFolder:
    def __init__(self, out: str) -> None:
        self.name = out
        self.root = Place.at(out)
        self._held: Callable[[], bool] = lambda: True
        self.manifest = self._read_manifest()

    def _read_manifest(self) -> dict[str, Any]:
        if not (self.root / "run.json").exists():
            return {"format_version": FORMAT_VERSION, "settings": {}, "given": {}, "versions": {}, "stages": {}}
        manifest = self.read_json("run.json")
        if not isinstance(manifest, dict) or not isinstance(manifest.get("format_version"), int):
            raise UserError(f"{self.name}/run.json was not written by this program. Choose another `out`.")
        if manifest["format_version"] > FORMAT_VERSION:
            raise UserError(f"{self.name} has format {manifest['format_version']}, from a later version. Upgrade.")
        if manifest.get("exported"):
            manifest = json.loads(json.dumps(manifest).replace(HERE, json.dumps(self.root.location)[1:-1]))
        return upgraded(manifest)

    @property
    def is_an_export(self) -> bool:
        return bool(self.manifest.get("exported"))

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Makes this process the only one that writes to the run."""
        if self.is_an_export:
            raise UserError(
                f"{self.name} is an exported agent, for `negotiate serve` and `chat`. To evaluate it, give "
                f"weights={self.name} and another `out`."
            )
        with ExitStack() as held:
            try:
                self._held = held.enter_context(holding(self.root, wait))
            except Taken:
                raise UserError(
                    f"Another process is working in {self.name}. Wait for it, or choose another `out`."
                ) from None
            self.manifest = self._read_manifest()
            self.keep_from_uploads()
            yield

    def keep_from_uploads(self) -> None:
        """Marks a new run, so that `ray job submit --working-dir` does not upload it, wherever it is."""
        if not self.root.remote and {entry.base_name for entry in self.root.entries()} <= {".lock"}:
            self.write_text(".rayignore", "*\n")

    @property
    def links(self) -> dict[str, str]:
        """For each output that is borrowed from another run folder, where it is: from here, if that can be said."""
        links: dict[str, str] = self.manifest.get("links", {})
        return links

    def place(self, name: str) -> Place:
        if not self._held():
            raise UserError(f"Another process has taken over {self.name}, since this one did not renew its lease.")
        for output, link in self.links.items():
            if name == output or name.startswith(f"{output}/"):
                start = Place(link) if is_remote(link) or link.startswith("/") else self.root / link
                return start / name.removeprefix(output)
        return self.root / name

    @property
    def trained(self) -> list[str]:
        """The stages that have made their weights."""
        return [
            stage
            for stage, record in self.stages.items()
            if "checkpoints" in record
            and not stage.startswith(("eval", "mine"))
            and all(map(self.has, record["outputs"]))
        ]

    def borrow(self, other: "RunFolder", stage: str) -> None:
        """Take a finished stage of another folder for this one's own, without a copy."""
        self.stages[stage] = other.stages[stage]
        self.link({output: other.place(output) for output in other.stages[stage]["outputs"]})
        self._save()

    def link(self, places: Mapping[str, Place]) -> None:
        """Points outputs at other places. Links within one file system are relative, so both folders can move."""
        scheme = self.root.location.rpartition("://")[0]
        self.manifest["links"] = self.links | {
            name: posixpath.relpath(each.path, self.root.path)
            if each.location.rpartition("://")[0] == scheme
            else each.location
            for name, each in places.items()
        }

    def record_borrowed(self, stages: Mapping[str, Any], weights: Mapping[str, Any]) -> None:
        self.manifest |= {"stages": {**self.stages, **stages}, "weights": weights}
        self._save()

    def has(self, name: str) -> bool:
        return self.place(name).exists()

    def shards(self, name: str) -> Shards:
        return Shards(self.place(name))

    def read_json(self, name: str) -> Any:
        try:
            return json.loads((self.root / name).read())
        except ValueError as error:
            raise UserError(f"{self.name}/{name} is damaged: {error}") from error

    def write_json(self, name: str, content: object) -> None:
        self.write_text(name, json.dumps(content, indent=2, allow_nan=False) + "\n")

    def write_text(self, name: str, text: str) -> None:
        self.place(name).write(text.encode())

    @property
    def stages(self) -> dict[str, dict[str, Any]]:
        stages: dict[str, dict[str, Any]] = self.manifest["stages"]
        return stages

    def require_match(
        self, stage: str, fingerprint: Mapping[str, Any], outputs: Sequence[str], exactly: bool = False
    ) -> None:
        """Refuse to add to results that were made in another way. A stage with no results yet may change freely."""
        if not any(map(self.has, outputs)):
            return
        if stage not in self.stages:
            raise UserError(f"{self.name}/{outputs[0]} was not made by this run. Move it, or choose another `out`.")
        for key, (stored, value) in self._differences(stage, fingerprint).items():
            if stored != _UNKNOWN and not _OUTDATING.match(key) and (exactly or not _TOLERATED.match(key)):
                self._refuse(outputs[0], key, stored, value)

    def _refuse(self, output: str, key: str, stored: object, value: object) -> None:
        raise UserError(
            f"{self.name}/{output} was made with {key} = {stored}, and this run has {value}. "
            "Restore it, or choose another `out`."
        )

    def holds(self, stage: str, fingerprint: Mapping[str, Any]) -> bool:
        return stage in self.stages and not self._differences(stage, fingerprint)

    def _differences(self, stage: str, fingerprint: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
        stored, now = {**WHERE_ABSENT, **self.stages[stage]["fingerprint"]}, json.loads(json.dumps(fingerprint))
        # A fingerprint names manners only where they are kept.
        now = {MANNERS: False} | now
        changed = {key: (was, value) for key, value in now.items() if (was := stored.get(key, _UNKNOWN)) != value}
        # Built-in task files and corpora's labels change with those rules, and a user could not restore them.
        by_release = ("task file: ", "data.") if RULES_OF_THE_OUTCOME in changed else ()
        return {key: both for key, both in changed.items() if not key.startswith(by_release)}

    def begin(
        self,
        stage: str,
        fingerprint: Mapping[str, Any],
        outputs: Sequence[str],
        inputs: str | None = None,
        after: Sequence[str] = (),
    ) -> None:
        """Start or resume a stage.

        `inputs` names what the stages in `after` gave it. If they have grown since, its results are kept aside, with
        those of every stage after it, and it starts again.
        """
        self.require_match(stage, fingerprint, outputs)
        if stage in self.stages:
            changed, has_results = self._differences(stage, fingerprint), any(map(self.has, outputs))
            outdating = [key for key in changed if not _TOLERATED.match(key)]
            if self.stages[stage]["inputs"] != inputs:
                self._set_aside([stage])
            elif outdating and has_results:
                self._set_aside([stage], f" since {outdating[0]} has changed")
            elif outdating:
                del self.stages[stage]
            elif has_results:
                for key, (stored, value) in changed.items():
                    say(f"Note: {self.name}/{outputs[0]} was made with {key} = {stored}, not {value}, and is kept.")
                    fingerprint = {**fingerprint, key: stored}
        own = {"fingerprint": fingerprint, "outputs": outputs, "inputs": inputs, "after": after}
        self.stages[stage] = self.stages.get(stage, {}) | json.loads(json.dumps(own))
        self._save()

    def record_estimators(self, stage: str, found: Mapping[str, str]) -> None:
        """Records the estimators that the servers allow, and refuses any that differ from those of stored results."""
        record = self.stages[stage]
        known = record.get("estimators", {})
        for key in (key for key, value in found.items() if known.get(key, value) != value):
            if any(map(self.has, record["outputs"])):
                self._refuse(record["outputs"][0], key, known[key], found[key])
            self.stages[stage] = {name: each for name, each in record.items() if not name.endswith("_check")}
        self.record(stage, estimators=known | found)

    def record(self, stage: str, **facts: object) -> None:
        self.stages[stage].update(facts)
        self._save()

    def record_settings(self, settings: Mapping[str, Any], given: Mapping[str, Any]) -> None:
        """Records a command's settings. Each section and design that was `given` stays until it is given anew."""
        before = self.manifest["given"]
        given = before | given | {"designs": before.get("designs", {}) | given.get("designs", {})}
        given |= {name: settings[name] for name in ("task", "side")}
        self.manifest |= {"settings": settings, "given": given, "versions": {name: version(name) for name in _PACKAGES}}
        self._save()

    def record_servers(self, servers: Mapping[str, Any]) -> None:
        self.manifest["servers"] = self.manifest.get("servers", {}) | servers
        self._save()

    def outdate_after(self, stage: str) -> None:
        """Sets aside the results that were made without this stage and would use it, before it makes its first."""
        self._set_aside([later for later, record in self.stages.items() if stage in record["after"]])
        self._save()

    def _set_aside(self, stale: list[str], reason: str = "") -> None:
        for name in stale:
            stale += [later for later, record in self.stages.items() if name in record["after"] and later not in stale]
        if outputs := [output for name in stale for output in self.stages[name]["outputs"] if self.has(output)]:
            aside = next(name for number in count(1) if not self.has(name := f"superseded/{number}"))
            self.write_json(f"{aside}/run.json", self.manifest)
            # Latest first: if this is cut short, no result is left without what it was made from.
            for output in filter(self.has, (*_DERIVED, *reversed(outputs))):
                self.place(output).move(self.root / aside / output)
            say(f"Out of date{reason}, and kept in {self.name}/{aside}: {', '.join(outputs)}.")
        for name in stale:
            del self.stages[name]

    def _save(self) -> None:
        self.write_json("run.json", self.manifest)
