"""Settings of `negotiate audit`."""

from pydantic import field_validator

from negotiation.config.section import Section


class AuditSettings(Section):
    """The audit."""

    check: bool | None = None
    """Whether to ask the known cases. By default they are asked unless the command only handles sheets."""
    both_estimators: bool = False
    """Judge each dialogue by `logprobs` and by `votes`, and report their agreement."""
    ratings: tuple[str, ...] = ()
    """A file of people's ratings, or a list of files."""
    compare: tuple[str, ...] = ()
    """Two agents of the run, for an A/B sheet. Wins are the first one's."""
    choices: tuple[str, ...] = ()
    """A filled-in A/B sheet, or a list of them."""

    @field_validator("ratings", "compare", "choices", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return () if value is None else [value] if isinstance(value, str) else value

    @field_validator("compare")
    @classmethod
    def _is_a_pair(cls, agents: tuple[str, ...]) -> tuple[str, ...]:
        if agents and not len(agents) == len(set(agents)) == 2:
            raise ValueError("name two different agents, such as [dmna,standard]")
        return agents
