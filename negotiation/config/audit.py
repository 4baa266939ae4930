"""Settings of `negotiate audit`. docs/audit.md describes each one."""

from pydantic import field_validator

from negotiation.config.section import Section


class AuditSettings(Section):
    check: bool | None = None
    both_estimators: bool = False
    ratings: tuple[str, ...] = ()
    compare: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()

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
