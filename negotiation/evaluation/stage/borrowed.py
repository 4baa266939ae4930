"""What a run folder remembers of the weights that it borrowed from another."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

from pydantic import BaseModel

from negotiation.core.errors import UserError
from negotiation.core.seeds import digest
from negotiation.llm.engines.weights import identity_of
from negotiation.runtime.store.folder import RunFolder

LINK = "weights"
"""The link to the folder that has them."""


class Borrowed(BaseModel):
    """`name` is their folder as the user gave it, and `side` the one that they were made for."""

    name: str
    side: str
    identities: dict[str, str]

    @classmethod
    def of(cls, folder: RunFolder) -> Self | None:
        return cls.model_validate(folder.manifest["weights"]) if "weights" in folder.manifest else None

    def changed_in(self, source: RunFolder) -> list[str]:
        now = identities(source)
        return [name for name, played in self.identities.items() if now.get(name) != played]

    def notes(self, folder: RunFolder) -> Iterator[str]:
        seat = f", which were made for the {self.side}" * (self.side != folder.stages["eval"]["fingerprint"]["side"])
        yield f"The agents played with the weights of {self.name}{seat}."
        changed = list(self.identities)
        with suppress(UserError):
            changed = self.changed_in(RunFolder(folder.place(LINK).location))
        if changed:
            yield f"The weights of {self.name} have changed or moved since they played here: {', '.join(changed)}."


def identities(folder: RunFolder) -> dict[str, str]:
    """A digest of each thing that was learned in the folder: weights by their output, and scripts by their record."""
    outputs = [output for stage in folder.trained for output in folder.stages[stage]["outputs"]]
    scripts = {stage: digest(record["script"]) for stage, record in folder.stages.items() if record.get("script")}
    return {output: identity_of(str(folder.place(output))) for output in outputs} | scripts


def borrowed_script(folder: RunFolder, stage: str) -> Any:
    """The numbers that an agent's script has in the folder whose weights this one plays, if any."""
    source = RunFolder(folder.place(LINK).location) if Borrowed.of(folder) else None
    return source and source.stages.get(stage, {}).get("script")
