"""Where a run's data are, and how to read them."""

from pydantic import Field, NonNegativeInt

from negotiation.config.section import Section


class DataSettings(Section):
    train: str | None = None
    valid: str | None = None
    test: str | None = None
    pairs: str | None = None
    generated: NonNegativeInt = 0
    # Each goes from a name in the user's files to the task's name for it, or to None to leave it out.
    columns: dict[str, str | None] = Field(default_factory=dict)
    roles: dict[str, str | None] = Field(default_factory=dict)
    labels: dict[str, str | None] = Field(default_factory=dict)
