"""The run folder: what each stage has made, and from what. docs/run-folder.md describes the format."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import filelock
import pyarrow.fs

from negotiation.errors import UserError
from negotiation.runtime.progress import say
from negotiation.runtime.shards import Shards, write_atomically

FORMAT_VERSION = 1

_PACKAGES = ("negotiation", "ray", "torch", "transformers", "trl", "peft", "deepspeed", "openai", "pyarrow")
_DERIVED = ("metrics.json", "report.html")


class RunFolder:
    def __init__(self, out: str) -> None:
        if "://" in out:
            raise UserError(f"out={out}: a run folder must be a local or network-mounted path.")
        self.name = out
        self.path = Path(out).expanduser().resolve()
        self._fs = pyarrow.fs.LocalFileSystem()
        self.manifest = self._read_manifest()

    def _read_manifest(self) -> dict[str, Any]:
        if not self.has("run.json"):
            return {"format_version": FORMAT_VERSION, "settings": {}, "versions": {}, "stages": {}}
        manifest = self.read_json("run.json")
        if not isinstance(manifest, dict) or not isinstance(manifest.get("format_version"), int):
            raise UserError(f"{self.name}/run.json was not written by this program. Choose another `out`.")
        if manifest["format_version"] > FORMAT_VERSION:
            raise UserError(f"{self.name} has format {manifest['format_version']}, from a later version. Upgrade.")
        return manifest

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Only one process writes to a run. The lock dies with its process."""
        lock = filelock.FileLock(self.path / ".lock", timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise UserError(
                f"Another process is working in {self.name}. Wait for it, or choose another `out`."
            ) from None
        except OSError as error:
            raise UserError(f"Cannot write to out={self.name}: {error.strerror}.") from error
        try:
            self.manifest = self._read_manifest()
            yield
        finally:
            lock.release()

    def has(self, name: str) -> bool:
        return bool(self._fs.get_file_info(f"{self.path}/{name}").type != pyarrow.fs.FileType.NotFound)

    def shards(self, name: str) -> Shards:
        return Shards(self._fs, f"{self.path}/{name}")

    def read_json(self, name: str) -> Any:
        with self._fs.open_input_stream(f"{self.path}/{name}") as stream:
            try:
                return json.loads(stream.read())
            except ValueError as error:
                raise UserError(f"{self.name}/{name} is damaged: {error}") from error

    def write_json(self, name: str, content: object) -> None:
        self.write_text(name, json.dumps(content, indent=2, allow_nan=False) + "\n")

    def write_text(self, name: str, text: str) -> None:
        write_atomically(self._fs, f"{self.path}/{name}", text.encode())

    @property
    def stages(self) -> dict[str, dict[str, Any]]:
        stages: dict[str, dict[str, Any]] = self.manifest["stages"]
        return stages

    def require_match(self, stage: str, fingerprint: Mapping[str, Any], outputs: Sequence[str]) -> None:
        """Refuse to add to results that were made in another way. A stage with no results yet may change freely."""
        if not any(map(self.has, outputs)):
            return
        if stage not in self.stages:
            raise UserError(f"{self.name}/{outputs[0]} was not made by this run. Move it, or choose another `out`.")
        if difference := self._difference(stage, fingerprint):
            raise UserError(
                f"{self.name}/{outputs[0]} was made with {difference}. Restore it, or choose another `out`."
            )

    def _difference(self, stage: str, fingerprint: Mapping[str, Any]) -> str | None:
        stored = self.stages.get(stage, {}).get("fingerprint", {})
        for key, value in json.loads(json.dumps(fingerprint)).items():
            if stored.get(key, value) != value:
                return f"{key} = {stored[key]}, and this run has {value}"
        return None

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
        if stage in self.stages and self.stages[stage]["inputs"] != inputs:
            self._set_aside([stage])
        known = self.stages.get(stage, {"fingerprint": {}})
        if self._difference(stage, fingerprint):
            known = {"fingerprint": {}}
        merged = known["fingerprint"] | json.loads(json.dumps(fingerprint))
        self.stages[stage] = known | {"fingerprint": merged, "outputs": outputs, "inputs": inputs, "after": after}
        self._save()

    def record(self, stage: str, **facts: object) -> None:
        self.stages[stage].update(facts)
        self._save()

    def record_settings(self, settings: Mapping[str, Any]) -> None:
        self.manifest |= {"settings": settings, "versions": {name: version(name) for name in _PACKAGES}}
        self._save()

    def outdate_after(self, stage: str) -> None:
        """A stage is about to make its first result: what was made without it, and would use it, is kept aside."""
        self._set_aside([later for later, record in self.stages.items() if stage in record["after"]])
        self._save()

    def _set_aside(self, stale: list[str]) -> None:
        for name in stale:
            stale += [later for later, record in self.stages.items() if name in record["after"] and later not in stale]
        if outputs := [output for name in stale for output in self.stages[name]["outputs"] if self.has(output)]:
            aside = next(name for number in count(1) if not self.has(name := f"superseded/{number}"))
            self.write_json(f"{aside}/run.json", self.manifest)
            # Latest first: if this is cut short, no result is left without what it was made from.
            for output in (*filter(self.has, _DERIVED), *reversed(outputs)):
                self._fs.create_dir(str((self.path / aside / output).parent))
                self._fs.move(f"{self.path}/{output}", f"{self.path}/{aside}/{output}")
            say(f"Out of date, and kept in {self.name}/{aside}: {', '.join(outputs)}.")
        for name in stale:
            del self.stages[name]

    def _save(self) -> None:
        self.write_json("run.json", self.manifest)
