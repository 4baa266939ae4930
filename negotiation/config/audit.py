"""Settings of `negotiate audit`."""

from pydantic import field_validator

from negotiation.config.section import Names, Section


class AuditSettings(Section):
    """The audit."""

    check: bool | None = None
    """Whether to ask the known cases. By default they are asked unless the command only handles sheets."""
    both_estimators: bool = False
    """Judge each dialogue by `logprobs` and by `votes`, and report their agreement."""
    ratings: Names = ()
    """A file of people's ratings, or a list of files."""
    compare: Names = ()
    """Two agents of the run, for an A/B sheet. Wins are the first one's."""
    choices: Names = ()
    """A filled-in A/B sheet, or a list of them."""

    @field_validator("compare")
    @classmethod
    def _is_a_pair(cls, agents: tuple[str, ...]) -> tuple[str, ...]:
        if agents and not len(agents) == len(set(agents)) == 2:
            raise ValueError("name two different agents, such as [dmna,standard]")
        return agents
